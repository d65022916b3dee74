"""The matrix of what was trained against what was tested, and the tables of comparisons."""

import math
from collections import defaultdict
from collections.abc import Sequence

from wdc.config.presets import STAND_INS
from wdc.report.cells import Cell
from wdc.report.comparisons import EVERY_PAIR_UP_TO, MOST_RIVALS, UNCLEAR, Comparison, Comparisons, is_headline
from wdc.report.conditions import Condition
from wdc.report.intervals import Interval
from wdc.report.leaderboards import stand_in_note
from wdc.report.tables import MISSING, SEEDS_NOTE, Table, percent

_FITS = 20
_MOST_COLUMNS = 60
_MOST_DETAILED_ROWS = 50
_MOST_COMPARISONS = 200
_OWN_NOTE = "A star marks the condition that the model was validated under."


def overview(conditions: Sequence[Condition]) -> list[Condition]:
    """Every level if that fits on a page, or else each perturbation's mean over its levels."""
    levels = [condition for condition in conditions if condition.kind != "perturbation"]
    means = [condition for condition in conditions if condition.whole or is_headline(condition)]
    return means if len(levels) > _FITS and 2 * len(means) < len(levels) else levels


def matrices(cells: Sequence[Cell], conditions: Sequence[Condition]) -> list[Table]:
    """One matrix for each data set or split, so that no column holds results from two."""
    tables = []
    for data, own in _by_data(cells).items():
        columns = overview([condition for condition in conditions if data in condition.data])
        notes = ["A row is one trained model, or the mean over its seeds. The number after × is the severity."]
        notes += [_OWN_NOTE] * any(not cell.runs[0].only_scored for cell in own)
        if any(condition.kind == "perturbation" for condition in columns):
            notes.append("A perturbation without a severity is the mean over its severities.")
        if any(condition.kind == "suite" for condition in columns):
            notes.append("The mean is over the suite's perturbations, without the clean inputs.")
        notes += _origin(columns)
        if len(columns) > _MOST_COLUMNS:
            notes.append(f"These are the first {_MOST_COLUMNS} columns. matrix.csv has all {len(columns)}.")
        title = "Trained against tested: accuracy (%)" + f", {data}" * bool(data)
        tables.append(_matrix(title, own, columns[:_MOST_COLUMNS], notes))
    return tables


def level_tables(cells: Sequence[Cell], conditions: Sequence[Condition]) -> list[Table]:
    """Each level of the perturbations whose means stand in the matrices."""
    tables = []
    for data, own in _by_data(cells).items():
        present = [condition for condition in conditions if data in condition.data]
        means = [condition for condition in overview(present) if condition.kind == "perturbation"]
        for name in dict.fromkeys(c.name for c in means) if len(own) <= _MOST_DETAILED_ROWS else ():
            columns = [c for c in present if c.name == name and c.kind == "level"][:_MOST_COLUMNS]
            tested = [cell for cell in own if any(cell in condition.estimates for condition in columns)]
            tables.append(_matrix(", ".join(filter(None, [name, data])), tested, columns, []))
    return tables


def comparison_tables(found: Comparisons) -> tuple[Table | None, Table | None]:
    """The leaders under the conditions that a study is judged by, and then all other comparisons."""
    main = [c for c in found.made if c.leads and is_headline(c.condition)]
    rest = [c for c in found.made if not (c.leads and is_headline(c.condition))]
    conditions = len({id(comparison.condition) for comparison in found.made})
    notes = [
        "A − B is in points of accuracy on the same test inputs, and A beats B only if the interval excludes 0.",
        "Under each condition, the intervals hold together with 95% confidence, however many models share it.",
    ]
    if conditions > 1:
        notes.append(
            f"There are {len(found.made)} comparisons under {conditions} conditions, with no allowance across "
            "conditions: where the models are equal, up to one condition in twenty will still show a winner."
        )
    if any(max(comparison.seeds) > 1 for comparison in found.made):
        notes.append("The intervals allow for the choice of inputs, and of seeds where there are several.")
    if any(comparison.seeds == (1, 1) for comparison in found.made):
        notes.append(
            "With one seed each, a verdict is about those two trained models, and other seeds may reverse it. "
            "search.seeds=3 compares the settings themselves."
        )
    if any(len(comparison.condition.estimates) > EVERY_PAIR_UP_TO for comparison in found.made):
        notes.append(f"Beyond {EVERY_PAIR_UP_TO} models, the leader is compared with the next {MOST_RIVALS} at most.")
    return (
        _comparisons("Is the difference real?", main, notes),
        _comparisons("The other comparisons", rest, [] if main else notes),
    )


