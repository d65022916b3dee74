"""Temperature scaling (Guo et al., 2017): one divisor of the logits, which changes no prediction."""

from bisect import bisect

import torch.nn.functional as F
from torch import Tensor

_TEMPERATURES = [2 ** (step / 32) for step in range(-96, 97)]  # from 1/8 to 8


def fit_temperature(logits: Tensor, labels: Tensor) -> float:
    """The divisor that gives held-out logits [N, C] their lowest cross-entropy.

    The labels are smoothed by 1/(N + 2), or a few inputs that are all right would be read as certainty.
    """
    logits = logits.double()
    aim = logits.mean().lerp(-F.nll_loss(logits, labels), 1 - 1 / (len(labels) + 2))

    def slope(temperature: float) -> float:
        """It rises with the temperature, and has the sign of the cross-entropy's derivative."""
        return (aim - ((logits / temperature).softmax(1) * logits).sum(1).mean()).item()

    return _TEMPERATURES[bisect(_TEMPERATURES[:-1], 0.0, key=slope)]
