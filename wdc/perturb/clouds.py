"""Perturbations of point-cloud batches [B, N, 3]."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from wdc.perturb.counts import FEWEST_POINTS, points_at
from wdc.perturb.draws import Draws
from wdc.perturb.severity import describe

_DEVIATION_PER_EPSILON = 0.25  # fits the L2 norms of the supplement's Table 2


@dataclass(frozen=True)
class CloudParameters:
    """A cloud perturbation. The defaults are the identity."""

    keep: float = 1.0
    angle: float = 0.0
    jitter: float = 0.0
    scale_min: float = 1.0
    scale_max: float = 1.0

    LIMITS = {"keep": (0, 1), "angle": (0, 180), "scale_min": (0, 1e6), "scale_max": (1e-6, 1e6)}

    @property
    def definition(self) -> str:
        return describe("cloud", vars(self))

    def apply(self, clouds: Tensor, draws: Draws, strengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The kept points, and the same points rotated and jittered. A cloud's strength does not change its count."""
        total = clouds.shape[1]
        count = max(round(total * self.keep), FEWEST_POINTS)
        if count < total:
            clouds = points_at(clouds, draws.permutations(total, 1, first=count)[:, 0])
        moved = clouds
        if self.angle:
            limit = math.radians(self.angle)
            axis, angle = F.normalize(draws.normal(3)), draws.uniform(low=-limit, high=limit)
            moved = rotate(moved, axis, angle if strengths is None else angle * strengths)
        if self.jitter:
            noise = draws.normal(*moved.shape[1:])
            noise = noise if strengths is None else noise.mul_(strengths[:, None, None])
            moved = moved.add(noise, alpha=_DEVIATION_PER_EPSILON * self.jitter)
        return clouds, moved

    def rescale(self, clouds: Tensor, draws: Draws) -> Tensor:
        """Multiply each cloud by one random factor. It comes last, and the norms are taken before it."""
        if self.scale_min == self.scale_max == 1:
            return clouds
        return clouds * draws.uniform(1, 1, low=self.scale_max, high=self.scale_min)  # from the top, so never 0


def rotate(clouds: Tensor, axis: Tensor, angle: Tensor) -> Tensor:
    """Rotate each cloud about its unit `axis` [B, 3] by its `angle` [B] in radians, by Rodrigues' formula."""
    eye = torch.eye(3, dtype=clouds.dtype, device=clouds.device)
    cross = torch.linalg.cross(axis[:, None], eye[None])
    angle = angle[:, None, None]
    return clouds @ (eye + angle.sin() * cross + (1 - angle.cos()) * cross @ cross)
