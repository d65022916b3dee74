"""Read a run's stored answers, one condition at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wdc.report.conditions import Weights, scores_by_definition
from wdc.report.sources import Run


def hits(run: Run, weights: Weights) -> np.ndarray | None:
    """For each input, the weighted share of some conditions under which it was classified rightly.

    None if the run lacks one of them, or if its file is gone or damaged.
    """
    scores = scores_by_definition(run)
    if any(definition not in scores for definition, _ in weights):
        return None
    total, inputs = 0.0, None
    try:
        with pq.ParquetFile(run.folder / "predictions.parquet") as file:
            groups = _row_groups(file)
            for definition, weight in weights:
                table = file.read_row_groups(groups[scores[definition].condition], use_threads=False)
                inputs = table["input"] if inputs is None else inputs
                if not inputs.equals(table["input"]):
                    return None
                total = total + weight * pc.equal(table["label"], table["prediction"]).to_numpy()
    except (OSError, KeyError, pa.ArrowException):
        return None
    return np.asarray(total, float)


def _row_groups(file: pq.ParquetFile) -> dict[str, list[int]]:
    """Each row group holds one condition, which its statistics name."""
    column = file.schema_arrow.get_field_index("condition")
    groups: dict[str, list[int]] = {}
    for index in range(file.num_row_groups):
        groups.setdefault(file.metadata.row_group(index).column(column).statistics.min, []).append(index)
    return groups
