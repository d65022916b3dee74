"""The conditions that models were tested under, matched between cells by their definitions."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from wdc.records import Score
from wdc.report.cells import Cell, Estimate, over_seeds
from wdc.report.columns import alterations, comes_corrupted, is_unperturbed, perturbation_name
from wdc.report.sources import Run

CLEAN = "clean"

Kind = Literal["clean", "level", "perturbation", "suite"]
Weights = tuple[tuple[str, float], ...]


@dataclass(eq=False)
class Condition:
    """Inputs to score on: clean ones, a perturbation at one level, all its levels, or a whole suite."""

    kind: Kind
    name: str
    severities: tuple[float, ...]
    weights: Weights
    """Each definition's share of the mean."""
    published: bool
    label: str = ""
    asked_by: set[Cell] = field(default_factory=set)
    """The cells that have it under this name. Others may have the same inputs under another."""
    own_of: set[Cell] = field(default_factory=set)
    """The cells whose own test it is."""
    whole: bool = False
    """Whether it holds all of a suite's levels of one perturbation."""
    estimates: dict[Cell, Estimate] = field(default_factory=dict)
    """Of the cells that were tested under all of it."""

    @property
    def data(self) -> list[str]:
        """The data of the cells that were tested under it, where a report has several."""
        return list(dict.fromkeys(cell.column.data for cell in self.estimates))

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.label, *self.data[:1]])) if len(self.data) == 1 else self.label


def suite_of(cell: Cell) -> list[list[Score]]:
    """A cell's scores under each perturbation of its suite, by rising severity. Published ones are kept apart."""
    found = defaultdict(list)
    for score in cell.scores.values():
        if score.condition not in ("test", "clean"):
            found[score.name, score.published].append(score)
    return [sorted(scores, key=lambda score: score.severity) for scores in found.values()]


def scores_by_definition(run: Run) -> dict[str, Score]:
    return {score.definition: score for score in run.details.scores} if run.details else {}


def find_conditions(cells: Sequence[Cell]) -> list[Condition]:
    """Every condition of the cells: clean inputs, the means over suites, and each perturbation by severity."""
    found: dict[tuple[Weights, str, tuple[float, ...]], Condition] = {}

    def add(cell: Cell, kind: Kind, name: str, groups: list[list[Score]]) -> Condition:
        scores = [score for group in groups for score in group]
        weights = tuple(sorted((s.definition, 1 / len(group) / len(groups)) for group in groups for s in group))
        severities = () if kind in ("clean", "suite") else tuple(score.severity for score in scores)
        new = Condition(kind, name, severities, weights, scores[0].published)
        condition = found.setdefault((weights, name, severities), new)
        condition.asked_by.add(cell)
        return condition

    for cell in cells:
        if clean := cell.scores.get("clean"):
            add(cell, "clean", CLEAN, [[clean]])
        suite = suite_of(cell)
        for scores in suite:
            name = _name(cell, scores[0])
            for score in scores:
                add(cell, "level", name, [[score]])
            add(cell, "perturbation", name, [scores]).whole = True
        # Published files hold other inputs than the user's copy does, so one mean cannot be over both.
        averaged = [scores for scores in suite if scores[0].published] or suite
        if len(averaged) > 1:
            add(cell, "suite", f"mean of {len(averaged)}", averaged)
        if own := cell.scores.get("test"):
            if not is_unperturbed(cell.settings, own.severity):
                add(cell, "level", _name(cell, own), [[own]]).own_of.add(cell)
            else:
                name = "the data's corruptions" if comes_corrupted(cell.settings) else CLEAN
                add(cell, "clean", name, [[own]]).own_of.add(cell)

    names = {name: index for index, name in enumerate(dict.fromkeys(c.name for c in found.values()))}
    order = {"clean": 0, "suite": 1, "level": 2, "perturbation": 2}
    conditions = sorted(found.values(), key=lambda c: (order[c.kind], names[c.name], len(c.severities), c.severities))
    _estimate(conditions, cells)
    _label(conditions)
    return conditions


def _name(cell: Cell, score: Score) -> str:
    """A perturbation's name, with the cell's alterations if it is the cell's own."""
    own = cell.scores.get("test")
    if not own or own.name != score.name or score.published:
        return score.name
    name = perturbation_name(cell.settings) if cell.settings.get("perturb.function") else score.name
    return ", ".join([name, *alterations(cell.settings)])


def _estimate(conditions: list[Condition], cells: Sequence[Cell]) -> None:
    by_first = defaultdict(list)
    for condition in conditions:
        by_first[condition.weights[0][0]].append(condition)
    for cell in cells:
        runs = [scores_by_definition(run) for run in cell.runs]
        for condition in (c for definition in (runs[0] if runs else ()) for c in by_first[definition]):
            complete = [run for run in runs if all(definition in run for definition, _ in condition.weights)]
            if complete and complete[0] is runs[0]:
                values = [sum(run[name].accuracy * weight for name, weight in condition.weights) for run in complete]
                condition.estimates[cell] = over_seeds(values)


def _label(conditions: list[Condition]) -> None:
    """Name each condition, with as much as it takes to tell it from the others."""
    ranges = defaultdict(set)
    for condition in conditions:
        if condition.kind == "perturbation":
            ranges[condition.name].add(condition.severities)
    for condition in conditions:
        levels = ", ".join(f"{severity:.3g}" for severity in condition.severities)
        if condition.kind == "level":
            condition.label = f"{condition.name} ×{levels}"
        else:
            ambiguous = len(ranges[condition.name]) > 1 and condition.kind == "perturbation"
            condition.label = f"{condition.name} ×{levels}" if ambiguous else condition.name
    _tell_apart(conditions, lambda condition, _: "published" if condition.published else "from your data")
    _tell_apart(conditions, lambda _, number: f"version {number}")


def _tell_apart(conditions: list[Condition], mark: Callable[[Condition, int], str]) -> None:
    """Add a mark to the labels that two conditions on the same data share, if the marks differ."""
    alike = defaultdict(list)
    for condition in conditions:
        for data in condition.data:
            alike[data, condition.label].append(condition)
    for (_, label), group in alike.items():
        marks = [mark(condition, number) for number, condition in enumerate(group, 1)]
        if len(set(marks)) > 1:
            for condition, text in zip(group, marks, strict=True):
                condition.label = f"{label}, {text}"
