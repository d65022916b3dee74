"""Training inputs that are perturbed more mildly than the rest, so that a model does not depend on the perturbation."""

from collections.abc import Callable

import torch
from torch import Tensor

from wdc.perturb.counts import with_count
from wdc.perturb.draws import Draws

_MILDER = (0, 0.25, 0.5)


def draw_strengths(draws: Draws, share: float) -> Tensor:
    """Each input's fraction of the severity: 1 or, for this share of the inputs, one of 0, 0, 1/4 and 1/2.

    Clean inputs count twice, since they are the least like the rest.
    """
    picks = draws.uniform(high=4 / share).floor_()
    return torch.where(picks < 4, (picks - 1).clamp_min_(0) / 4, 1)


def at_strengths(
    apply: Callable[[Tensor, Draws, float], Tensor], inputs: Tensor, draws: Draws, strengths: Tensor | None
) -> Tensor:
    """Give each input its own strength, with a function that takes one strength for a batch and makes a new tensor.

    Mixed clouds get back the count that they had, since each strength may leave another.
    """
    if strengths is None:
        return apply(inputs, draws, 1)
    start = draws.of()
    mixed = with_count(apply(inputs, draws, 1), inputs.shape[-2])
    for strength in _MILDER:
        chosen = strengths == strength
        # To split the batch, the host would have to wait for a device. So a device does all of it at each strength.
        rows = chosen.nonzero()[:, 0] if inputs.is_cpu else slice(None)
        if len(part := inputs[rows]):
            part = with_count(apply(part, start.of(rows), strength), inputs.shape[-2]) if strength else part
            mixed[rows] = torch.where(chosen[rows].view(-1, *[1] * (part.ndim - 1)), part, mixed[rows])
    return mixed
