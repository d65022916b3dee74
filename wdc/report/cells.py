"""What a report knows of each cell: its best trial, its estimates, and its place in the table."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import ValidationError

from wdc.config import Config
from wdc.figures.labels import cell_title, model_name, preset_name, views_mark
from wdc.records import Details
from wdc.sweep import Best, SweepRecord, SweepTrial, best_by_cell, read_file

# These say how a model is trained or used, so they belong to its row. Other `perturb` settings define the task.
_ROW_SETTINGS = ("perturb.views", "perturb.train_views", "perturb.train_severity")


class Estimate(NamedTuple):
    """A mean over `seeds` runs. Its standard error is over the seeds, or binomial for a single one."""

    mean: float
    error: float | None
    seeds: int


class Column(NamedTuple):
    """A task. `severity` is None if it is searched, and `variant` holds the labels of other axes that change it."""

    preset: str
    severity: float | None
    variant: str = ""


@dataclass(frozen=True)
class Cell:
    """A cell of the grid. It has no `best` until one of its trials is complete."""

    name: str
    settings: dict[str, Any]
    """The ones that are not searched."""
    trials: list[SweepTrial]
    best: Best | None
    details: Details | None
    row: str
    column: Column
    settings_file: str

    @property
    def title(self) -> str:
        """The name, marked if the best trial has several views."""
        return cell_title(self.name, self.best.trial.settings if self.best else self.settings)

    def estimate(self, metric: str) -> Estimate | None:
        """A metric of the best settings, if it was measured."""
        if not (self.best and (found := self.best.mean_and_error(metric))):
            return None
        mean, error = found
        if error is None and metric == "test/accuracy" and self.details:
            inputs = sum(map(sum, self.details.confusion))
            return Estimate(mean, math.sqrt(mean * (1 - mean) / inputs) if inputs else None, 1)
        return Estimate(mean, error, sum(metric in run.metrics for run in self.best.runs))


def read_details(sweep: SweepRecord, trial: SweepTrial) -> Details | None:
    """A trial's details. The report does without any that are gone or damaged."""
    try:
        return Details.model_validate_json(read_file(sweep, trial, "details.json") or b"")
    except ValidationError:
        return None


def read_cells(sweep: SweepRecord) -> list[Cell]:
    """The cells in the grid's order. No two share both a row and a column."""
    trials, best, shared = sweep.by_cell(), best_by_cell(sweep), _shared_settings(sweep)
    settings, places = {}, {}
    for name, own in trials.items():
        searched = own[0].choices if own else set(sweep.searched) - set(sweep.cells.get(name, {}))
        given = own[0].settings if own else shared | sweep.cells.get(name, {})
        settings[name] = fixed = {key: value for key, value in given.items() if key not in searched}
        preset = preset_name(fixed) if "perturb.preset" in fixed else "searched preset"
        views = views_mark(best[name].trial.settings if name in best else fixed)
        places[name] = (Column(preset, fixed.get("perturb.severity")), model_name(fixed), views)

    axes = _telling_axes(sweep, places)
    cells, files = [], _settings_files(list(trials))
    for name, (column, model, views) in places.items():
        labels = {axis: _label(axis, text) for axis, text in sweep.axes.get(name, {}).items() if axis in axes}
        variant = ", ".join(text for axis, text in labels.items() if _changes_task(axis))
        row = ", ".join(
            filter(None, [model, *(text for axis, text in labels.items() if not _changes_task(axis)), views])
        )
        details = read_details(sweep, best[name].trial) if name in best else None
        column = column._replace(variant=variant)
        cells.append(Cell(name, settings[name], trials[name], best.get(name), details, row, column, files[name]))
    return cells


def _shared_settings(sweep: SweepRecord) -> dict[str, Any]:
    """The settings apart from the grid's, for the cells that have not begun."""
    shared = Config().flat()
    for trial in sweep.trials[:1]:
        shared |= {key: value for key, value in trial.settings.items() if key not in sweep.cells.get(trial.cell, {})}
    return shared


def _telling_axes(sweep: SweepRecord, places: dict[str, Any]) -> set[str]:
    """The axes that tell cells apart when the preset, severity, model and views do not."""
    labels = defaultdict(set)
    for name, place in places.items():
        for axis, text in sweep.axes.get(name, {}).items():
            labels[axis, place].add(text)
    return {axis for (axis, _), texts in labels.items() if len(texts) > 1}


def _changes_task(axis: str) -> bool:
    return axis in ("data.source", "data.protocol") or (axis.startswith("perturb.") and axis not in _ROW_SETTINGS)


def _label(axis: str, text: str) -> str:
    return f"{axis}={text}" if axis in Config.fields() else text


def _settings_files(names: list[str]) -> dict[str, str]:
    """A distinct file for each cell, whose name needs no quoting in a shell and cannot leave the folder."""
    files: dict[str, str] = {}
    taken = set()
    for index, name in enumerate(names):
        stem = re.sub(r"[^A-Za-z0-9.]+", "-", name).strip("-.")[:120] or "cell"
        stem = f"{stem}_{index}" if stem.lower() in taken else stem
        taken.add(stem.lower())
        files[name] = f"best/{stem}.toml"
    return files
