"""Plans, progress and results of sweeps, as tables and as JSON."""

import math
import shlex
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, get_args

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from wdc.figures.labels import cause_of, cell_title, replay_command, short_cells
from wdc.files import home
from wdc.metrics import describe as describe_metric
from wdc.records import MODEL_FILES, State
from wdc.sweep import Best, Progress, SweepRecord, SweepTrial, best_by_cell, pareto_front, trial_folder
from wdc.sweep.record.run_ids import read_run_ids
from wdc.sweep.study.plan import Plan
from wdc.sweep.study.space import label

_STATES: tuple[str, ...] = get_args(State)
_FAILURES_SHOWN = 10
_QUIET_SECONDS = 60.0


class _Lines(Progress):
    """For logs: a line for each finished trial, and one now and then while trials are long."""

    def __init__(self, console: Console) -> None:
        self._console, self._spoke = console, time.monotonic()

    def note(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)
        self._spoke = time.monotonic()

    def changed(self, sweep: SweepRecord, trial: SweepTrial) -> None:
        if trial.finished or (trial.epochs and time.monotonic() - self._spoke > _QUIET_SECONDS):
            news = cause_of(trial.error or "") if trial.error else _standing(trial)
            self.note(f"Trial {trial.number} ({trial.cell}) {trial.state}: {news}")


class _LiveTable(_Lines):
    """For terminals. Rich's own thread draws the table, so a burst of epochs costs the driver nothing."""

    sweep: SweepRecord | None = None

    def changed(self, sweep: SweepRecord, trial: SweepTrial) -> None:
        self.sweep = sweep
        if trial.error:
            super().changed(sweep, trial)

    def draw(self) -> Table | Text:
        return _progress_table(self.sweep) if self.sweep else Text()


@contextmanager
def watching() -> Iterator[Progress]:
    """Show a sweep's progress on standard error."""
    console = _console(stderr=True)
    if not console.is_terminal or console.is_dumb_terminal:
        yield _Lines(console)
        return
    table = _LiveTable(console)
    with Live(console=console, get_renderable=table.draw, refresh_per_second=2, transient=True):
        yield table


def overview(sweep: SweepRecord) -> dict[str, Any]:
    counts = dict.fromkeys(_STATES, 0) | sweep.counts()
    return {"name": sweep.name, "state": sweep.state, "planned": _planned(sweep), **counts}


def sweep_json(sweep: SweepRecord) -> dict[str, Any]:
    run_ids = read_run_ids(sweep)

    def describe(trial: SweepTrial) -> dict[str, Any]:
        fields = trial.model_dump(include={"key", "number", "cell", "state", "choices", "repeat_of", "error"})
        metrics = {name: value if math.isfinite(value) else None for name, value in trial.metrics.items()}
        fields |= {"epoch": trial.epochs[-1].epoch if trial.epochs else None, "run_id": run_ids.get(trial.key)}
        if trial.state == "failed":
            fields["replay"] = replay_command(trial.settings, fields["run_id"])
        return fields | metrics

    best = {
        cell: describe(found.trial) | {"seeds": len(found.runs), "model": _stored_model(sweep, found.trial)}
        for cell, found in best_by_cell(sweep).items()
    }
    trials = [describe(trial) for trial in sweep.trials]
    return overview(sweep) | {"error": sweep.error, "cells": sweep.cells, "best": best, "trials": trials}


def plan_json(plan: Plan) -> dict[str, Any]:
    return {
        "name": plan.name,
        "planned": sum(cell.planned for cell in plan.cells),
        "cells": {cell.name: cell.grid for cell in plan.cells},
        "left_out": plan.left_out,
        "search": {name: str(dimension) for name, dimension in plan.space.items()},
        "objectives": dict(plan.objectives),
    }


def print_plan(plan: Plan, old: SweepRecord | None) -> None:
    console, total = _console(), sum(cell.planned for cell in plan.cells)
    goals = " and ".join(f"{direction} {name}" for name, direction in plan.objectives)
    console.print(f"Sweep {plan.name}: {len(plan.cells)} cells and {total} trials, to {goals}.")
    on_grid, defaults = {name for cell in plan.cells for name in cell.grid}, type(plan.config)().flat()
    changed = {name: value for name, value in plan.config.flat().items() if value != defaults[name]}
    console.print(
        f"Settings: {_assignments({k: v for k, v in changed.items() if k not in on_grid}) or 'the defaults'}\n"
    )
    done = Counter(trial.cell for trial in old.trials if trial.finished) if old else Counter()
    titles = short_cells(cell.name for cell in plan.cells)
    rows = [(titles[cell.name], cell.trials, cell.seeds - 1, done[cell.name]) for cell in plan.cells]
    console.print(_table(["cell", "trials", "seed repeats", "finished"], rows))
    if plan.space:
        console.print()
        console.print(_table(["searched", "over"], plan.space.items()))
    for name, reason in plan.left_out.items():
        console.print(f"Left out {name}: {reason}", soft_wrap=True)


def print_overviews(overviews: Sequence[Mapping[str, Any]]) -> None:
    if overviews:
        _console().print(_table(list(overviews[0]), (row.values() for row in overviews)))
    else:
        print(f"There are no sweeps in {home()}. Start one with `wdc sweep`.")


