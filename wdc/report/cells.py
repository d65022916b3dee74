"""What a report knows of each cell: its best trial, its estimates, and its place in the tables."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any, NamedTuple

from wdc.config import Config
from wdc.figures.labels import cell_title
from wdc.records import Details, Score
from wdc.report.columns import (
    Column,
    Inputs,
    alterations,
    comes_corrupted,
    find_columns,
    is_unperturbed,
    perturbation_name,
    scored_inputs,
)
from wdc.report.rows import row_names
from wdc.report.sources import Run, Source
from wdc.sweep import Best, SweepTrial, best_by_cell


class Estimate(NamedTuple):
    """A mean over `seeds` runs. Its standard error is over the seeds, or binomial for a single one."""

    mean: float
    error: float | None
    seeds: int


def over_seeds(values: Sequence[float]) -> Estimate:
    error = statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None
    return Estimate(statistics.fmean(values), error, len(values))


@dataclass(eq=False)
class Cell:
    """A cell of a sweep's grid, or a single model. It has no `best` until one of its trials is complete."""

    source: Source
    name: str
    settings: dict[str, Any]
    """The best trial's, as they were asked for. Until there is one, those that are not searched."""
    trials: list[SweepTrial]
    best: Best | None
    runs: list[Run]
    """The best trial, and its repeats with other seeds."""
    column: Column
    title: str = ""
    row: str = ""
    """Its name in a table whose columns say how it was trained and tested."""
    trained: str = ""
    """Its name in a table whose columns say only how it was tested."""
    settings_file: str = ""

    @property
    def details(self) -> Details | None:
        return self.runs[0].details if self.runs else None

    @cached_property
    def scores(self) -> dict[str, Score]:
        """The best trial's scores, by condition. Results of format 1 have none."""
        return {score.condition: score for score in self.details.scores} if self.details else {}

    @property
    def trained_settings(self) -> dict[str, Any]:
        """The settings that the best trial's model was trained with."""
        return self.runs[0].trial.trained_params or self.settings

    @property
    def replayable(self) -> bool:
        """Whether its settings would train its model again. Those of `wdc evaluate` would not."""
        return bool(self.runs) and not self.runs[0].only_scored

    @cached_property
    def training(self) -> tuple[str, float]:
        """The perturbation that the best trial was trained under, and its severity."""
        params = self.trained_settings
        severity = params.get("perturb.train_severity")
        return perturbation_name(params), params["perturb.severity"] if severity is None else severity

    @property
    def trained_clean(self) -> bool:
        return is_unperturbed(self.trained_settings, self.training[1])

    @property
    def outside(self) -> bool:
        """Whether it is a classifier that wdc only scored. Its settings say nothing of how it was trained."""
        return bool(self.runs and self.runs[0].trial.classifier)

    @property
    def how_trained(self) -> str:
        """For example `on crop24 ×0.5`."""
        if self.outside:
            return "elsewhere"
        (name, severity), settings = self.training, self.trained_settings
        under = [f"on {name} ×{severity:.3g}", *alterations(settings)]
        if self.trained_clean:
            under = ["on the data's corruptions" if comes_corrupted(settings) else "clean"]
        if (source := settings["data.source"]) != self.settings["data.source"]:
            under.append(f"from {PurePath(source).name}")
        return ", ".join(under)

    def estimate(self, metric: str) -> Estimate | None:
        """A metric of the best settings, if it was measured."""
        if not (self.best and (found := self.best.mean_and_error(metric))):
            return None
        mean, error = found
        if error is None and metric == "test/accuracy" and (inputs := scored_inputs(self.runs[0])):
            return Estimate(mean, math.sqrt(mean * (1 - mean) / inputs), 1)
        return Estimate(mean, error, sum(metric in run.metrics for run in self.best.runs))


def read_cells(sources: Sequence[Source]) -> list[Cell]:
    """The cells of all sources, in order. No two share both a row and a column."""
    parts = []
    rows: list[str] = []
    for source in sources:
        trials, best = source.sweep.by_cell(), best_by_cell(source.sweep)
        settings = {
            name: best[name].trial.settings if name in best else _fixed(source, name, own)
            for name, own in trials.items()
        }
        rows += row_names(source.sweep, settings).values()
        for name, own in trials.items():
            runs = [source.run(trial) for trial in best[name].runs] if name in best else []
            parts.append((source, name, settings[name], own, best.get(name), runs))
    columns = find_columns([Inputs(source.name, own, next(iter(runs), None)) for source, _, own, _, _, runs in parts])
    cells = [Cell(*part, column) for part, column in zip(parts, columns, strict=True)]
    _name(cells, rows, several=len(sources) > 1)
    return cells


def _fixed(source: Source, cell: str, trials: list[SweepTrial]) -> dict[str, Any]:
    """The settings of a cell that has no best trial, apart from the searched ones."""
    sweep, grid = source.sweep, source.sweep.cells.get(cell, {})
    if trials:
        return {name: value for name, value in trials[0].settings.items() if name not in trials[0].choices}
    shared = Config().flat()
    for trial in sweep.trials[:1]:
        shared |= {name: value for name, value in trial.settings.items() if name not in sweep.cells.get(trial.cell, {})}
    return {name: value for name, value in shared.items() if name not in sweep.searched} | grid


def _name(cells: list[Cell], rows: list[str], several: bool) -> None:
    files: set[str] = set()
    for index, (cell, row) in enumerate(zip(cells, rows, strict=True)):
        prefix = f"{cell.source.name}: " if several else ""
        name = cell.source.name if cell.source.single else prefix + cell.name
        row = cell_title(cell.runs[0].trial.classifier, cell.settings) if cell.outside else row
        cell.title, cell.row = cell_title(name, cell.settings), prefix + row
        data = (
            cell.column.data
            if cell.best and cell.trained_settings["data.source"] == cell.settings["data.source"]
            else ""
        )
        cell.trained = (
            ", ".join(filter(None, [cell.row, f"trained {cell.how_trained}", data])) if cell.best else cell.title
        )
        # The file's name needs no quoting in a shell, and cannot leave the folder.
        stem = re.sub(r"[^A-Za-z0-9.]+", "-", name).strip("-.")[:120] or "cell"
        stem = f"{stem}_{index}" if stem.lower() in files else stem
        files.add(stem.lower())
        cell.settings_file = f"best/{stem}.toml"
    places, trained = Counter((cell.row, cell.column) for cell in cells), Counter(cell.trained for cell in cells)
    for cell in cells:
        cell.row += f" ({cell.name})" if places[cell.row, cell.column] > 1 else ""
        cell.trained += f" ({cell.name})" if trained[cell.trained] > 1 else ""
