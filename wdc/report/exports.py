"""The files beside the page. In each of them a user's names stay text, whatever characters they hold."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
import tomli_w

from wdc.figures.labels import markdown_table, markdown_text
from wdc.report.cells import Cell
from wdc.report.comparisons import Comparison
from wdc.report.conditions import Condition
from wdc.report.intervals import Interval
from wdc.report.sources import Source
from wdc.report.tables import Table
from wdc.sweep import SweepTrial, pareto_front

_IDENTITY = ("number", "cell", "state", "best", "pareto", "epochs", "repeat_of", "key", "data_fingerprint", "error")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")


def trial_frame(sources: Sequence[Source], cells: list[Cell]) -> pd.DataFrame:
    """One row per trial: what it is, its settings as they were used, and the last value of each metric."""
    best = {cell.best.trial.key for cell in cells if cell.best}
    front = {trial.key for source in sources for trials in pareto_front(source.sweep).values() for trial in trials}
    rows = [
        {name: getattr(trial, name, None) for name in _IDENTITY}
        | {"best": trial.key in best, "pareto": trial.key in front}
        | {"epochs": trial.epochs[-1].epoch if trial.epochs else 0, "source": source.name}
        | trial.params
        | trial.metrics
        for source in sources
        for trial in source.sweep.trials
    ]
    names = dict.fromkeys([*_IDENTITY, *(name for row in rows for name in row)])
    return pd.DataFrame({name: _column([row.get(name) for row in rows]) for name in names})


def matrix_frame(conditions: Sequence[Condition]) -> pd.DataFrame:
    """One row for each cell under each condition, and under each mean over conditions."""
    rows = [
        (cell.source.name, cell.name, cell.trained, c.title, c.kind, _severity(c), c.published, *estimate)
        for c in conditions
        for cell, estimate in c.estimates.items()
    ]
    names = ["source", "cell", "trained", "tested", "kind", "severity", "published", "accuracy", "error", "seeds"]
    return pd.DataFrame(rows, columns=names)


def comparison_frame(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """One row per comparison. The difference is the first's accuracy less the second's, as a fraction."""
    rows = [
        (
            c.condition.title,
            c.first.trained,
            c.second.trained,
            *c.interval,
            c.confidence,
            c.interval.clear,
            c.inputs,
            *c.seeds,
        )
        for c in comparisons
    ]
    names = ["tested", "first", "second", *Interval._fields, "confidence", "clear", "inputs"]
    return pd.DataFrame(rows, columns=[*names, "first_seeds", "second_seeds"])


def to_csv(frame: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""
    texts = {name: frame[name].map(_inert) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}
    return frame.assign(**texts).rename(columns=_inert).to_csv(index=False, lineterminator="\r\n")


def to_markdown(table: Table) -> str:
    rows = [row for group in table.groups for row in group]
    notes = markdown_text(" ".join(table.notes))
    return f"**{markdown_text(table.title)}**\n\n{markdown_table(table.header, rows)}\n{notes}\n"


def to_toml(trial: SweepTrial) -> str:
    """A trial's settings for `wdc train`, which runs in one process. The batch does not depend on the workers."""
    groups: dict[str, dict[str, Any]] = {}
    for name, value in trial.settings.items():
        if value is not None and name != "train.workers":
            group, _, leaf = name.partition(".")
            groups.setdefault(group, {})[leaf] = value
    return f"# The settings of trial {trial.number}. Run them with: wdc train THIS_FILE.toml\n\n{tomli_w.dumps(groups)}"


def _column(values: list[Any]) -> pd.api.extensions.ExtensionArray:
    """Integers stay integers when some are missing. Values of mixed types become text, since Parquet needs one type."""
    column = pd.array(values)
    return pd.array(values, dtype="string") if column.dtype.kind == "O" else column


def _severity(condition: Condition) -> float | None:
    return condition.severities[0] if condition.kind == "level" else None


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
