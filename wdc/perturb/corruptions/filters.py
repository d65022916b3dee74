"""Filters that the image corruptions share.

A linear filter along one axis is a matrix. SciPy or Pillow makes it once, by filtering the identity matrix, and the
device then applies it to whole batches, at the same cost for any kernel and any rule at the border.
"""

import math
from functools import lru_cache

import numpy as np
import scipy
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from wdc.perturb.draws import Draws

BASE = 32
"""The side of the images whose pixels the benchmark's lengths count."""
LUMA = (0.299, 0.587, 0.114)


def scale_of(images: Tensor) -> float:
    """The pixels of these images that one of the benchmark's spans."""
    return min(images.shape[-2:]) / BASE


def base_size(images: Tensor) -> tuple[int, int]:
    """The images' size in the benchmark's pixels. Random textures are drawn at this size, and then resized."""
    height, width = (round(side / scale_of(images)) for side in images.shape[-2:])
    return height, width


def resized_like(layer: Tensor, images: Tensor) -> Tensor:
    if layer.shape[-2:] == images.shape[-2:]:
        return layer
    return F.interpolate(layer, images.shape[-2:], mode="bilinear", antialias=scale_of(images) < 1)


def on_device(values: np.ndarray, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)


@lru_cache(maxsize=16)
def colour(rgb: tuple[int, int, int], channels: int, device: torch.device) -> Tensor:
    """An 8-bit colour as [C, 1, 1]. For images that are not RGB, it is its grey."""
    return on_device(np.reshape(rgb if channels == 3 else np.dot(rgb, LUMA), (-1, 1, 1)) / 255, device)


def gaussian(images: Tensor, sigma: float, mode: str = "nearest", truncate: float = 4.0) -> Tensor:
    vertical, horizontal = (_gaussian(side, sigma, mode, truncate, images.device) for side in images.shape[-2:])
    return vertical @ (images @ horizontal.T)


@lru_cache(maxsize=32)
def _gaussian(side: int, sigma: float, mode: str, truncate: float, device: torch.device) -> Tensor:
    return on_device(scipy.ndimage.gaussian_filter(np.eye(side), (sigma, 0), mode=mode, truncate=truncate), device)


def zoomed(images: Tensor, zoom: float) -> Tensor:
    """Enlarge the middle in whole pixels, and cut it to size, as the benchmark does."""
    middle = _middle(images, *(math.ceil(side / zoom) for side in images.shape[-2:]))
    size = [round(side * zoom) for side in middle.shape[-2:]]
    return _middle(F.interpolate(middle, size, mode="bilinear", align_corners=True), *images.shape[-2:])


def _middle(images: Tensor, height: int, width: int) -> Tensor:
    return images.narrow(2, (images.shape[2] - height) // 2, height).narrow(3, (images.shape[3] - width) // 2, width)


@lru_cache(maxsize=32)
def box_matrix(side: int, new_side: int, device: torch.device) -> Tensor:
    resized = Image.fromarray(np.eye(side, dtype=np.float32)).resize((side, new_side), Image.Resampling.BOX)
    return on_device(np.asarray(resized), device)


def streak(images: Tensor, draws: Draws, radius: float, sigma: float, heading: float) -> Tensor:
    """Average along a ray from each pixel, within 45° of `heading`, with the weights of half a Gaussian."""
    weights = np.exp(-0.5 * (np.arange(2 * math.ceil(radius) + 1) / sigma) ** 2)
    weights = weights[weights > 1e-4]  # too light to change any of 8 bits
    reach, (height, width) = len(weights) - 1, images.shape[-2:]
    fan = np.radians([heading - 45, heading, heading + 45])
    borders = [math.ceil(max(0, *(reach * side * part(fan)))) for part in (np.cos, np.sin) for side in (-1, 1)]
    angle = draws.uniform(low=fan[0], high=fan[2])
    steps = torch.arange(len(weights), device=images.device)[:, None]
    right, down = (steps * angle.cos()).round_().long() + borders[0], (steps * angle.sin()).round_().long() + borders[2]
    padded = F.pad(images, borders, mode="replicate").contiguous()
    stride, lines = padded.shape[-1], padded.flatten().unfold(0, width, 1)  # a row from any pixel is one quick copy
    starts = torch.arange(0, padded.numel(), stride, device=images.device).view(len(images), -1, padded.shape[2])
    starts, total = starts[..., :height].contiguous(), images.new_zeros(images.shape[:-1].numel(), width)
    for offsets, weight in zip(down * stride + right, weights / weights.sum(), strict=True):
        total.add_(lines.index_select(0, (starts + offsets[:, None, None]).flatten()), alpha=weight)
    return total.view(images.shape)
