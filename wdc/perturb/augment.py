"""Label-preserving changes to clean training inputs, made before they are perturbed."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from wdc.config import TrainConfig
from wdc.perturb.draws import Draws
from wdc.perturb.robust import bend, mix, remap

_SHIFT = 1 / 16
_STRETCH = 0.15
_WAVE = 0.08  # for clouds in the unit ball


def augmented(inputs: Tensor, draws: Draws, train: TrainConfig, others: Callable[[Draws], Tensor]) -> Tensor:
    """The inputs as `train` asks for them. `others` draws one more training input for each."""
    if train.augment == "robust":
        images = inputs.ndim == 4
        inputs = remap(_shift(inputs, draws), draws) if images else bend(mix(inputs, others(draws), draws), draws)
    elif train.augment:
        inputs = augment(inputs, draws)
    return mirror(inputs, draws) if train.mirror else inputs


def augment(inputs: Tensor, draws: Draws) -> Tensor:
    """Shift images, or deform clouds, a little."""
    return _shift(inputs, draws) if inputs.ndim == 4 else _deform(inputs, draws)


def _deform(clouds: Tensor, draws: Draws) -> Tensor:
    """Stretch each axis by up to 15%, and then unevenly, by a sine wave of random length and phase."""
    stretch, frequency, phase = draws.uniform(3, 1, 3).unbind(1)
    clouds = clouds * (1 + _STRETCH * (2 * stretch - 1))
    wave = torch.addcmul(2 * math.pi * phase, clouds, 1 + 4 * frequency).sin_()
    return clouds.addcmul_(wave, draws.normal(1, 3), value=_WAVE)


def _shift(inputs: Tensor, draws: Draws) -> Tensor:
    """Move by up to a sixteenth of the side."""
    height, width = inputs.shape[-2:]
    reach = round(min(height, width) * _SHIFT)
    windows = F.pad(inputs, [reach] * 4, mode="reflect").unfold(2, height, 1).unfold(3, width, 1)
    down, right = draws.integers(2 * reach + 1, 2).unbind(1)
    return windows[torch.arange(len(inputs), device=inputs.device), :, down, right]


def mirror(inputs: Tensor, draws: Draws) -> Tensor:
    """Mirror half of the inputs."""
    chosen = draws.uniform(*[1] * (inputs.ndim - 1)) < 0.5
    return torch.where(chosen, mirrored(inputs, images=inputs.ndim == 4), inputs)


def mirrored(inputs: Tensor, images: bool) -> Tensor:
    """Images mirrored from left to right, or clouds along their first axis."""
    return inputs.flip(-1) if images else torch.cat([-inputs[..., :1], inputs[..., 1:]], -1)
