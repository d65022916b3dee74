"""Stems: layouts of an input, without weights, in which its perturbation does the least harm.

Each maps a batch to a feature map [B, channels, height, width] for the convolutional trunk.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Standardise(nn.Module):
    """Centre images on mid-grey. Centre clouds and give them unit root-mean-square radius, so that scale is no cue."""

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.ndim == 4:
            return (inputs - 0.5) * 4
        centred = inputs - inputs.mean(1, keepdim=True)
        return centred * centred.square().mean((1, 2), keepdim=True).mul(3).clamp_min(1e-30).rsqrt()


class Polar(nn.Module):
    """Resample to [angles, radii], where a rotation is a cyclic shift that convolutions commute with."""

    def __init__(self, height: int, width: int, angles: int, radii: int) -> None:
        super().__init__()
        angle = torch.arange(angles)[:, None] * (2 * math.pi / angles)
        radius = torch.linspace(0.1, 1.0, radii) * math.sqrt(height * width)
        grid = torch.stack([radius * angle.cos() / width, radius * angle.sin() / height], -1)
        self.grid = nn.Buffer(grid, persistent=False)
        self.shrink = min(height, width) // angles

    def forward(self, images: Tensor) -> Tensor:
        if self.shrink > 1:  # or most pixels of a large image would fall between the samples
            images = F.adaptive_avg_pool2d(images, (images.shape[2] // self.shrink, images.shape[3] // self.shrink))
        grid = self.grid.expand(images.shape[0], -1, -1, -1)
        return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


class Cells(nn.Module):
    """Describe each cell by statistics that ignore the order of its pixels: its colours, sorted by brightness."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def forward(self, images: Tensor) -> Tensor:
        side, (batch, _, height, width) = self.side, images.shape
        if height % side or width % side:
            images = F.pad(images, [0, -width % side, 0, -height % side])
        cells = images.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 1, 4, 5).flatten(-2)
        order = cells.sum(3, keepdim=True).argsort(-1)
        ranked = cells.gather(-1, order.expand_as(cells))
        mean = ranked.mean(-1, keepdim=True)
        ranked = F.adaptive_avg_pool1d((ranked - mean).flatten(0, 2), min(8, side * side))
        features = torch.cat([mean.flatten(0, 2), 2 * ranked], -1)
        return features.view(batch, *cells.shape[1:3], -1).permute(0, 3, 1, 2)


class Bands(nn.Module):
    """Split an image into bands of colour and frequency at half its size, and bring each band to the same strength.

    Blur, haze and a change of contrast mostly rescale the bands, so they change little here. The finest frequencies,
    where noise has most of its power, are left out. With a `stride`, the image is first shrunk by that factor.
    """

    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        window = torch.sin(math.pi * (torch.arange(4) + 0.5) / 4).sqrt()
        waves = _cosines(4) * window
        waves[1:] -= waves[1:].sum(1, keepdim=True) / window.sum() * window  # so that they ignore a constant
        waves = F.normalize(waves)
        filters = []
        for index, colour in enumerate(F.normalize(_cosines(channels))):
            # Brightness comes first, and gets more detail than colour. The gains roughly even out a photograph's bands.
            finest, gain = (1, 0.75) if index else (3, 0.25)
            for down in range(finest + 1):
                for across in range(finest + 1 - down):
                    wave = waves[down].outer(waves[across]) * (1 + 1.5 * (down + across))
                    filters.append(gain * colour[:, None, None] * wave)
        self.filters = nn.Buffer(torch.stack(filters), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        if self.stride > 1:
            images = F.avg_pool2d(images, self.stride, ceil_mode=True)
        mean = images.mean((2, 3), keepdim=True)
        centred = images - mean
        evened = torch.addcmul(mean / 2, centred, (centred.square().mean((1, 2, 3), keepdim=True) + 0.12**2).rsqrt())
        padded = F.pad(evened, [1, 1 + images.shape[3] % 2, 1, 1 + images.shape[2] % 2], mode="replicate")
        bands = F.conv2d(padded, self.filters, stride=2)
        return bands * (bands.square().mean((2, 3), keepdim=True) + 0.1).rsqrt()


def _cosines(size: int) -> Tensor:
    """The rows of the discrete cosine transform, from the constant one up."""
    steps = torch.arange(size)
    return torch.cos(math.pi * steps[:, None] * (steps + 0.5) / size)


class Voxels(nn.Module):
    """Count a cloud's points in a grid whose first axis becomes the channels. Neighbours then average jitter away.

    Two more channels give each position's place along the other axes, which convolutions would not otherwise know.
    """

    def __init__(self, side: int = 16, reach: float = 1.7) -> None:
        super().__init__()
        self.side, self.reach = side, reach
        line = torch.linspace(-1, 1, side)
        self.places = nn.Buffer(torch.stack(torch.meshgrid(line, line, indexing="ij"), -1), persistent=False)

    def forward(self, clouds: Tensor) -> Tensor:
        side, (batch, count, _) = self.side, clouds.shape
        x, y, z = ((clouds / self.reach + 1) * (side / 2)).long().clamp(0, side - 1).unbind(-1)
        density = clouds.new_zeros(batch, side**3)
        density.scatter_add_(1, (y * side + z) * side + x, clouds.new_full((batch, count), 512 / count))
        places = self.places.expand(batch, -1, -1, -1)
        return torch.cat([density.view(batch, side, side, side), places], -1).permute(0, 3, 1, 2)
