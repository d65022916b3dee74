"""Snow, frost, fog and spatter. Each is drawn as a layer for a 32-pixel image, and resized to the real one."""

import math
from functools import lru_cache

import numpy as np
import scipy
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw
from torch import Tensor

from wdc.perturb.corruptions.filters import (
    BASE,
    LUMA,
    base_size,
    colour,
    gaussian,
    on_device,
    resized_like,
    streak,
    zoomed,
)
from wdc.perturb.corruptions.kind import Kind
from wdc.perturb.draws import Draws
from wdc.perturb.severity import Levels

_ICE, _WATER, _MUD = (215, 238, 255), (175, 238, 238), (63, 42, 20)
_FROST_SIDE = 256
_DEEPEST = 4  # pixels that are further from a drop's edge count as this far


def snow(
    images: Tensor,
    draws: Draws,
    mean: float,
    deviation: float,
    zoom: float,
    threshold: float,
    radius: float,
    sigma: float,
    kept: float,
    amount: float,
) -> Tensor:
    flakes = F.threshold(zoomed(draws.normal(1, *base_size(images)).mul_(deviation).add_(mean), zoom), threshold, 0)
    flakes = streak(flakes.clamp_max_(1), draws, radius, sigma, heading=-90)
    weights = LUMA if images.shape[1] == 3 else [1 / images.shape[1]] * images.shape[1]
    bright = torch.full_like(images[:, :1], 0.5)
    for channel, weight in zip(images.split(1, 1), weights, strict=True):
        bright.add_(channel, alpha=1.5 * weight)
    whitened = images.maximum(bright).lerp_(images, kept)
    return whitened.add_(resized_like(flakes + flakes.flip(2, 3), images), alpha=amount)


def frost(images: Tensor, draws: Draws, kept: float, amount: float) -> Tensor:
    height, width = base_size(images)
    top, left = draws.integers(_FROST_SIDE, 2).unbind(1)
    layer = _frost(height, width, images.device).unfold(0, height, 1).unfold(1, width, 1)[top, left]
    tint = colour(_ICE, images.shape[1], images.device)
    return (images * kept).addcmul_(resized_like(layer[:, None], images), tint, value=amount)


@lru_cache(maxsize=4)
def _frost(height: int, width: int, device: torch.device) -> Tensor:
    """Feathery needles on a cloudy pane, repeated so that a window of this size fits at every offset."""
    state, fine = np.random.RandomState(0), 4
    pane = Image.new("L", (fine * _FROST_SIDE,) * 2)
    pen = ImageDraw.Draw(pane)
    for x, y, turn, length, shade in state.random_sample((700, 5)):
        root, stem = complex(x, y) * pane.width, fine * (6 + 20 * length) * np.exp(2j * np.pi * turn)
        barbs = [
            (root + along * stem, 0.4 * (1 - along) * stem * np.exp(side * 1j * np.pi / 3))
            for along in (0.15, 0.35, 0.55, 0.75)
            for side in (-1, 1)
        ]
        for start, span in [(root, stem), *barbs]:
            pen.line([(end.real, end.imag) for end in (start, start + span)], int(110 + 145 * shade), 3)
    needles = np.asarray(pane.reduce(fine)) / 255
    noise = state.standard_normal((2, _FROST_SIDE, _FROST_SIDE))
    cloud, grain = (
        scipy.ndimage.gaussian_filter(each, s, mode="wrap") for each, s in zip(noise, (14, 0.8), strict=True)
    )
    texture = 0.55 + 0.14 * cloud / cloud.std() + 0.04 * grain / grain.std() + 0.4 * needles
    return on_device(np.pad(texture.clip(0, 1), ((0, height), (0, width)), mode="wrap"), device)


def fog(images: Tensor, draws: Draws, amount: float, decay: float) -> Tensor:
    peak = images.amax((1, 2, 3), keepdim=True).clamp_min_(0)
    layer = resized_like(_plasma(draws, decay), images)
    return images.add(layer, alpha=amount).mul_(peak / (peak + amount))


def _plasma(draws: Draws, decay: float) -> Tensor:
    """A fractal in [0, 1], by the diamond-square algorithm on a torus. Its noise falls by decay² at each halving."""
    noise = draws.uniform(BASE, BASE, low=-1, high=1).permute(1, 2, 0).contiguous()  # the batch runs fastest
    heights, step, size = torch.zeros_like(noise), BASE, 1.0
    while half := step // 2:
        whole, between = slice(0, None, step), slice(half, None, step)
        corners = heights[whole, whole]
        across, down = corners + corners.roll(-1, 1), corners + corners.roll(-1, 0)
        middles = heights[between, between] = (across + across.roll(-1, 0)) / 4 + size * noise[between, between]
        heights[whole, between] = (across + middles + middles.roll(1, 0)) / 4 + size * noise[whole, between]
        heights[between, whole] = (down + middles + middles.roll(1, 1)) / 4 + size * noise[between, whole]
        step, size = half, size / decay**2
    heights = heights.permute(2, 0, 1).contiguous()[:, None]
    heights -= heights.amin((2, 3), keepdim=True)
    return heights.div_(heights.amax((2, 3), keepdim=True))


