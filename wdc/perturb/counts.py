"""Clouds that have lost or gained points."""

from functools import lru_cache

import numpy as np
import scipy
import torch
from torch import Tensor

FEWEST_POINTS = 8


def with_count(clouds: Tensor, count: int) -> Tensor:
    """Bring clouds [..., N, 3] to `count` points, by the same choice of points that `predict` makes."""
    if clouds.shape[-2] == count:
        return clouds
    return clouds.index_select(-2, _choice(clouds.shape[-2], count, clouds.device))


@lru_cache(maxsize=64)
def _choice(total: int, count: int, device: torch.device) -> Tensor:
    return torch.from_numpy(np.resize(np.random.default_rng(0).permutation(total), count)).to(device)


def aligned(originals: Tensor, clouds: Tensor) -> Tensor:
    """Reorder each cloud to pair its points with those of its original, which has as many.

    A point takes the place of its nearest original, unless another is nearer. The rest fill the places that are left.
    """
    orders = np.full(clouds.shape[:2], -1)
    for order, original, cloud in zip(orders, originals.cpu().numpy(), clouds.cpu().numpy(), strict=True):
        distances, places = scipy.spatial.KDTree(original).query(cloud)
        closest_first = distances.argsort(kind="stable")
        taken, winners = np.unique(places[closest_first], return_index=True)
        order[taken] = closest_first[winners]
        order[order < 0] = np.delete(closest_first, winners)
    return points_at(clouds, torch.from_numpy(orders).to(clouds.device))


def points_at(clouds: Tensor, places: Tensor) -> Tensor:
    """The points of each cloud [B, N, 3] at its own `places` [B, count]."""
    places = places + clouds.shape[1] * torch.arange(len(clouds), device=clouds.device)[:, None]
    return clouds.flatten(0, 1).index_select(0, places.flatten()).view(*places.shape, 3)
