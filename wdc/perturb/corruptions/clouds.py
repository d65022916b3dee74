"""Corruptions of clouds [B, N, 3] in the unit sphere. Numbers of points are shares, so they suit any N."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from wdc.perturb.clouds import rotate
from wdc.perturb.corruptions.kind import Kind
from wdc.perturb.counts import FEWEST_POINTS, points_at
from wdc.perturb.draws import Draws
from wdc.perturb.severity import Levels

_MOST_CLUSTERS = 7
_FADE_SLOPE = 3.0


def stretch(clouds: Tensor, draws: Draws, most: float) -> Tensor:
    stretched = clouds * draws.uniform(1, 3, low=1 / most, high=most)
    stretched -= stretched.mean(1, keepdim=True)
    return stretched / stretched.norm(dim=2, keepdim=True).amax(1, keepdim=True).clamp_min(1e-12)


def jitter(clouds: Tensor, draws: Draws, deviation: float) -> Tensor:
    return clouds.add(draws.normal(*clouds.shape[1:]), alpha=deviation)


def tilt(clouds: Tensor, draws: Draws, degrees: float) -> Tensor:
    """Turn about z, then y, then x."""
    angles = draws.uniform(3, low=-math.radians(degrees), high=math.radians(degrees))
    axes = torch.eye(3, device=clouds.device).expand(len(clouds), 3, 3)
    turn = axes
    for axis in (2, 1, 0):
        turn = rotate(turn, axes[:, axis], angles[:, axis])
    return clouds @ turn


def drop_global(clouds: Tensor, draws: Draws, share: float) -> Tensor:
    return _some(clouds, draws, _left(clouds, share))


def drop_local(clouds: Tensor, draws: Draws, share: float) -> Tensor:
    """Cluster by cluster, remove the nearest neighbours of a random point that is still there."""
    total, left = clouds.shape[1], _left(clouds, share)
    clouds = _some(clouds, draws, total)
    if left == total:
        return clouds
    members = _clusters(draws, total - left)
    ranks = torch.arange(total - left, device=clouds.device)
    coordinates = clouds.mT.contiguous()
    gone = clouds.new_zeros(clouds.shape[:2])  # infinite for a point that has gone
    for cluster in range(_MOST_CLUSTERS):
        centre = points_at(clouds, gone.argmin(1, keepdim=True))
        distances = (coordinates - centre.mT).square_().sum(1).add_(gone)
        nearest = distances.topk(total - left, largest=False).indices
        going = ranks < (members == cluster).sum(1, keepdim=True)
        gone.scatter_add_(1, nearest, torch.where(going, math.inf, 0.0))
    return points_at(clouds, gone.argsort(dim=1, stable=True)[:, :left])


def add_global(clouds: Tensor, draws: Draws, share: float) -> Tensor:
    count = _new(clouds, share)
    added = F.normalize(draws.normal(count, 3), dim=2) * draws.uniform(count, 1) ** (1 / 3)
    return torch.cat([clouds, added], 1)


def add_local(clouds: Tensor, draws: Draws, share: float) -> Tensor:
    count = _new(clouds, share)
    members = _clusters(draws, count)
    centres = points_at(clouds, draws.integers(clouds.shape[1], _MOST_CLUSTERS).gather(1, members))
    deviations = draws.uniform(_MOST_CLUSTERS, low=0.075, high=0.125).gather(1, members)
    added = centres.addcmul_(draws.normal(count, 3), deviations[..., None])
    return torch.cat([clouds, added / added.square().sum(2, keepdim=True).clamp_min(1)], 1)


def fade(clouds: Tensor, draws: Draws, share: float) -> Tensor:
    """Sample without replacement, with weights that fall exponentially along a random direction."""
    along = (clouds * _direction(draws)).sum(2)
    waits = draws.uniform(clouds.shape[1]).neg_().log1p_().neg_() * (_FADE_SLOPE * along).exp()
    return points_at(clouds, waits.argsort(dim=1, stable=True)[:, : _left(clouds, share)])


def ghost(clouds: Tensor, draws: Draws, share: float, distance: float) -> Tensor:
    return torch.cat([clouds, _some(clouds, draws, _new(clouds, share)) + distance * _direction(draws)], 1)


def range_noise(clouds: Tensor, draws: Draws, deviation: float) -> Tensor:
    return clouds.addcmul(draws.normal(clouds.shape[1], 1), _direction(draws), value=deviation)


def taper(clouds: Tensor, draws: Draws, slope: float) -> Tensor:
    """Widen towards one end of a random axis, and narrow towards the other."""
    axis = _direction(draws)
    along = (clouds * axis).sum(2, keepdim=True)
    return clouds + slope * along * (clouds - along * axis)


def _direction(draws: Draws) -> Tensor:
    return F.normalize(draws.normal(1, 3), dim=2)


def _some(clouds: Tensor, draws: Draws, count: int) -> Tensor:
    return points_at(clouds, draws.permutations(clouds.shape[1], 1, first=count)[:, 0])


def _clusters(draws: Draws, count: int) -> Tensor:
    """The cluster of each of `count` points, among 1 to 7."""
    clusters = 1 + draws.integers(_MOST_CLUSTERS, 1)
    return (draws.uniform(count) * clusters).long().minimum(clusters - 1)


def _left(clouds: Tensor, share: float) -> int:
    total = clouds.shape[1]
    return min(total, max(round(total * (1 - share)), FEWEST_POINTS))


def _new(clouds: Tensor, share: float) -> int:
    return max(1, round(clouds.shape[1] * share))


def _per_level(step: float, limit: float = math.inf) -> Levels:
    return Levels([step * level for level in range(1, 6)], 0, limit)


KINDS = {
    "stretch": Kind(stretch, {"most": Levels((1.6, 1.7, 1.8, 1.9, 2.0), 1)}),
    "jitter": Kind(jitter, {"deviation": _per_level(0.01)}),
    "tilt": Kind(tilt, {"degrees": _per_level(6, 180)}),
    "drop_global": Kind(drop_global, {"share": Levels((0.25, 0.375, 0.5, 0.625, 0.75), 0, 1)}, resizes=True),
    "drop_local": Kind(drop_local, {"share": _per_level(100 / 1024, 1)}, resizes=True),
    "add_global": Kind(add_global, {"share": _per_level(10 / 1024)}, resizes=True),
    "add_local": Kind(add_local, {"share": _per_level(100 / 1024)}, resizes=True),
    "fade": Kind(fade, {"share": _per_level(0.12, 1)}, resizes=True),
    "ghost": Kind(ghost, {"share": _per_level(0.1, 1), "distance": _per_level(0.06, 1)}, resizes=True),
    "range_noise": Kind(range_noise, {"deviation": _per_level(0.025)}),
    "taper": Kind(taper, {"slope": _per_level(0.15, 1)}),
}
