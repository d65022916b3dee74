"""Noise in each value of an image."""

from functools import lru_cache

import torch
from torch import Tensor

from wdc.perturb.corruptions.kind import Kind
from wdc.perturb.draws import Draws
from wdc.perturb.severity import Levels

_QUANTILES = 4096


def gaussian_noise(images: Tensor, draws: Draws, deviation: float) -> Tensor:
    noise = draws.normal(*images.shape[1:])
    return torch.add(images, noise, alpha=deviation, out=noise)


def speckle_noise(images: Tensor, draws: Draws, deviation: float) -> Tensor:
    noise = draws.normal(*images.shape[1:])
    return torch.addcmul(images, images, noise, value=deviation, out=noise)


def impulse_noise(images: Tensor, draws: Draws, share: float) -> Tensor:
    chance = draws.uniform(*images.shape[1:])
    return images.clamp(chance.clone().ge_(1 - share / 2), chance.ge_(share / 2))


def shot_noise(images: Tensor, draws: Draws, photon: float) -> Tensor:
    """Count photons, each of this brightness. A table of quantiles turns a uniform draw into a Poisson one."""
    places = draws.uniform(*images.shape[1:], high=_QUANTILES).floor_().clamp_max_(_QUANTILES - 1)
    places.add_(images.clamp(0, 1).mul_(255).round_(), alpha=_QUANTILES)
    return _quantiles(photon, images.device).index_select(0, places.int().flatten()).view_as(places) / 255


@lru_cache(maxsize=8)
def _quantiles(photon: float, device: torch.device) -> Tensor:
    """For each 8-bit value in turn, evenly spaced quantiles of what it becomes."""
    values = torch.arange(256, dtype=torch.float64)
    most_photons = ((values[:-1] + 0.5) / 255 / photon).floor()
    below = torch.special.gammaincc(most_photons + 1, values[:, None] / 255 / photon)  # Poisson's distribution function
    shares = (torch.arange(_QUANTILES, dtype=torch.float64) + 0.5) / _QUANTILES
    return torch.searchsorted(below, shares.repeat(256, 1)).flatten().to(device, torch.uint8)


KINDS = {
    "gaussian_noise": Kind(gaussian_noise, {"deviation": Levels((0.04, 0.06, 0.08, 0.09, 0.1), 0)}),
    "shot_noise": Kind(shot_noise, {"photon": Levels((1 / 500, 1 / 250, 1 / 100, 1 / 75, 1 / 50), 0)}),
    "impulse_noise": Kind(impulse_noise, {"share": Levels((0.01, 0.02, 0.03, 0.05, 0.07), 0, 1)}),
    "speckle_noise": Kind(speckle_noise, {"deviation": Levels((0.06, 0.1, 0.12, 0.16, 0.2), 0)}),
}
