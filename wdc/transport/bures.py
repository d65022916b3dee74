"""The Bures-Wasserstein distance between label measures and class targets."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from wdc.transport.roots import roots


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
    count, dim = points.shape[1:]
    if count > dim:
        return _between(label_covariance(points, floor), factors)
    variances, projected = _Projections.apply(points, factors)
    own = factors.mT @ factors
    return _distances(variances + floor, _trace(own), projected.add(own, alpha=floor / dim))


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
    return _distances(_trace(covariances), factors.square().sum((-2, -1)), compressed)


def _trace(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=-2, dim2=-1).sum(-1)


def _distances(traces: Tensor, target_traces: Tensor, compressed: Tensor) -> Tensor:
    """B² [B, C] from tr S [B], tr Σ_c [C] and A_cᵀ S A_c [B, C, r, r]."""
    return _Distances.apply(traces[:, None] + target_traces, compressed, compressed.requires_grad)


class _Distances(torch.autograd.Function):
    """`sizes` − 2 tr √M, whose gradient for M is −M^(−1/2)."""

    @staticmethod
    def forward(ctx: Any, sizes: Tensor, matrices: Tensor, differentiated: bool) -> Tensor:
        trace, inverse = roots(matrices, inverse=differentiated)
        ctx.save_for_backward(None if inverse is None else inverse.to(matrices.dtype))
        return sizes.sub(trace.to(sizes.dtype), alpha=2).clamp_min(0)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient, ctx.saved_tensors[0] * -gradient[..., None, None], None


class _Projections(torch.autograd.Function):
    """tr K [B] and A_cᵀ K A_c [B, C, r, r] for the points' covariance K. Few points are cheaper to project than K.

    The gradient that comes back is symmetric, so it needs one product where autograd would take two.
    """

    @staticmethod
    def forward(ctx: Any, points: Tensor, factors: Tensor) -> tuple[Tensor, Tensor]:
        (batch, count, _), (classes, _, rank) = points.shape, factors.shape
        scaled, columns = (points - points.mean(1, keepdim=True)) * count**-0.5, factors.mT.flatten(0, 1)
        projected = (columns @ scaled.mT).view(batch, classes, rank, count)
        ctx.save_for_backward(scaled, columns, projected)
        return scaled.square().sum((1, 2)), projected @ projected.mT

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, of_traces: Tensor, of_products: Tensor) -> tuple[Tensor, Tensor | None]:
        scaled, columns, projected = ctx.saved_tensors
        half, weight = (of_products @ projected).flatten(1, 2), 2 * scaled.shape[1] ** -0.5
        stretched, every = scaled * of_traces[:, None, None], columns.expand(len(half), -1, -1)
        of_points = stretched.baddbmm_(half.mT, every, beta=weight, alpha=weight)
        if not ctx.needs_input_grad[1]:
            return of_points, None
        return of_points, 2 * torch.einsum("bkn,bnd->kd", half, scaled).unflatten(0, projected.shape[1:3]).mT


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
