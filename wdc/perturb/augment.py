"""Mild, label-preserving changes to clean training inputs, made before they are perturbed."""

import torch
import torch.nn.functional as F
from torch import Tensor

from wdc.perturb.draws import Draws

_SHIFT = 1 / 16
_STRETCH = 0.15


def augment(inputs: Tensor, draws: Draws) -> Tensor:
    """Shift images by up to a sixteenth of their side, or stretch clouds by up to 15% along each axis."""
    if inputs.ndim == 3:
        return inputs * draws.uniform(1, 3, low=1 - _STRETCH, high=1 + _STRETCH)
    height, width = inputs.shape[-2:]
    reach = round(min(height, width) * _SHIFT)
    windows = F.pad(inputs, [reach] * 4, mode="reflect").unfold(2, height, 1).unfold(3, width, 1)
    down, right = draws.integers(2 * reach + 1, 2).unbind(1)
    return windows[torch.arange(len(inputs), device=inputs.device), :, down, right]


def mirror(inputs: Tensor, draws: Draws) -> Tensor:
    """Mirror half of the inputs: images from left to right, and clouds along their first axis."""
    chosen = draws.uniform(*[1] * (inputs.ndim - 1)) < 0.5
    mirrored = inputs.flip(-1) if inputs.ndim == 4 else torch.cat([-inputs[..., :1], inputs[..., 1:]], -1)
    return torch.where(chosen, mirrored, inputs)
