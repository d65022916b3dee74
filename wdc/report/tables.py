"""The report's tables as plain text. The page, Markdown and LaTeX each escape the same cells in their own way."""

import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from wdc.report import paper
from wdc.report.cells import Cell, Column, Estimate
from wdc.sweep import SweepRecord

MISSING = "–"
_NORMS = ("norm/l1", "norm/l2", "norm/linf", "norm/mean_shift")
_EXTRA_TEST = "test/accuracy/"
_SEEDS_NOTE = "± is the standard error over seeds, where there are several."
_QUALITIES = {
    "balanced accuracy": "test/balanced_accuracy",
    "accuracy of the surest 80%": "test/selective_accuracy",
    "calibration error": "test/calibration_error",
}


@dataclass(frozen=True)
class Table:
    """Groups of rows, with a rule between groups. A row's first cell names it."""

    title: str
    header: list[str]
    groups: list[list[list[str]]]
    notes: list[str] = field(default_factory=list)


def result_tables(sweep: SweepRecord, cells: list[Cell]) -> list[Table]:
    """The table in the paper's shape, then whichever others there are results for."""
    return [_accuracy_table(sweep, cells), *(t for t in (_extra_tests(cells), _qualities(cells)) if t.groups[0])]


def percent(estimate: Estimate | None) -> str:
    """For example `93.1 ± 0.4`."""
    if estimate is None:
        return MISSING
    return f"{100 * estimate.mean:.1f}" + ("" if estimate.error is None else f" ± {100 * estimate.error:.1f}")


def number(value: object) -> str:
    """A setting or a metric, with three significant digits if it is a small fraction."""
    if not isinstance(value, float):
        return MISSING if value is None else str(value)
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


def _accuracy_table(sweep: SweepRecord, cells: list[Cell]) -> Table:
    columns: dict[Column, list[Cell]] = defaultdict(list)
    for cell in cells:
        columns[cell.column].append(cell)
    seeds = {estimate.seeds for cell in cells if (estimate := cell.estimate("test/accuracy"))}
    entries = {(cell.row, cell.column): _entry(cell, mark_single=len(seeds) > 1) for cell in cells}
    rows = dict.fromkeys(cell.row for cell in cells)
    measured = [[row, *(entries.get((row, column), MISSING) for column in columns)] for row in rows]
    norms = [[name, *(_norm(own, name) for own in columns.values())] for name in _NORMS]
    norms = [row for row in norms if set(row[1:]) - {MISSING}]

    printed = [next(filter(None, (paper.paper_figures(cell.settings) for cell in own)), {}) for own in columns.values()]
    names = dict.fromkeys(name for figures in printed for name in figures)
    quoted = {name: [f"{name} (paper)", *(figures.get(name, MISSING) for figures in printed)] for name in names}
    groups = [
        measured,
        [row for name, row in quoted.items() if name not in _NORMS],
        norms,
        [row for name, row in quoted.items() if name in _NORMS],
    ]
    show_severity = any(column.severity != 1 for column in columns)
    header = ["model", *(_heading(column, show_severity) for column in columns)]
    notes = _notes(sweep, cells, seeds) + [paper.NOTE] * bool(quoted)
    return Table("Test accuracy (%)", header, [group for group in groups if group], notes)


def _entry(cell: Cell, mark_single: bool) -> str:
    if not (cell.best and (estimate := cell.estimate("test/accuracy"))):
        return MISSING
    text = percent(estimate) + "†" * (mark_single and estimate.seeds == 1)
    if cell.column.severity is None:
        text += f" at ×{number(cell.best.trial.settings.get('perturb.severity'))}"
    return text


def _heading(column: Column, show_severity: bool) -> str:
    severity = f" ×{column.severity:g}" if show_severity and column.severity is not None else ""
    return ", ".join(filter(None, [column.preset + severity, column.variant]))


def _norm(cells: list[Cell], name: str) -> str:
    """A column's norm, or its range if the rows were not perturbed alike."""
    values = [estimate.mean for cell in cells if (estimate := cell.estimate(name))]
    if not values:
        return MISSING
    low, high = (round(value, 6) for value in (min(values), max(values)))  # rounding errors read as 0
    alike = math.isclose(low, high, rel_tol=0.05)
    return number(round(statistics.fmean(values), 6)) if alike else f"{number(low)} to {number(high)}"


def _notes(sweep: SweepRecord, cells: list[Cell], seeds: set[int]) -> list[str]:
    criterion = sweep.objectives[0].name if sweep.objectives else "validation data"
    notes = [f"Each entry is its cell's best trial, chosen by {criterion} and never on test data."]
    if repeated := sorted(seeds - {1}):
        count = f"{repeated[0]}" if len(repeated) == 1 else f"{repeated[0]} to {repeated[-1]}"
        notes.append(f"Entries are the mean ± the standard error over {count} seeds.")
    if 1 in seeds:
        subject = "† marks a single run, for which" if repeated else "Each is a single run:"
        notes.append(f"{subject} ± is the binomial standard error on the test data, without the spread between seeds.")
    if any(cell.best and cell.best.trial.settings.get("perturb.views", 1) > 1 for cell in cells):
        notes.append("A row with several views sees each input under that many perturbations, which is an easier task.")
    if sweep.state != "complete":
        notes.append(f"The sweep is unfinished ({sweep.state}), so entries may change.")
    return notes


def _extra_tests(cells: list[Cell]) -> Table:
    names = {cell.name: [m for m in cell.best.trial.final if m.startswith(_EXTRA_TEST)] for cell in cells if cell.best}
    tested = [cell for cell in cells if names.get(cell.name)]
    metrics = dict.fromkeys(metric for own in names.values() for metric in own)
    rows = [[m.removeprefix(_EXTRA_TEST), *(percent(cell.estimate(m)) for cell in tested)] for m in metrics]
    return Table(
        "Test accuracy by corruption (%)", ["corruption", *(cell.title for cell in tested)], [rows], [_SEEDS_NOTE]
    )


def _qualities(cells: list[Cell]) -> Table:
    estimates = {cell.title: [cell.estimate(metric) for metric in _QUALITIES.values()] for cell in cells}
    rows = [[title, *map(percent, own)] for title, own in estimates.items() if any(own)]
    return Table("Beyond accuracy, on test data (%)", ["cell", *_QUALITIES], [rows], [_SEEDS_NOTE])
