"""The Bures-Wasserstein distance between label measures and class targets."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from wdc.transport.roots import trace_sqrt


def centre(points: Tensor) -> Tensor:
    """Each input's points [..., N, d] less their mean."""
    return points + points.sum(-2, keepdim=True) * (-1 / points.shape[-2])  # the form with the cheapest gradient


def label_covariance(points: Tensor, floor: float) -> Tensor:
    """S = (1/N) Σ_i y_i y_iᵀ + (floor/d)·I of the centred points, as [B, N, d] -> [B, d, d]."""
    dim = points.shape[-1]
    return _Covariance.apply(points) + torch.eye(dim, dtype=points.dtype, device=points.device) * (floor / dim)


def bures_squared(points: Tensor, factors: Tensor, floor: float) -> Tensor:
    """B²(S, Σ_c) = tr S + tr Σ_c − 2 Σ_j √λ_j(A_cᵀ S A_c), where Σ_c = A_c A_cᵀ.

    `points` [B, N, d] give S as in `label_covariance`, `factors` [C, d, r] are the A_c, and the result is [B, C].
    B is a lower bound on W2 (Gelbrich, 1990), and equals it between Gaussians.
    """
    batch, count, dim = points.shape
    if count > dim:
        return _between(label_covariance(points, floor), factors)
    # With few points it is cheaper to project them on each target than to form S.
    classes, _, rank = factors.shape
    scaled = centre(points) * count**-0.5
    projected = (factors.mT.flatten(0, 1) @ scaled.mT).view(batch, classes, rank, count)
    compressed = projected @ projected.mT + factors.mT @ factors * (floor / dim)
    return _distances(scaled.square().sum((1, 2)) + floor, factors, compressed)


def target_distances(factors: Tensor) -> Tensor:
    """W2² between every two targets, as [C, d, r] -> [C, C]."""
    return torch.cat([_between(some @ some.mT, factors) for some in factors.split(32)])


def certified_radius(distances: Tensor) -> Tensor:
    """Half the gap between the two nearest targets, as squared distances [B, C] -> [B].

    B is a metric below W2, so no change of the label measure that is smaller than this in W2 changes the prediction.
    """
    nearest, second = distances.topk(2, largest=False).values.sqrt().unbind(-1)
    return (second - nearest) / 2


def _between(covariances: Tensor, factors: Tensor) -> Tensor:
    projected = torch.einsum("bde,cer->cbrd", covariances, factors)
    compressed = torch.einsum("cbrd,cds->bcrs", projected, factors)
    return _distances(covariances.diagonal(dim1=-2, dim2=-1).sum(-1), factors, compressed)


def _distances(traces: Tensor, factors: Tensor, compressed: Tensor) -> Tensor:
    """B² [B, C] from tr S [B] and A_cᵀ S A_c [B, C, r, r]."""
    return (traces[:, None] + factors.square().sum((-2, -1))).sub(trace_sqrt(compressed), alpha=2).clamp_min(0)


class _Covariance(torch.autograd.Function):
    """By symmetry the gradient needs one product, where autograd would take two, and it is already centred."""

    @staticmethod
    def forward(ctx: Any, points: Tensor) -> Tensor:
        centred = centre(points)
        ctx.save_for_backward(centred)
        return (centred.mT @ centred).div_(points.shape[-2])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        (centred,) = ctx.saved_tensors
        return centred @ (gradient + gradient.mT).div_(centred.shape[-2])