def print_sweep(sweep: SweepRecord) -> None:
    console = _console()
    counts = ", ".join(f"{count} {state}" for state, count in sweep.counts().items()) or "none yet"
    console.print(f"Sweep {sweep.name}: {sweep.state}. Trials: {counts}, of {_planned(sweep)} planned.")
    if sweep.error:
        console.print(sweep.error, soft_wrap=True)
    if sweep.state != "complete":
        console.print(_progress_table(sweep))
    if len(sweep.objectives) > 1:
        title, cells = "Pareto front of each cell", pareto_front(sweep).items()
        rows = [(cell, Best(trial, [])) for cell, front in cells for trial in front]
    else:
        title, rows = "Best trial of each cell", list(best_by_cell(sweep).items())
    if rows:
        console.print(f"\n{title}, chosen on validation data:")
        console.print(_results_table(sweep, rows))
        console.print()
        for trial in (best.trial for _, best in rows if best.trial.choices):
            console.print(f"Trial {trial.number}: {_assignments(trial.choices)}", soft_wrap=True)
        for trial in (best.trial for _, best in rows if not _stored_model(sweep, best.trial)):
            console.print(f"Trial {trial.number}'s model is missing from {trial_folder(sweep, trial)}.", soft_wrap=True)
    print_failures(sweep)


def print_failures(sweep: SweepRecord, stderr: bool = False) -> None:
    """Why each failed trial failed, and how to run it again."""
    console, run_ids = _console(stderr), read_run_ids(sweep)
    failed = [trial for trial in sweep.trials if trial.state == "failed"]
    for trial in failed[:_FAILURES_SHOWN]:
        run_id = run_ids.get(trial.key)
        console.print(
            f"Trial {trial.number} ({trial.cell}{f', run {run_id}' if run_id else ''}) failed: "
            f"{cause_of(trial.error or '')}\n  {replay_command(trial.settings, run_id)}",
            soft_wrap=True,
        )
    if len(failed) > _FAILURES_SHOWN:
        console.print(f"{len(failed) - _FAILURES_SHOWN} more failed. `wdc status --json` gives every cause.")


def print_next_steps(sweep: SweepRecord, tracked: bool) -> None:
    print(f"\nTables and figures:  wdc report {shlex.quote(sweep.name)}")
    if tracked:
        print("Compare in MLflow:   wdc ui")


def _stored_model(sweep: SweepRecord, trial: SweepTrial) -> str | None:
    """The folder of a trial's model, unless the user has deleted it or a part of it."""
    folder = trial_folder(sweep, trial)
    return str(folder / "model") if all((folder / name).is_file() for name in MODEL_FILES) else None


def _results_table(sweep: SweepRecord, rows: Sequence[tuple[str, Best]]) -> Table:
    metrics = list(dict.fromkeys([*(objective.name for objective in sweep.objectives), "test/accuracy"]))
    metrics += ["robust/mean"] if any("robust/mean" in best.trial.final for _, best in rows) else []

    titles = short_cells(sweep.by_cell())

    def figure(best: Best, name: str) -> str:
        mean, error = best.mean_and_error(name) or (best.trial.params.get(name), None)
        form = ".1%" if (metric := describe_metric(name)) and metric.share else ".3g"
        return "" if mean is None else f"{mean:{form}}" + ("" if error is None else f" ± {error:{form}}")

    def line(cell: str, best: Best) -> tuple[object, ...]:
        title = cell_title(titles[cell], best.trial.params)
        return title, best.trial.number, len(best.runs), *(figure(best, name) for name in metrics)

    return _table(["cell", "trial", "seeds", *metrics], (line(*row) for row in rows))


def _progress_table(sweep: SweepRecord) -> Table:
    best, cells, rows = best_by_cell(sweep), sweep.by_cell(), []
    titles = short_cells(cells)
    for cell, trials in cells.items():
        counts = Counter(trial.state for trial in trials)
        finished = f"{sum(trial.finished for trial in trials)}/{max(sweep.planned.get(cell, 0), len(trials))}"
        accuracy = f"{best[cell].trial.metrics['val/accuracy']:.1%}" if cell in best else ""
        running = "\n".join(f"#{trial.number} {_standing(trial)}" for trial in trials if trial.state == "running")
        rows.append((titles[cell], finished, counts["pruned"] or "", counts["failed"] or "", accuracy, running))
    return _table(["cell", "done", "pruned", "failed", "best", "running"], rows)


def _standing(trial: SweepTrial) -> str:
    if not trial.epochs:
        return "starting"
    return f"epoch {trial.epochs[-1].epoch}, {trial.metrics['val/accuracy']:.1%}"


def _planned(sweep: SweepRecord) -> int:
    return sum(max(sweep.planned.get(cell, 0), len(trials)) for cell, trials in sweep.by_cell().items())


def _assignments(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={f'{v:.3g}' if isinstance(v, float) else label(v)}" for name, v in settings.items())


def _table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in header:
        table.add_column(Text(title), overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    return table


def _console(stderr: bool = False) -> Console:
    """Names are the user's text, so nothing in them is read as markup."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 220
    return console
