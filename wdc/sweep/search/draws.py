"""Random and quasi-random trials, which cells share wherever their spaces agree.

Each setting has its own stream of values, so a setting that one cell lacks shifts no other. Cells are then compared
on equal draws, and not on their luck.
"""

import itertools
import math
import random
from collections.abc import Callable, Mapping
from typing import Any

from wdc.sweep.study.candidates import Choices
from wdc.sweep.study.plan import Cell
from wdc.sweep.study.space import Choice, Dimension, Space, choose

Point = Mapping[str, float]
"""For each searched setting, a number from 0 to 1 that stands for a value."""

_CONDITIONAL_REDRAWS = 50


def random_point(space: Space, *seed: object) -> Point:
    return {name: random.Random(f"{seed} {name}").random() for name in space}


def sobol_point(space: Space, seed: int, index: int) -> Point:
    """A point of a scrambled Sobol sequence, which covers the space more evenly than chance does."""
    from scipy.stats.qmc import Sobol

    sequence = Sobol(len(space), rng=seed)
    return dict(zip(space, (sequence.fast_forward(index) if index else sequence).random()[0].tolist(), strict=True))


def usable_values(cell: Cell, point: Point, is_usable: Callable[[Choices], bool]) -> Choices:
    """The point's values. If the cell cannot use them together, only those that stand in the way are drawn again."""
    fixed = cell.config.flat()

    def values(at: Point) -> Choices:
        return choose(cell.space, fixed, lambda name, dimension: _value(dimension, at[name]))

    if is_usable(values(point)):
        return values(point)
    # Conditional settings give way first, because the other cells are the least likely to have them.
    conditional = {name: dimension for name, dimension in cell.space.items() if dimension.when}
    for attempt in itertools.count():
        redrawn = conditional if conditional and attempt < _CONDITIONAL_REDRAWS else cell.space
        found = {**point, **random_point(redrawn, max(point[name] for name in redrawn), attempt)}
        if is_usable(values(found)):
            break
    for name in sorted(redrawn, key=conditional.__contains__):
        if is_usable(values(found | {name: point[name]})):
            found[name] = point[name]
    return values(found)


def _value(dimension: Dimension, share: float) -> Any:
    if isinstance(dimension, Choice):
        return dimension.values[int(share * len(dimension.values))]
    margin = 0.5 * dimension.whole
    low, high = dimension.low - margin, dimension.high + margin
    value = low * math.exp(share * math.log(high / low)) if dimension.log else low + share * (high - low)
    return min(max(round(value) if dimension.whole else value, dimension.low), dimension.high)
