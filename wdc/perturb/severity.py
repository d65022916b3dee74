"""How a parameter follows the severity."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from wdc.config.presets import LEVELS


def at_severity(identity: float, full: float, severity: float, low: float = 0, high: float = math.inf) -> float:
    """Move linearly from `identity` at severity 0 to `full` at 1. Beyond 1, approach the limit ahead smoothly.

    The curve beyond 1 is the hyperbola that starts with the line's slope, so a share of 0.5 becomes 0.5 / severity.
    """
    value = identity + severity * (full - identity)
    room = high - full if full > identity else full - low
    if severity > 1 and room > 0:
        value = full + (value - full) / (1 + abs(value - full) / room)
    return min(max(value, low), high)


def describe(name: str, values: Mapping[str, float]) -> str:
    """Parameters as text, rounded so that it does not matter how they were computed."""
    return f"{name}({', '.join(f'{key}={value:.10g}' for key, value in values.items())})"


@dataclass(frozen=True)
class Levels:
    """A corruption's parameter at the five levels.

    One that sets the corruption's strength has an `identity`, and goes on towards `limit` beyond the last level. One
    that only sets its look has none, and stays as it is below the first level and beyond the last.
    """

    values: Sequence[float]
    identity: float | None = None
    limit: float = math.inf

    def at(self, severity: float) -> float:
        if severity > 1 and self.identity is not None:
            return at_severity(self.identity, self.values[-1], severity, *sorted((self.identity, self.limit)))
        start = self.values[0] if self.identity is None else self.identity
        return float(np.interp(severity, (0, *LEVELS), (start, *self.values)))
