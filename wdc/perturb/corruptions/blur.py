"""Blurs of images. Lengths count the pixels of a 32-pixel image."""

import math
from functools import lru_cache

import numpy as np
import scipy
import torch
from torch import Tensor

from wdc.perturb.corruptions.filters import gaussian, on_device, scale_of, streak, zoomed
from wdc.perturb.corruptions.kind import Kind
from wdc.perturb.draws import Draws
from wdc.perturb.severity import Levels

_RIM = 0.4  # the widest soft edge that leaves the discs of all five levels as they are


def gaussian_blur(images: Tensor, draws: Draws, sigma: float) -> Tensor:
    return gaussian(images, sigma * scale_of(images))


def defocus_blur(images: Tensor, draws: Draws, radius: float, sigma: float) -> Tensor:
    scale = scale_of(images)
    terms = _disc(*images.shape[-2:], radius * scale, sigma * scale, max(1, round(scale)), images.device)
    planes = images.flatten(0, 1)
    total = planes.new_zeros(planes.shape)
    for vertical, horizontal in terms:
        total.baddbmm_(vertical.expand(len(planes), -1, -1), planes @ horizontal.T)
    return total.view(images.shape)


@lru_cache(maxsize=8)
def _disc(
    height: int, width: int, radius: float, sigma: float, reach: int, device: torch.device
) -> list[tuple[Tensor, Tensor]]:
    """A smoothed disc as a sum of separable filters. Its edge is soft, so that it grows smoothly between levels."""
    line = np.arange(-math.ceil(radius) - reach, math.ceil(radius) + reach + 1)
    disc = np.clip(1 + (radius - np.hypot(line[:, None], line)) / _RIM, 0, 1)
    left, sizes, right = np.linalg.svd(
        scipy.ndimage.gaussian_filter(disc / disc.sum(), sigma, mode="constant", radius=reach)
    )

    def matrix(side: int, taps: np.ndarray) -> Tensor:
        return on_device(scipy.ndimage.correlate1d(np.eye(side), taps, axis=0, mode="mirror"), device)

    terms = np.flatnonzero(sizes > 1e-4 * sizes[0])
    return [(matrix(height, left[:, term] * sizes[term]), matrix(width, right[term])) for term in terms]


def glass_blur(images: Tensor, draws: Draws, sigma: float, passes: float) -> Tensor:
    scale = scale_of(images)
    images = gaussian(images, sigma * scale)
    passes *= min(1, scale)  # a small image cannot swap over less than a pixel, so it swaps fewer
    for done in range(math.ceil(passes)):
        images = _swap(images, draws, max(1, round(scale)), share=min(1, passes - done))
    return gaussian(images, sigma * scale)


def _swap(images: Tensor, draws: Draws, step: int, share: float) -> Tensor:
    """Lay a grid of 2×2 blocks at a random offset. A block swaps its rows, its columns, both or neither."""
    (batch, channels, height, width), device = images.shape, images.device
    offsets = draws.integers(2 * step, 2, 1)
    ys, xs = torch.arange(height, device=device), torch.arange(width, device=device)
    rows, columns = (ys + offsets[:, 0]) // step, (xs + offsets[:, 1]) // step
    down, right = (step * (1 - 2 * (places % 2)) for places in (rows, columns))
    down *= (ys + down >= 0) & (ys + down < height)
    right *= (xs + right >= 0) & (xs + right < width)
    blocks = (height // (2 * step) + 2, width // (2 * step) + 2)
    moves = draws.integers(4, *blocks) * (draws.uniform(*blocks) < share)
    moves = moves.gather(1, rows[:, :, None].expand(-1, -1, blocks[1]) // 2)
    moves = moves.gather(2, (columns // 2)[:, None].expand(-1, height, -1))
    sources = (
        (ys[:, None] * width + xs).addcmul(moves >> 1, width * down[:, :, None]).addcmul_(moves & 1, right[:, None])
    )
    return images.flatten(2).gather(2, sources.view(batch, 1, -1).expand(-1, channels, -1)).view(images.shape)


def motion_blur(images: Tensor, draws: Draws, radius: float, sigma: float) -> Tensor:
    return streak(images, draws, radius * scale_of(images), sigma * scale_of(images), heading=0)


def zoom_blur(images: Tensor, draws: Draws, most: float) -> Tensor:
    """The image itself counts twice, since the zooms begin at 1."""
    zooms = [step / 100 for step in range(101, round(100 * most) + 1)]
    planes = images.flatten(0, 1)[None].contiguous(memory_format=torch.channels_last)  # resized side by side
    total = 2 * planes
    for zoom in zooms:
        total += zoomed(planes, zoom)
    return total.div_(len(zooms) + 2).contiguous().view(images.shape)


KINDS = {
    "defocus_blur": Kind(
        defocus_blur, {"radius": Levels((0.3, 0.4, 0.5, 1, 1.5), 0), "sigma": Levels((0.4, 0.5, 0.6, 0.2, 0.1), 0, 0.1)}
    ),
    "glass_blur": Kind(
        glass_blur, {"sigma": Levels((0.05, 0.25, 0.4, 0.25, 0.4), 0, 0.4), "passes": Levels((1, 1, 1, 2, 2), 0)}
    ),
    "motion_blur": Kind(motion_blur, {"radius": Levels((6, 6, 6, 8, 9), 0), "sigma": Levels((1, 1.5, 2, 2, 2.5), 0)}),
    "zoom_blur": Kind(zoom_blur, {"most": Levels((1.05, 1.1, 1.15, 1.2, 1.25), 1, 2)}),
    "gaussian_blur": Kind(gaussian_blur, {"sigma": Levels((0.4, 0.6, 0.7, 0.8, 1), 0)}),
}