def points(fraction: float) -> str:
    """A difference of accuracies, with its sign, and with more decimals if it would otherwise read as 0."""
    if abs(fraction) < 1e-12:
        return "0.0"
    decimals = 1 if abs(fraction) >= 0.0005 else -math.floor(math.log10(100 * abs(fraction)))
    return f"{100 * fraction:+.{decimals}f}".replace("-", "−")


def limits(interval: Interval) -> str:
    return f"{points(interval.low)} to {points(interval.high)}"


def _by_data(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    found = defaultdict(list)
    for cell in cells:
        if cell.scores:
            found[cell.column.data].append(cell)
    return found


def _matrix(title: str, cells: Sequence[Cell], columns: Sequence[Condition], notes: list[str]) -> Table:
    rows, shades = [], []
    with_errors = len(columns) <= 8 and any(e.seeds > 1 for c in columns for e in c.estimates.values())
    for cell in cells:
        estimates = [condition.estimates.get(cell) for condition in columns]
        entries = [percent(e if with_errors or not e else e._replace(error=None)) for e in estimates]
        marks = ["*" * (cell in condition.own_of and not cell.runs[0].only_scored) for condition in columns]
        rows.append([cell.trained, *(entry + mark for entry, mark in zip(entries, marks, strict=True))])
        shades.append([estimate.mean if estimate else None for estimate in estimates])
    if notes and any(MISSING in row for row in rows):
        notes.append("A dash was not tested. With test.suite=presets, every model is tested under every preset.")
    notes += [SEEDS_NOTE] * (with_errors and bool(notes))
    return Table(title, ["model", *(condition.label for condition in columns)], [rows], notes, shades=shades)


def _origin(conditions: Sequence[Condition]) -> list[str]:
    """Where the perturbed inputs came from."""
    generated = [c for c in conditions if not c.published and c.kind != "clean"]
    notes = [stand_in_note(name) for name in STAND_INS if any(name in c.name for c in generated)]
    if not any(condition.published for condition in conditions if condition.kind != "clean"):
        return ["wdc generated the perturbed inputs."] * bool(generated) + notes
    but = f", apart from {'; '.join(c.label for c in generated)}" if generated else ""
    return [f"The perturbed inputs are the benchmark's published files{but}.", *notes]


def _comparisons(title: str, made: Sequence[Comparison], notes: list[str]) -> Table | None:
    groups = defaultdict(list)
    for c in sorted(made, key=lambda c: c.condition.kind != "suite")[:_MOST_COMPARISONS]:
        verdict = UNCLEAR if not c.interval.clear else "A beats B" if c.interval.low > 0 else "B beats A"
        figures = [verdict, points(c.interval.difference), limits(c.interval)]
        groups[id(c.condition)].append([c.condition.title, c.first.trained, c.second.trained, *figures])
    if len(made) > _MOST_COMPARISONS:
        notes = [*notes, f"These are the first {_MOST_COMPARISONS} of {len(made)}. comparisons.csv has them all."]
    header = ["tested under", "A", "B", "verdict", "A − B", "interval"]
    return Table(title, header, list(groups.values()), notes, texts=4) if made else None
