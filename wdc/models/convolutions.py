"""The convolutional trunk, and the layout in memory that makes it fast on a CPU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_FEWEST_TO_HALVE = 16


def strided_conv(inputs: int, outputs: int, stride: int) -> nn.Conv2d:
    """A 3×3 convolution, or a larger one if its stride would otherwise skip pixels."""
    reach = max(1, (stride + 1) // 2)
    return nn.Conv2d(inputs, outputs, 2 * reach + 1, stride, reach, bias=False)


class WrapRows(torch.autograd.Function):
    """Pad a row at each end, cyclically. Autograd's own backward pass would fill and add three whole maps."""

    @staticmethod
    def forward(ctx: Any, features: Tensor) -> Tensor:
        return torch.cat([features[:, :, -1:], features, features[:, :, :1]], 2)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        inner = gradient[:, :, 1:-1].clone()
        inner[:, :, 0].add_(gradient[:, :, -1])
        inner[:, :, -1].add_(gradient[:, :, 0])
        return inner


class ConvBlock(nn.Module):
    """3×3 convolution, BatchNorm and ReLU, with a shortcut where the shape allows.

    `cyclic` wraps the rows around, and `smooth` puts SiLU in place of ReLU.
    """

    def __init__(self, inputs: int, outputs: int, stride: int = 1, cyclic: bool = False, smooth: bool = False) -> None:
        super().__init__()
        self.activation = F.silu if smooth else torch.relu_
        self.conv = strided_conv(inputs, outputs, stride)
        self.cyclic = cyclic
        if cyclic:
            self.conv.padding = (0, 1)
        self.norm = nn.BatchNorm2d(outputs)
        self.shortcut = inputs == outputs and stride == 1

    def forward(self, features: Tensor) -> Tensor:
        """The features are [B, C, H, W], or [2, C, H, W, B / 2]."""
        padded, conv = WrapRows.apply(features) if self.cyclic else features, self.conv
        if features.ndim == 4:
            change = self.activation(self.norm(conv(padded)))
        else:
            rows, columns = map(int, conv.padding)
            kernel = conv.weight.movedim(1, -1).unsqueeze(3).movedim(-1, 1)  # its channels stay last in memory
            summed = F.conv3d(padded, kernel, None, (*conv.stride, 1), (rows, columns, 0))
            change = self.activation(self.norm(summed.flatten(3))).view(summed.shape)
        return features + change if self.shortcut else change


class AsPoints(nn.Module):
    """A feature map's positions as points: [B, C, H, W] -> [B, H·W, C]."""

    def forward(self, features: Tensor) -> Tensor:
        return features.permute(0, 2, 3, 1).flatten(1, 2)


class ConvTrunk(nn.Sequential):
    """A stem, some `ConvBlock`s and `AsPoints`.

    A CPU's convolution fills its registers along a map's last axis, and these maps are only a few positions wide. So
    on a CPU each half of a batch lies along a further axis, where the kernel is 1 long. Only the rounding changes.
    There are two halves because PyTorch gives a single volume to a far slower routine.
    """

    def forward(self, inputs: Tensor) -> Tensor:
        stem, *blocks, as_points = self
        features = stem(inputs)
        if halved := _pays_to_halve(features):
            features = features.unflatten(0, (2, -1)).movedim(1, -1)
        features = features.contiguous(memory_format=torch.channels_last_3d if halved else torch.channels_last)
        for block in blocks:
            features = block(features)
        if not halved:
            return as_points(features)
        # By way of this flat form, the gradient comes back in the features' own layout.
        points = as_points(features.flatten(3))
        return points.unflatten(1, (-1, features.shape[-1])).transpose(1, 2).flatten(0, 1)


def _pays_to_halve(features: Tensor) -> bool:
    eager = features.is_cpu and not torch.compiler.is_compiling()
    return eager and len(features) >= _FEWEST_TO_HALVE and len(features) % 2 == 0
