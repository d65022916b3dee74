"""What a sweep's cells are called as rows: the model, and each axis that is more than a choice of inputs."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from wdc.config import Config
from wdc.figures.labels import model_name, views_mark
from wdc.report.columns import column_settings
from wdc.sweep import SweepRecord
from wdc.sweep.study.space import label


def row_names(sweep: SweepRecord, settings: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """The row of each cell, given its settings. A bundle that chooses the model stands for the model's name."""
    fields = Config.fields()
    axes = {axis: _settings_of(sweep, axis) for axis in {axis for labels in sweep.axes.values() for axis in labels}}
    bundled = [axis for axis in axes if axis not in fields]
    # If every bundle gives the same kind, the ledger shows which axis gave it only when there is no other.
    given = len(bundled) == 1 and "model.kind" not in axes and any("model.kind" in own for own in sweep.cells.values())
    naming = [axis for axis in bundled if given or "model.kind" in axes[axis]]
    starts = {}
    for cell, own in settings.items():
        bundles = [text for axis, text in sweep.axes.get(cell, {}).items() if axis in naming]
        starts[cell] = (", ".join(bundles) or model_name(own), views_mark(own))

    seen = defaultdict(set)
    for cell, start in starts.items():
        for axis, text in sweep.axes.get(cell, {}).items():
            seen[axis, start].add(text)
    of_inputs = {axis for axis, names in axes.items() if names and names <= column_settings().keys()}
    telling = {axis for (axis, _), texts in seen.items() if len(texts) > 1} - of_inputs
    rows = {}
    for cell, (model, views) in starts.items():
        labels = sweep.axes.get(cell, {}).items()
        words = [f"{axis}={text}" if axis in fields else text for axis, text in labels if axis in telling]
        rows[cell] = ", ".join(filter(None, [model, *words, views]))
    return rows


def _settings_of(sweep: SweepRecord, axis: str) -> set[str]:
    """The settings that an axis gives. The ledger lists them by cell, so a bundle's are those that follow its name."""
    if axis in Config.fields():
        return {axis}
    names = {name for grid in sweep.cells.values() for name in grid}
    names -= {other for labels in sweep.axes.values() for other in labels}
    points = {labels.get(axis) for labels in sweep.axes.values()}
    found = set()
    for name in names:
        pairs = {(sweep.axes.get(cell, {}).get(axis), label(grid.get(name))) for cell, grid in sweep.cells.items()}
        if len(pairs) == len(points) and (len(points) == 1 or len({value for _, value in pairs}) > 1):
            found.add(name)
    return found