def spatter(
    images: Tensor,
    draws: Draws,
    mean: float,
    deviation: float,
    sigma: float,
    threshold: float,
    water: float,
    mud: float,
) -> Tensor:
    liquid = gaussian(draws.normal(1, *base_size(images)).mul_(deviation).add_(mean), sigma)
    wet = liquid.clone().gt_(threshold)
    channels, device = images.shape[1], images.device
    if water:
        drops = liquid.clamp_max_(1).mul_(wet)
        drops *= _relief(_edges(drops))
        drops /= drops.amax((2, 3), keepdim=True).clamp_min(1e-12)
        images = images.addcmul(resized_like(drops, images), colour(_WATER, channels, device), value=water)
    if mud:
        cover = F.threshold(gaussian(wet, 0.6), 0.8, 0).mul_(mud)
        images = images.lerp(colour(_MUD, channels, device), resized_like(cover, images))
    return images


def _edges(drops: Tensor) -> Tensor:
    """Canny's edges: where Sobel's gradient is steep, and steeper than on either side along its direction."""
    near = _neighbours(drops.mul(255).floor_(), "replicate")
    right = near[0][2] - near[0][0] + 2 * (near[1][2] - near[1][0]) + near[2][2] - near[2][0]
    down = near[2][0] - near[0][0] + 2 * (near[2][1] - near[0][1]) + near[2][2] - near[0][2]
    steepness = right.abs() + down.abs()
    near = _neighbours(steepness, "constant")
    slope = down / right

    def peak(y: int, x: int) -> Tensor:
        return (steepness > near[y][x]) & (steepness >= near[2 - y][2 - x])

    flat, upright = slope.abs() < math.tan(math.pi / 8), slope.abs() > math.tan(3 * math.pi / 8)
    slanted = ~(flat | upright) & ((slope > 0) & peak(0, 0) | (slope < 0) & peak(0, 2))
    return (steepness > 150) & (flat & peak(1, 0) | upright & peak(0, 1) | slanted)


def _relief(edges: Tensor) -> Tensor:
    """The distance from the edges, equalised and embossed, in [0, 1]."""
    depth = (~edges).float().mul_(_DEEPEST)
    for _ in range(_DEEPEST - 1):
        near = _neighbours(depth)
        beside = near[0][1].minimum(near[2][1]).minimum(near[1][0]).minimum(near[1][2])
        aslant = near[0][0].minimum(near[2][2]).minimum(near[2][0]).minimum(near[0][2])
        depth = depth.minimum(beside.add_(1)).minimum(aslant.add_(math.sqrt(2)))
    depth, ranks = _mean_of_nine(depth).add_(1e-3).floor_(), torch.zeros_like(depth)
    for level in range(1, _DEEPEST + 1):
        ranks.addcmul_(depth.clone().ge_(level), depth.clone().eq_(level).mean((2, 3), keepdim=True))
    near = _neighbours(ranks / ranks.amax((2, 3), keepdim=True).clamp_min(1e-12))
    embossed = near[1][1] + 2 * (near[2][2] - near[0][0]) + near[2][1] - near[0][1] + near[1][2] - near[1][0]
    return _mean_of_nine(embossed.clamp_(0, 1))


def _neighbours(layer: Tensor, border: str = "reflect") -> list[list[Tensor]]:
    """The layer shifted in nine ways, with itself in the middle."""
    padded, (height, width) = F.pad(layer, [1] * 4, mode=border), layer.shape[-2:]
    return [[padded[..., y : y + height, x : x + width] for x in range(3)] for y in range(3)]


def _mean_of_nine(layer: Tensor) -> Tensor:
    rows = F.pad(layer, [1] * 4, mode="reflect")
    rows = rows[..., :-2, :] + rows[..., 1:-1, :] + rows[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9


KINDS = {
    "snow": Kind(
        snow,
        {
            "mean": Levels((0.1, 0.1, 0.15, 0.25, 0.3)),
            "deviation": Levels((0.2, 0.2, 0.3, 0.3, 0.3)),
            "zoom": Levels((1, 1, 1.75, 2.25, 1.25)),
            "threshold": Levels((0.6, 0.5, 0.55, 0.6, 0.65)),
            "radius": Levels((8, 10, 10, 12, 14)),
            "sigma": Levels((3, 4, 4, 6, 12)),
            "kept": Levels((0.95, 0.9, 0.9, 0.85, 0.8), 1, 0),
            "amount": Levels((1, 1, 1, 1, 1), 0),
        },
    ),
    "frost": Kind(
        frost, {"kept": Levels((1, 1, 0.9, 0.85, 0.75), 1, 0), "amount": Levels((0.2, 0.3, 0.4, 0.4, 0.45), 0, 1)}
    ),
    "fog": Kind(fog, {"amount": Levels((0.2, 0.5, 0.75, 1, 1.5), 0), "decay": Levels((3, 3, 2.5, 2, 1.75))}),
    "spatter": Kind(
        spatter,
        {
            "mean": Levels((0.62, 0.65, 0.65, 0.65, 0.65), 0.62, 0.75),
            "deviation": Levels((0.1, 0.1, 0.3, 0.1, 0.1)),
            "sigma": Levels((0.7, 0.8, 1, 0.7, 0.5)),
            "threshold": Levels((0.7, 0.7, 0.69, 0.69, 0.68)),
            "water": Levels((0.5, 0.5, 0.5, 0, 0), 0),
            "mud": Levels((0, 0, 0, 1, 1), 0, 1),
        },
    ),
}
