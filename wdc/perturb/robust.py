"""Strong, generic changes to training inputs, which prepare a model for corruptions that it never sees.

None is a benchmark's corruption. Images get the three kinds of random map of PRIME (Modas et al., 2022), and clouds
the local deformation and mixing of WOLFMix (Ren, Pan and Liu, 2022). The sizes were chosen on validation data.
"""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from wdc.perturb.clouds import rotate
from wdc.perturb.counts import points_at
from wdc.perturb.draws import Draws

_FILTER = 0.4  # the largest deviation of a filter's taps
_GAIN, _GAIN_KNOTS = 0.6, 5  # the largest deviation of the logarithm of a frequency's gain
_WARP, _WARP_KNOTS = 0.06, 4  # in half sides
_CURVES = ((0.1, 5), (0.1, 64))  # the largest deviation and the knots of a colour curve's smooth and rough parts
_LEVELS = 256

_ANCHORS, _REACH = 4, 0.5  # for clouds in the unit ball
_TURN, _SCALE, _SHEAR, _MOVE = 0.2, 0.25, 0.1, 0.1
_STRETCH = 0.4  # in logarithms: from 2/3 to 3/2, as is usual for ModelNet-C
_STRONGEST = 1.5
_MIXED, _LARGEST_PART = 0.5, 0.4


def remap(images: Tensor, draws: Draws) -> Tensor:
    """Warp, recolour, filter and equalise each image, each by a strength of its own between none and full."""
    changes = _warp, _recolour, _filter, _equalise
    for change, strength in zip(changes, draws.uniform(len(changes), 1, 1, 1).unbind(1), strict=True):
        images = change(images, draws, strength)
    return images


def _warp(images: Tensor, draws: Draws, strength: Tensor) -> Tensor:
    """Move the pixels along a smooth field that passes through a few random knots."""
    height, width = images.shape[-2:]
    field = _through(draws.normal(2, _WARP_KNOTS, _WARP_KNOTS).mul_(strength * _WARP), height, width)
    places = field.permute(0, 2, 3, 1) + _pixel_centres(height, width, images.device)
    return F.grid_sample(images, places, padding_mode="border", align_corners=False)


def _recolour(images: Tensor, draws: Draws, strength: Tensor) -> Tensor:
    """Pass each channel through a random curve about the identity."""
    channels = images.shape[1]
    smooth, rough = (size * draws.normal(channels, n) @ _between(n, _LEVELS, images.device) for size, n in _CURVES)
    levels = images.mul(_LEVELS).clamp_(0, _LEVELS - 1).long().flatten(2)
    return images + ((smooth + rough) * strength[..., 0]).gather(2, levels).view(images.shape)


def _filter(images: Tensor, draws: Draws, strength: Tensor) -> Tensor:
    """Add a random 3×3 filter of the image, whose taps sum to zero so that flat areas keep their values."""
    height, width = images.shape[-2:]
    taps = draws.normal(9, 1, 1).mul_(strength * _FILTER)
    taps -= taps.mean(1, keepdim=True)
    padded, filtered = F.pad(images, [1] * 4, mode="replicate"), images.clone()
    for place, tap in enumerate(taps.split(1, 1)):
        down, right = divmod(place, 3)
        filtered.addcmul_(padded[..., down : down + height, right : right + width], tap)
    return filtered.clamp_(0, 1)


def _equalise(images: Tensor, draws: Draws, strength: Tensor) -> Tensor:
    """Give each frequency a random gain, above or below 1, that varies smoothly over the spectrum. The mean stays."""
    height, width = images.shape[-2:]
    knots = draws.normal(1, _GAIN_KNOTS, _GAIN_KNOTS).mul_(strength * _GAIN)
    gains = torch.fft.ifftshift(_through(knots, height, width // 2 + 1), 2).exp_()
    gains[..., 0, 0].fill_(1)
    return torch.fft.irfft2(torch.fft.rfft2(images) * gains, (height, width)).clamp_(0, 1)


def _through(knots: Tensor, height: int, width: int) -> Tensor:
    """The surface [..., height, width] that passes through a square of evenly spaced knots."""
    count = knots.shape[-1]
    return _between(count, height, knots.device).T @ knots @ _between(count, width, knots.device)


@lru_cache(maxsize=16)
def _between(knots: int, length: int, device: torch.device) -> Tensor:
    """The matrix [knots, length] that draws straight lines between evenly spaced knots."""
    return F.interpolate(torch.eye(knots)[None], length, mode="linear", align_corners=True)[0].to(device)


@lru_cache(maxsize=4)
def _pixel_centres(height: int, width: int, device: torch.device) -> Tensor:
    return F.affine_grid(torch.eye(2, 3)[None], [1, 1, height, width], align_corners=False).to(device)


def mix(clouds: Tensor, others: Tensor, draws: Draws) -> Tensor:
    """In half of the clouds, put a part of another cloud in place of a part of as many points. The label stays."""
    most = int(_LARGEST_PART * clouds.shape[1])
    (centre, part), (other_centre, other_part) = _part(clouds, most, draws), _part(others, most, draws)
    size, chance = draws.uniform(2, 1).unbind(1)
    swapped = (torch.arange(most, device=clouds.device) < size * most) & (chance < _MIXED)
    foreign = points_at(others, other_part) - other_centre + centre
    points = torch.where(swapped[..., None], foreign, points_at(clouds, part))
    return clouds.scatter(1, part[..., None].expand_as(points), points)


def _part(clouds: Tensor, count: int, draws: Draws) -> tuple[Tensor, Tensor]:
    """A random point of each cloud, and the places of the points nearest to it, in order."""
    centre = points_at(clouds, draws.integers(clouds.shape[1], 1))
    return centre, _squared_distances(centre, clouds)[:, 0].topk(count, largest=False).indices


def bend(clouds: Tensor, draws: Draws) -> Tensor:
    """Blend affine maps, each of which acts about a random point of the cloud, and then stretch each axis.

    Each cloud goes its own share of that way, from none to one and a half, so that some stay nearly as they are.
    """
    anchors = points_at(clouds, draws.integers(clouds.shape[1], _ANCHORS))
    axes, scales, moves = draws.normal(3, _ANCHORS, 3).unbind(1)
    axes = axes.flatten(0, 1)
    scaled = torch.diag_embed(scales.mul(_SCALE).exp()) + _SHEAR * draws.normal(_ANCHORS, 3, 3)
    maps = rotate(scaled.flatten(0, 1), F.normalize(axes), _TURN * axes.norm(dim=1)).view_as(scaled)
    shifts = anchors + _MOVE * moves - (anchors[:, :, None] @ maps)[:, :, 0]
    weights = _squared_distances(anchors, clouds).mul_(-0.5 / _REACH**2).softmax(1)
    blended = (torch.cat([maps.flatten(2), shifts], 2).mT @ weights).unflatten(1, (4, 3))
    bent = blended[:, 3]
    for axis, coordinate in enumerate(clouds.mT.split(1, 1)):
        bent = bent.addcmul(blended[:, axis], coordinate)
    bent = bent.mul_(draws.uniform(3, 1, low=-_STRETCH, high=_STRETCH).exp_())
    return clouds.lerp(bent.mT.contiguous(), draws.uniform(1, 1, high=_STRONGEST))


def _squared_distances(few: Tensor, clouds: Tensor) -> Tensor:
    """From each of a few points to each point of its cloud, as [B, few, N]."""
    return (clouds.mT.contiguous()[:, None] - few[..., None]).square_().sum(2)
