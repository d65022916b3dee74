"""Refuse to set results side by side that had different test data."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

from wdc.errors import UserError
from wdc.report.cells import Cell
from wdc.report.columns import data_settings, scored_inputs
from wdc.report.sources import Run
from wdc.sweep.study.space import label


def check_same_test_data(cells: Sequence[Cell]) -> None:
    """Any two sources with results must have some test data in common."""
    sources: dict[str, dict[str, Run]] = defaultdict(dict)
    for cell in cells:
        if cell.runs and (cell.details or cell.column.data not in sources[cell.source.name]):
            sources[cell.source.name][cell.column.data] = cell.runs[0]
    for (first, own), (second, other) in itertools.combinations(sources.items(), 2):
        pairs = [_differences(*pair) for pair in itertools.product(own.values(), other.values())]
        if all(pairs):
            problem = f"{first} and {second} had different test data, so they cannot be compared:"
            remedy = "Score the models on the same data with `wdc evaluate MODEL ... --out DIR`, and report those."
            raise UserError("\n  ".join([problem, *min(pairs, key=len)]) + f"\n{remedy}")


def _differences(first: Run, second: Run) -> list[str]:
    """What differs between two runs' test data, and the settings that may be the cause. Empty if nothing does."""
    tests = [run.details.test_fingerprint if run.details else "" for run in (first, second)]
    digests = tests if all(tests) else [run.trial.data_fingerprint for run in (first, second)]
    counts = [scored_inputs(run) for run in (first, second)]
    found = []
    if digests[0] != digests[1]:
        what = "the test inputs and labels" if all(tests) else "the data as a whole, which is all that was recorded"
        found.append(f"the digest of {what}: {digests[0][:16]} against {digests[1][:16]}")
    if all(counts) and counts[0] != counts[1]:
        found.append(f"the number of test inputs: {counts[0]} against {counts[1]}")
    values = {name: [label(run.trial.params.get(name)) for run in (first, second)] for name in data_settings()}
    causes = [f"{name}: {own} against {other}" for name, (own, other) in values.items() if own != other]
    return causes + found if found else []
