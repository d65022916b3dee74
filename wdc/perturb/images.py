"""Perturbations of image batches [B, C, H, W]."""

import math
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from wdc.perturb.draws import Draws
from wdc.perturb.milder import at_strengths
from wdc.perturb.severity import at_severity, describe


@dataclass(frozen=True)
class ImageParameters:
    """An image perturbation. The defaults are the identity."""

    angle: float = 0.0
    scale_min: float = 1.0
    scale_max: float = 1.0
    shear: float = 0.0
    crop: float = 1.0
    fill_noise: float = 0.0
    cell: float = 1.0

    LIMITS = {
        "angle": (0, 180),
        "scale_min": (0.05, 1e6),
        "scale_max": (0.05, 1e6),
        "shear": (0, 80),
        "crop": (0.05, 1),
    }

    @property
    def cell_side(self) -> int:
        return math.floor(self.cell + 0.5)

    @property
    def warps(self) -> bool:
        return (self.angle, self.scale_min, self.scale_max, self.shear, self.crop) != (0, 1, 1, 0, 1)

    @property
    def definition(self) -> str:
        return describe("image", vars(self) | {"cell": self.cell_side})

    def apply(self, images: Tensor, draws: Draws, strengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The originals and their perturbed versions: rotated, scaled, sheared and cropped, then shuffled."""
        perturbed = self._warp(images, draws, strengths) if self.warps else images
        if self.cell_side > 1:
            perturbed = at_strengths(self._shuffle, perturbed, draws, strengths)
        return images, perturbed

    def _warp(self, images: Tensor, draws: Draws, strengths: Tensor | None) -> Tensor:
        turn, size, slant = draws.uniform(3).unbind(1)
        angle, shear = (2 * turn - 1) * self.angle, (2 * slant - 1) * self.shear
        scale = self.scale_min + size * (self.scale_max - self.scale_min)
        fill = draws.normal(*images.shape[1:]).mul_(self.fill_noise) if self.fill_noise else None
        if strengths is None:
            return warp(images, angle, scale / self.crop, shear, fill)
        scale = (1 + strengths * (scale - 1)) / (1 + strengths * (self.crop - 1))
        fill = None if fill is None else fill.mul_(strengths[:, None, None, None])
        return warp(images, strengths * angle, scale, strengths * shear, fill)

    def _shuffle(self, images: Tensor, draws: Draws, strength: float) -> Tensor:
        return shuffle(images, replace(self, cell=at_severity(1, self.cell, strength)).cell_side, draws)


def warp(images: Tensor, angle: Tensor, scale: Tensor, shear: Tensor, fill: Tensor | None = None) -> Tensor:
    """Shear, rotate and scale each image about its centre in one bilinear resampling.

    Angles are in degrees, as in torchvision's `affine`. The uncovered area is taken from `fill`, or is black.
    """
    height, width = images.shape[-2:]
    turn, slant = angle.deg2rad(), shear.deg2rad().tan()
    cos, sin = turn.cos() / scale, turn.sin() / scale
    # Where a step to the right and a step down in the result lead in the source, whose sides both run from -1 to 1.
    right = torch.stack([torch.addcmul(cos, sin, slant, value=-1), sin * -(width / height)], 1)
    down = torch.stack([torch.addcmul(sin, cos, slant) * (height / width), cos], 1)
    xs, ys = (torch.linspace(1 / side - 1, 1 - 1 / side, side, device=images.device) for side in (width, height))
    grid = right[:, :, None, None] * xs + down[:, :, None, None] * ys[:, None]  # in two planes, which is faster to read
    warped = F.grid_sample(images, grid.permute(0, 2, 3, 1), align_corners=False)
    if fill is None:
        return warped
    uncovered = torch.maximum(*grid.abs_().unbind(1)).gt_(1)
    return warped.lerp_(fill, uncovered.unsqueeze(1))


def shuffle(images: Tensor, cell: int, draws: Draws) -> Tensor:
    """Permute the pixels inside each cell. Cells at the right and bottom edges may be smaller."""
    batch, channels, height, width = images.shape
    pixels = torch.arange(height * width, device=images.device).view(height, width)
    sources = pixels.new_empty(batch, height, width)
    for rows, tall in _bands(height, cell):
        for columns, wide in _bands(width, cell):
            cells = pixels[rows, columns].unfold(0, tall, tall).unfold(1, wide, wide)
            flat = cells.reshape(-1, tall * wide)
            chosen = flat.expand(batch, -1, -1).gather(2, draws.permutations(tall * wide, len(flat)))
            sources[:, rows, columns].unfold(1, tall, tall).unfold(2, wide, wide).copy_(chosen.view(-1, *cells.shape))
    return images.flatten(2).gather(2, sources.view(batch, 1, -1).expand(-1, channels, -1)).view_as(images)


def _bands(length: int, cell: int) -> list[tuple[slice, int]]:
    """The stretch that whole cells cover and the remainder, each with its cells' side."""
    whole = length - length % cell
    bands = [(slice(0, whole), cell), (slice(whole, length), length - whole)]
    return [(stretch, side) for stretch, side in bands if stretch.stop > stretch.start]
