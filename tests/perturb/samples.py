"""Inputs and shorthands that the perturbations' tests share."""

import numpy as np
import torch
import torch.nn.functional as F

from wdc.config import PerturbConfig
from wdc.perturb import Draws, Perturbation


def perturbation(modality, **settings):
    return Perturbation.of(PerturbConfig(**settings), modality)


def draws(count=6):
    return Draws(torch.arange(count))


def perturbed(inputs, preset, severity=1):
    modality = "image" if inputs.ndim == 4 else "cloud"
    return perturbation(modality, preset=preset, severity=severity)(inputs, draws(len(inputs)))


def pictures(count, channels=3, height=32, width=32):
    """8-bit images with detail at every scale, like photographs, and with a black and a grey pixel."""
    generator = torch.Generator().manual_seed(0)
    total = torch.full((count, channels, height, width), 0.5)
    for side, size in ((2, 0.15), (4, 0.12), (8, 0.1), (16, 0.06), (32, 0.03)):
        layer = torch.randn(count, 1, side, side, generator=generator)
        layer = layer + 0.4 * torch.randn(count, channels, side, side, generator=generator)
        total += size * F.interpolate(layer, (height, width), mode="bilinear")
    total[..., 0, 0], total[..., 0, -1] = 0, 0.4
    return total.clamp(0, 1).mul(255).round() / 255


def shells(count, points=1024):
    """Clouds on the surface of an ellipsoid in the unit sphere."""
    normal = torch.from_numpy(np.random.default_rng(0).standard_normal((count, points, 3), np.float32))
    return F.normalize(normal, dim=2) * torch.tensor([1, 0.7, 0.5])
