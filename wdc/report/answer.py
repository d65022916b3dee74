"""The sentences that open a report: what was compared, what won and how surely, and what could not be shown."""

from collections import Counter
from collections.abc import Sequence

from wdc.report.cells import Cell
from wdc.report.comparisons import UNCLEAR, Comparison, Comparisons, is_headline
from wdc.report.conditions import CLEAN, Condition
from wdc.report.matrix import limits, points
from wdc.report.sources import Source

_MOST_FINDINGS = 5
_MOST_NAMES = 3


def findings(comparisons: Comparisons, conditions: Sequence[Condition]) -> list[str]:
    """The leader against the runner-up under each main condition, or a lone model's own figures."""
    closest: dict[Condition, Comparison] = {}
    for comparison in comparisons.made:
        if comparison.leads and is_headline(comparison.condition):
            closest.setdefault(comparison.condition, comparison)
    order = sorted(closest, key=lambda condition: (condition.kind != "suite", not condition.own_of))
    sentences = [_finding(closest[condition]) for condition in order[:_MOST_FINDINGS]]
    if (more := len(order) - _MOST_FINDINGS) > 0:
        sentences.append(f"The table of comparisons has {_count(more, 'more condition')}.")
    if any(comparison.seeds == (1, 1) and comparison.interval.clear for comparison in closest.values()):
        sentences.append("A lead that rests on one seed each is a lead of that trained model; other seeds may differ.")
    if len({cell for condition in conditions for cell in condition.estimates}) == 1:
        figures = [f"{e.mean:.1%} {_under(c)}" for c in conditions if is_headline(c) for e in c.estimates.values()]
        sentences.append(f"Its accuracy is {_listed(figures)}.")
    return sentences


def caveats(sources: Sequence[Source], cells: Sequence[Cell], comparisons: Comparisons) -> list[str]:
    """What went wrong, and what the stored results cannot show."""
    sentences = []
    if failed := Counter(trial.state for source in sources for trial in source.sweep.trials)["failed"]:
        sentences.append(f"{_count(failed, 'trial')} failed; the causes are at the end of the report.")
    if empty := [cell for cell in cells if not cell.best]:
        sentences.append(f"There is no complete trial for {_names(empty)}.")
    if old := [cell for cell in cells if cell.details and not cell.scores]:
        sentences.append(
            f"An earlier release of wdc made {_names(old)}, and stored neither a suite's scores nor each input's "
            "prediction. Those results have no row in the matrix, no severity curve and no paired comparison. "
            "`wdc evaluate MODEL --out DIR` scores a stored model anew, and `wdc report DIR` reads the result."
        )
    if lost := [cell for cell in cells if cell.best and not cell.details]:
        sentences.append(f"details.json is missing or damaged for {_names(lost)}, so only the metrics are shown.")
    if comparisons.unreadable:
        names = _names(comparisons.unreadable)
        sentences.append(f"predictions.parquet is missing or damaged for {names}, so comparisons are left out.")
    elif not comparisons.made and sum(bool(cell.scores) for cell in cells) > 1:
        sentences.append("No two models were tested on the same inputs, so none can be said to beat another.")
    return sentences


def _finding(comparison: Comparison) -> str:
    condition, first, second, interval = comparison[:4]
    best, next_best = (f"“{cell.trained}” ({condition.estimates[cell].mean:.1%})" for cell in (first, second))
    others = len(condition.estimates) > 2
    if interval.low > 0:
        rival = f"the next best, {next_best}," if others else next_best
        claim = f"{best} beats {rival} by {points(interval.difference).removeprefix('+')} points"
    else:
        claim = f"there is {UNCLEAR} between {'the best two, ' * others}{best} and {next_best}"
    under = _under(condition)
    return f"{under[0].upper()}{under[1:]}, {claim}. The interval is {limits(interval)}."


def _under(condition: Condition) -> str:
    if condition.kind == "clean" and condition.name == CLEAN:
        return "on clean inputs" + condition.title.removeprefix(CLEAN)
    if condition.kind == "suite":
        return f"on the {condition.name} perturbations" + condition.title.removeprefix(condition.name)
    return f"under {condition.title}"


def _names(cells: Sequence[Cell]) -> str:
    names = [cell.title for cell in cells[:_MOST_NAMES]]
    return _listed([*names, f"{len(cells) - len(names)} more"] if len(cells) > len(names) else names)


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
