"""The tables of each cell's own test: accuracy in the paper's shape, and the measures beside it."""

import math
import statistics
from collections import defaultdict

from wdc.metrics import METRICS
from wdc.report import paper
from wdc.report.cells import Cell
from wdc.report.columns import Column
from wdc.report.tables import MISSING, SEEDS_NOTE, Table, number, percent

_NORMS = [name for name in METRICS if name.startswith("norm/")]
_QUALITIES = [name for name, metric in METRICS.items() if name.startswith("test/") and metric.share]
_EXTRA_TEST = "test/accuracy/"


def accuracy_table(cells: list[Cell]) -> Table:
    """Models against the perturbations that they were validated and tested under."""
    columns, header = _columns(cells)
    seeds = {estimate.seeds for cell in cells if (estimate := cell.estimate("test/accuracy"))}
    entries = {(cell.row, cell.column): _entry(cell, mark_single=len(seeds) > 1) for cell in cells}
    rows = dict.fromkeys(cell.row for cell in cells)
    measured = [[row, *(entries.get((row, column), MISSING) for column in columns)] for row in rows]
    quoted = _quoted(columns, norms=False)
    notes = _notes(cells, seeds) + [paper.NOTE] * bool(quoted)
    return Table("Test accuracy (%)", ["model", *header], [measured, quoted] if quoted else [measured], notes)


def further_tables(cells: list[Cell]) -> list[Table]:
    """Whichever other tables there are results for."""
    return [table for table in (_extra_tests(cells), _qualities(cells), _norms(cells)) if table.groups[0]]


def _columns(cells: list[Cell]) -> tuple[dict[Column, list[Cell]], list[str]]:
    columns: dict[Column, list[Cell]] = defaultdict(list)
    for cell in cells:
        columns[cell.column].append(cell)
    with_severity = any(column.severity not in (1, None) for column in columns)
    return columns, [column.heading(with_severity) for column in columns]


def _quoted(columns: dict[Column, list[Cell]], norms: bool) -> list[list[str]]:
    """The paper's rows of accuracies, or of norms."""
    printed = [next(filter(None, (paper.paper_figures(cell.settings) for cell in own)), {}) for own in columns.values()]
    names = dict.fromkeys(name for figures in printed for name in figures if (name in _NORMS) == norms)
    return [[f"{name} (paper)", *(figures.get(name, MISSING) for figures in printed)] for name in names]


def _entry(cell: Cell, mark_single: bool) -> str:
    if not (cell.best and (estimate := cell.estimate("test/accuracy"))):
        return MISSING
    text = percent(estimate) + "†" * (mark_single and estimate.seeds == 1)
    if "perturb.severity" in cell.best.trial.choices:
        text += f" at ×{number(cell.column.severity)}"
    return text


def _norms(cells: list[Cell]) -> Table:
    columns, header = _columns(cells)
    rows = [[name, *(_norm(own, name) for own in columns.values())] for name in _NORMS]
    rows = [row for row in rows if set(row[1:]) - {MISSING, "0"}]
    quoted = _quoted(columns, norms=True)
    notes = [" ".join(f"{name} is {METRICS[name].meaning}." for name in _NORMS)]
    return Table("The size of each perturbation", ["norm", *header], [rows, quoted] if quoted else [rows], notes)


def _norm(cells: list[Cell], name: str) -> str:
    """A column's norm, or its range if the rows were not perturbed alike."""
    values = [estimate.mean for cell in cells if (estimate := cell.estimate(name))]
    if not values:
        return MISSING
    low, high = (round(value, 6) for value in (min(values), max(values)))  # rounding errors read as 0
    alike = math.isclose(low, high, rel_tol=0.05)
    return number(round(statistics.fmean(values), 6)) if alike else f"{number(low)} to {number(high)}"


def _notes(cells: list[Cell], seeds: set[int]) -> list[str]:
    sweeps = list({cell.source.name: cell.source.sweep for cell in cells}.values())
    notes = []
    if criteria := " or ".join(dict.fromkeys(sweep.objectives[0].name for sweep in sweeps if sweep.objectives)):
        notes.append(f"A sweep's entry is its cell's best trial, chosen by {criteria} and never on test data.")
    if repeated := sorted(seeds - {1}):
        count = f"{repeated[0]}" if len(repeated) == 1 else f"{repeated[0]} to {repeated[-1]}"
        notes.append(f"Entries are the mean ± the standard error over {count} seeds.")
    if 1 in seeds:
        subject = "† marks a single run, for which" if repeated else "Each is a single run:"
        notes.append(f"{subject} ± is the binomial standard error on the test data, without the spread between seeds.")
    if any(cell.best and cell.best.trial.settings.get("perturb.views", 1) > 1 for cell in cells):
        notes.append("A row with several views sees each input under that many perturbations, which is an easier task.")
    unfinished = [sweep for sweep in sweeps if sweep.state != "complete"]
    return notes + [f"{sweep.name} is unfinished ({sweep.state}), so entries may change." for sweep in unfinished]


def _extra_tests(cells: list[Cell]) -> Table:
    names = {cell: [m for m in cell.best.trial.final if m.startswith(_EXTRA_TEST)] for cell in cells if cell.best}
    tested = [cell for cell in cells if names.get(cell)]
    metrics = dict.fromkeys(metric for own in names.values() for metric in own)
    rows = [[m.removeprefix(_EXTRA_TEST), *(percent(cell.estimate(m)) for cell in tested)] for m in metrics]
    return Table(
        "Test accuracy by corruption (%)", ["corruption", *(cell.title for cell in tested)], [rows], [SEEDS_NOTE]
    )


def _qualities(cells: list[Cell]) -> Table:
    metrics = [name for name in _QUALITIES if not name.startswith("test/accuracy")]
    estimates = {cell.title: [cell.estimate(metric) for metric in metrics] for cell in cells}
    rows = [[title, *map(percent, own)] for title, own in estimates.items() if any(own)]
    names = [metric.removeprefix("test/").replace("_", " ") for metric in metrics]
    meanings = [f"{name.capitalize()} is {METRICS[m].meaning}." for name, m in zip(names, metrics, strict=True)]
    return Table("Beyond accuracy, on test data (%)", ["cell", *names], [rows], [*meanings, SEEDS_NOTE])
