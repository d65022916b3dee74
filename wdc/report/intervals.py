"""A confidence interval for the difference between two models' accuracies on the same inputs."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats


class Interval(NamedTuple):
    """A difference as it was measured, and the limits of the true one."""

    difference: float
    low: float
    high: float

    @property
    def clear(self) -> bool:
        return self.low > 0 or self.high < 0


def paired_interval(first: np.ndarray, second: np.ndarray, confidence: float = 0.95) -> Interval:
    """The first model's accuracy less the second's, allowing for the choice of inputs and of seeds.

    Each array is (seeds, inputs), and holds the share of an input's answers that were right. An input therefore counts
    once, under however many conditions it was seen. The margins for inputs and for seeds are added in quadrature, which
    errs on the wide side, since noise that is peculiar to one seed and one input is in both.
    """
    differences = first.mean(0) - second.mean(0)
    if len(differences) < 2:
        return Interval(float(differences.mean()), -1.0, 1.0)
    quantile = (1 + confidence) / 2
    # One more win for each side (Bonett and Price, 2012), so that few or identical answers give no false certainty.
    padded = np.append(differences, [1.0, -1.0])
    over_inputs = stats.t.ppf(quantile, len(differences) - 1) * padded.std(ddof=1) / math.sqrt(len(padded))
    margin = math.hypot(over_inputs, _over_seeds(first.mean(1), second.mean(1), quantile))
    centre = float(padded.mean())
    return Interval(float(differences.mean()), max(-1.0, centre - margin), min(1.0, centre + margin))


def _over_seeds(first: np.ndarray, second: np.ndarray, quantile: float) -> float:
    """Welch's margin. A side with a single seed is taken to vary as the other does."""
    repeated = [accuracies for accuracies in (first, second) if len(accuracies) > 1]
    variances = np.array([accuracies.var(ddof=1) / len(accuracies) for accuracies in repeated])
    if variances.sum() < 1e-20:
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / [len(accuracies) - 1 for accuracies in repeated]).sum()
    unseen = repeated[0].var(ddof=1) if len(repeated) == 1 else 0
    return float(stats.t.ppf(quantile, freedom) * math.sqrt(variances.sum() + unseen))
