"""Bring perturbed images to the size that an encoder expects."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Resize(nn.Module):
    """Antialiased resizing to a square, as Pillow does it. It is two matrix products, which ONNX repeats exactly."""

    def __init__(self, height: int, width: int, side: int, mode: str = "bicubic") -> None:
        super().__init__()
        self.rows, self.columns = nn.Buffer(_weights(height, side, mode)), nn.Buffer(_weights(width, side, mode))

    def forward(self, images: Tensor) -> Tensor:
        return self.rows.T @ images @ self.columns


def resize(shape: tuple[int, ...], side: int | None, mode: str = "bicubic") -> nn.Module:
    """A module that gives images of this shape that side."""
    return nn.Identity() if not side or shape[1:] == (side, side) else Resize(shape[1], shape[2], side, mode)


def _weights(before: int, after: int, mode: str) -> Tensor:
    """The share of each old pixel in each new one, as [before, after]."""
    return F.interpolate(torch.eye(before)[None, None], (before, after), mode=mode, antialias=True)[0, 0]
