"""Which models beat which, judged on the same inputs."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wdc.report.cells import Cell
from wdc.report.conditions import Condition
from wdc.report.intervals import Interval, paired_interval
from wdc.report.predictions import hits

EVERY_PAIR_UP_TO = 6
MOST_RIVALS = 20
UNCLEAR = "no clear difference"


class Comparison(NamedTuple):
    """Two cells under one condition. The first scored no lower, and `leads` says that none scored higher."""

    condition: Condition
    first: Cell
    second: Cell
    interval: Interval
    confidence: float
    inputs: int
    seeds: tuple[int, int]
    leads: bool


class Comparisons(NamedTuple):
    """The comparisons that were made, and the cells that had to be left out since their answers cannot be read."""

    made: list[Comparison]
    unreadable: list[Cell]


def compare(conditions: Iterable[Condition]) -> Comparisons:
    """Under each condition, every pair of a few cells, or the leader against each of the next best."""
    made, unreadable = [], {}
    seen = set()
    for condition in sorted(conditions, key=lambda condition: not is_headline(condition)):
        if len(condition.estimates) < 2 or condition.weights in seen:  # two severities can give the same inputs
            continue
        seen.add(condition.weights)
        ranked = sorted(condition.estimates, key=lambda cell: -round(condition.estimates[cell].mean, 9))
        answers = {}
        for cell in ranked[: MOST_RIVALS + 1]:
            if (own := _answers(cell, condition)) is None:
                unreadable[cell] = True
            else:
                answers[cell] = own
        # The leader is picked on the test data, so the level allows for every pair that could have been picked.
        confidence = 1 - 0.05 / math.comb(len(ranked), 2)
        for first, second in _pairs(list(answers)):
            (seeds, inputs), (other_seeds, other_inputs) = answers[first].shape, answers[second].shape
            if inputs != other_inputs:
                unreadable |= {first: True, second: True}
                continue
            interval = paired_interval(answers[first], answers[second], confidence)
            both = (seeds, other_seeds)
            made.append(Comparison(condition, first, second, interval, confidence, inputs, both, first is ranked[0]))
    return Comparisons(made, list(unreadable))


def is_headline(condition: Condition) -> bool:
    """Whether a condition is one that a study is judged by, and no part of a breakdown."""
    return bool(condition.own_of) or condition.kind in ("clean", "suite")


def _pairs(cells: Sequence[Cell]) -> Iterable[tuple[Cell, Cell]]:
    if len(cells) <= EVERY_PAIR_UP_TO:
        return itertools.combinations(cells, 2)
    return ((cells[0], rival) for rival in cells[1:])


def _answers(cell: Cell, condition: Condition) -> np.ndarray | None:
    """(seeds, inputs), if every seed behind the cell's estimate can be read. Fewer would hide their spread."""
    found = [own for run in cell.runs if (own := hits(run, condition.weights)) is not None]
    whole = len(found) == condition.estimates[cell].seeds and len({len(own) for own in found}) == 1
    return np.stack(found) if whole else None
