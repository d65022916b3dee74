"""The sentences that open a report: what was compared, what won and how surely, and what could not be shown."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from wdc.report.cells import Cell
from wdc.report.comparisons import UNCLEAR, Comparison, Comparisons, is_headline
from wdc.report.conditions import CLEAN, Condition
from wdc.report.matrix import limits, points
from wdc.report.sources import Source

_MOST_FINDINGS = 5
_MOST_NAMES = 3


def subject(cells: Sequence[Cell], conditions: Sequence[Condition]) -> str:
    """What was compared, on which data and under what."""
    tested = [cell for cell in cells if cell.best]
    if not tested:
        return "No trial is complete yet."
    models = list(dict.fromkeys(cell.row for cell in tested))
    data = list(dict.fromkeys(PurePath(cell.settings["data.source"]).name for cell in tested))
    trainings = list(dict.fromkeys(cell.how_trained for cell in tested))
    sentence = f"This report {'compares' if len(tested) > 1 else 'describes'} {_some(models, 'models')}"
    sentence += f", trained {_some(trainings, 'ways', 'in ')}. The data is {_some(data, 'data sets')}"
    names = dict.fromkeys(c.name for c in conditions if c.kind == "level")
    return sentence + (f", tested under {_some(list(names), 'perturbations')}." if names else ".")


def findings(comparisons: Comparisons, conditions: Sequence[Condition]) -> list[str]:
    """The leader against the runner-up under each main condition, or a lone model's own figures."""
    led: dict[Condition, list[Comparison]] = defaultdict(list)
    for comparison in comparisons.made:
        if comparison.leads and is_headline(comparison.condition):
            led[comparison.condition].append(comparison)
    order = sorted(led, key=lambda condition: (condition.kind != "suite", not condition.own_of))
    sentences = [_finding(led[condition]) for condition in order[:_MOST_FINDINGS]]
    if (more := len(order) - _MOST_FINDINGS) > 0:
        sentences.append(f"The table of comparisons has {_count(more, 'more condition')}.")
    if any(each.seeds == (1, 1) and each.interval.clear for own in led.values() for each in own):
        sentences.append("A lead that rests on one seed each is a lead of that trained model; other seeds may differ.")
    if len({cell for condition in conditions for cell in condition.estimates}) == 1:
        figures = [f"{e.mean:.1%} {_under(c)}" for c in conditions if is_headline(c) for e in c.estimates.values()]
        sentences.append(f"Its accuracy is {_listed(figures)}.")
    return sentences


def caveats(sources: Sequence[Source], cells: Sequence[Cell], comparisons: Comparisons) -> list[str]:
    """What went wrong, and what the stored results cannot show."""
    sentences = [
        f"{source.name} is unfinished ({source.sweep.state}), so these results may change. {source.sweep.error or ''}"
        for source in sources
        if source.sweep.state != "complete"
    ]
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


def _finding(led: Sequence[Comparison]) -> str:
    """From the leader's comparisons under one condition, of which the first is with the runner-up."""
    condition, first, second, interval = led[0][:4]
    best, next_best = (f"“{cell.trained}” ({condition.estimates[cell].mean:.1%})" for cell in (first, second))
    others = len(condition.estimates) > 2
    if interval.low > 0:
        rival = f"the next best, {next_best}," if others else next_best
        claim = f"{best} beats {rival} by {points(interval.difference).removeprefix('+')} points"
    else:
        claim = f"there is {UNCLEAR} between {'the best two, ' * others}{best} and {next_best}"
    under = _under(condition)
    sentence = f"{under[0].upper()}{under[1:]}, {claim}. The interval is {limits(interval)}."
    beaten = [each for each in led if each.interval.low > 0]
    if interval.low > 0 or not beaten:
        return sentence
    nearest, more = beaten[0], f", and {_count(len(beaten) - 1, 'other')} too" * (len(beaten) > 1)
    lead = f"{points(nearest.interval.difference).removeprefix('+')} points ({limits(nearest.interval)})"
    return f"{sentence} The first does beat “{nearest.second.trained}” by {lead}{more}."


def _under(condition: Condition) -> str:
    if condition.kind == "clean" and condition.name == CLEAN:
        return "on clean inputs" + condition.title.removeprefix(CLEAN)
    if condition.kind == "suite":
        return f"on the {condition.name} perturbations" + condition.title.removeprefix(condition.name)
    return f"under {condition.title}"


def _names(cells: Sequence[Cell]) -> str:
    names = [cell.title for cell in cells[:_MOST_NAMES]]
    return _listed([*names, f"{len(cells) - len(names)} more"] if len(cells) > len(names) else names)


def _some(names: Sequence[str], plural: str, start: str = "") -> str:
    """A few names, or their number if they are many or would run together."""
    if len(names) > _MOST_NAMES + 1:
        return f"{start}{len(names)} {plural}"
    return _listed([f"“{name}”" if {*name} & {*",:"} else name for name in names])


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
