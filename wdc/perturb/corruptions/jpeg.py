"""What JPEG loses, without the file: colour at half the resolution, and rounded cosine coefficients."""

import io
from functools import lru_cache

import numpy as np
import scipy
import torch
import torch.nn.functional as F
from PIL import Image, JpegImagePlugin
from torch import Tensor

from wdc.perturb.corruptions.filters import LUMA, on_device
from wdc.perturb.draws import Draws

_BLOCK = 8


def jpeg_compression(images: Tensor, draws: Draws, quality: float) -> Tensor:
    """RGB images go through YCbCr with 4:2:0 subsampling. Any other channel is compressed as a grey image."""
    luma_steps, chroma_steps = _steps(round(quality), images.device)
    values = images.clamp(0, 1).mul_(255)
    if images.shape[1] != 3:
        return _compress(values.round_().sub_(128), luma_steps).add_(128).div_(255)
    height, width = images.shape[-2:]
    forward, backward, offset = _colour_space(images.device)
    planes = (forward @ values.flatten(2)).view(images.shape).add_(offset).round_()
    chroma = _padded(planes[:, 1:], 2)
    chroma = chroma[..., ::2, :] + chroma[..., 1::2, :]
    chroma = _compress((chroma[..., ::2] + chroma[..., 1::2]).div_(4).round_(), chroma_steps)
    planes[:, :1] = _compress(planes[:, :1], luma_steps)
    planes[:, 1:] = F.interpolate(chroma, scale_factor=2, mode="bilinear")[..., :height, :width].round_()
    return (backward @ planes.sub_(offset).flatten(2)).view(images.shape)


def _compress(planes: Tensor, steps: Tensor) -> Tensor:
    """Round the coefficients of each block of values in [-128, 127] to multiples of their steps."""
    padded, cosines = _padded(planes, _BLOCK), _cosines(planes.device)
    blocks = padded.unflatten(3, (-1, _BLOCK)).unflatten(2, (-1, _BLOCK)).transpose(3, 4)
    # The codec rounds halves away from zero, and flat blocks often give exact halves.
    rounded = (blocks.reshape(-1, _BLOCK**2) @ (cosines.T * (1.00001 / steps))).round_()
    restored = (rounded @ (cosines * steps[:, None])).round_().clamp_(-128, 127)
    return restored.view(blocks.shape).transpose(3, 4).reshape(padded.shape)[..., : planes.shape[2], : planes.shape[3]]


def _padded(planes: Tensor, multiple: int) -> Tensor:
    below, beside = (-side % multiple for side in planes.shape[-2:])
    return F.pad(planes, [0, beside, 0, below], mode="replicate") if below or beside else planes


@lru_cache(maxsize=16)
def _steps(quality: int, device: torch.device) -> Tensor:
    """The quantisation tables of luma and chroma, from a file that Pillow writes."""
    Image.new("RGB", (_BLOCK, _BLOCK)).save(file := io.BytesIO(), "jpeg", quality=quality)
    file.seek(0)
    return on_device(np.array(list(JpegImagePlugin.JpegImageFile(file).quantization.values())), device)


@lru_cache(maxsize=4)
def _cosines(device: torch.device) -> Tensor:
    along_one_axis = scipy.fft.dct(np.eye(_BLOCK), axis=0, norm="ortho")
    return on_device(np.kron(along_one_axis, along_one_axis), device)


@lru_cache(maxsize=4)
def _colour_space(device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The matrices from RGB in [0, 255] to YCbCr and back to RGB in [0, 1], and the offset that centres Y."""
    luma, (red, _, blue) = np.array(LUMA), np.eye(3)
    forward = np.stack([luma, (blue - luma) / (2 - 2 * luma[2]), (red - luma) / (2 - 2 * luma[0])])
    offset = np.reshape([-128, 0, 0], (3, 1, 1))
    return on_device(forward, device), on_device(np.linalg.inv(forward) / 255, device), on_device(offset, device)
