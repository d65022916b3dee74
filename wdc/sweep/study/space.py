"""The ranges that a setting can be searched over.

Each takes `when`, which makes it conditional: `when={"model.kind": "deepwdc"}`, or a list of values. The
condition may name a fixed setting, a grid axis, or a searched setting that is declared earlier.
"""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from wdc.config import Config
from wdc.errors import UserError


@dataclass(frozen=True)
class Choice:
    """One of some values."""

    values: list[Any]
    when: Mapping[str, Any] = field(default_factory=dict, kw_only=True)

    def draw(self, rng: random.Random) -> Any:
        return rng.choice(self.values)

    def __str__(self) -> str:
        return f"one of {', '.join(map(label, self.values))}{_condition(self.when)}"


@dataclass(frozen=True)
class Range:
    """A number from `low` to `high`, both included. It is a whole number if the setting is."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    when: Mapping[str, Any] = field(default_factory=dict)

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int)

    def draw(self, rng: random.Random) -> float:
        if self.whole:
            return rng.randint(int(self.low), int(self.high))
        if self.log:
            return min(max(math.exp(rng.uniform(math.log(self.low), math.log(self.high))), self.low), self.high)
        return rng.uniform(self.low, self.high)

    def __str__(self) -> str:
        return f"{label(self.low)} to {label(self.high)}{', log scale' * self.log}{_condition(self.when)}"


Dimension = Choice | Range
Space = Mapping[str, Dimension]


def typed(name: str, value: Any) -> Any:
    """A valid value of a setting, as records hold it: `"2"` is 2 for a count and 2.0 for a severity."""
    return Config.build({name: value}).flat()[name]


def label(value: Any) -> str:
    """A value as it would be typed."""
    if value is None:
        return "auto"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def checked(space: Space) -> dict[str, Dimension]:
    """The space with every value validated and typed."""
    result: dict[str, Dimension] = {}
    for name, dimension in space.items():
        if not isinstance(dimension, Dimension):
            raise UserError(f"Search {name} over a Choice([...]) or a Range(low, high), not {dimension!r}.")
        when = {}
        for other, allowed in dimension.when.items():
            if other in space and other not in result:
                raise UserError(f"{name} depends on {other}, so it must come after it in the search.")
            when[other] = [typed(other, v) for v in (allowed if isinstance(allowed, list | tuple) else [allowed])]
        if isinstance(dimension, Choice):
            if isinstance(dimension.values, str) or not dimension.values:
                raise UserError(f"The Choice for {name} needs a list of values.")
            result[name] = Choice(list(dict.fromkeys(typed(name, value) for value in dimension.values)), when=when)
            continue
        low, high = typed(name, dimension.low), typed(name, dimension.high)
        if type(low) not in (int, float) or type(high) is not type(low) or low >= high or (dimension.log and low <= 0):
            raise UserError(f"The Range for {name} needs numbers with low < high, and low > 0 on a log scale.")
        result[name] = replace(dimension, low=low, high=high, when=when)
    return result


def choose(space: Space, fixed: Mapping[str, Any], pick: Callable[[str, Dimension], Any]) -> dict[str, Any]:
    """Pick a value for each dimension whose condition holds."""
    choices: dict[str, Any] = {}
    for name, dimension in space.items():
        if all(choices.get(other, fixed[other]) in allowed for other, allowed in dimension.when.items()):
            choices[name] = pick(name, dimension)
    return choices


def _condition(when: Mapping[str, Any]) -> str:
    return "".join(f", if {name} is {' or '.join(map(label, allowed))}" for name, allowed in when.items())
