"""`predictions.parquet`: each test input's prediction under each condition."""

import json
from collections.abc import Sequence

from torch import Tensor

FORMAT_VERSION = 1


class PredictionFile:
    """Compresses each condition as it comes, so that none is held as numbers."""

    def __init__(self, class_names: Sequence[str]) -> None:
        import pyarrow as pa  # only a finished trial needs it
        import pyarrow.parquet as pq

        about = {"wdc": json.dumps({"format_version": FORMAT_VERSION, "class_names": list(class_names)})}
        columns = {"condition": pa.string(), "input": pa.int64(), "label": pa.int16(), "prediction": pa.int16()}
        self._table, self._schema, self._sink = pa.table, pa.schema(columns, about), pa.BufferOutputStream()
        self._writer = pq.ParquetWriter(
            self._sink,
            self._schema,
            compression="zstd",
            use_dictionary=["condition", "label", "prediction"],
            column_encoding={"input": "DELTA_BINARY_PACKED"},
        )

    def add(self, condition: str, rows: Tensor, labels: Tensor, predictions: Tensor) -> None:
        """Write one row group, in the order of the inputs."""
        order = rows.argsort()
        columns = [[condition] * len(rows), *(values[order].numpy() for values in (rows, labels, predictions))]
        self._writer.write_table(self._table(columns, schema=self._schema), row_group_size=len(rows))

    def close(self) -> bytes:
        self._writer.close()
        return bytes(self._sink.getvalue())
