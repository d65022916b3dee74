"""The invariance value δ(ν) = sup_g (E_ν[L g])² / E_ν[|∇g|²] over quadratic critics."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from wdc.transport.bures import label_covariance
from wdc.transport.solve import solve_shifted


def quadratic_delta(points: Tensor, factors: Tensor, floor: float) -> Tensor:
    """δ_quad = Σ_ij 2 D_ij² / (s_i + s_j), where S = V diag(s) Vᵀ and D = Vᵀ(Σ − S)V. Always B² ≤ δ_quad ≤ δ.

    `points` [B, N, d] give S as in `label_covariance`, `factors` [B, d, r] give each input's Σ, and the result is [B].
    """
    covariance = label_covariance(points.double(), floor)
    gap = factors.double() @ factors.double().mT - covariance
    with torch.no_grad():
        values, vectors = torch.linalg.eigh(covariance)
        rotated = vectors.mT @ gap @ vectors
        best = rotated / (values.unsqueeze(-1) + values.unsqueeze(-2)).clamp_min(1e-12)
    if not gap.requires_grad:
        return 2 * (rotated * best).sum((-2, -1)).to(points.dtype)
    # δ_quad is the maximum over H of 4 tr H(Σ − S − SH), so holding the best H fixed gives the exact gradient,
    # and the eigenvectors, whose own gradients fail at repeated eigenvalues, need none.
    hessian = vectors @ best @ vectors.mT
    return 4 * (hessian * (gap - covariance @ hessian)).sum((-2, -1)).to(points.dtype)


def delta_ceiling(points: Tensor, factors: Tensor, floor: float) -> Tensor:
    """tr (Σ − S) S⁻¹ (Σ − S), which is at least δ_quad and needs no eigenvalues. The two agree if S and Σ commute.

    The arguments are those of `quadratic_delta`, but the points must be centred already.
    """
    return _Ceiling.apply(points, factors, floor)


class _Ceiling(torch.autograd.Function):
    """tr S − 2 tr Σ + tr(AᵀA · AᵀX), with X = S⁻¹A. Fewer points than dimensions give X by Woodbury's identity."""

    @staticmethod
    def forward(ctx: Any, points: Tensor, factors: Tensor, floor: float) -> Tensor:
        count, dim = points.shape[1:]
        blur = floor / dim
        if count < dim:
            inner = solve_shifted(points @ points.mT, count * blur, points @ factors)
            solved = torch.baddbmm(factors, points.mT, inner, beta=1 / blur, alpha=-1 / blur)
        else:
            solved = solve_shifted(points.mT @ points, count * blur, factors).mul_(count)
        pulled = solved @ (factors.mT @ factors)
        ctx.save_for_backward(points, factors, solved, pulled)
        of_targets = torch.linalg.vecdot(pulled.sub(factors, alpha=2).flatten(1), factors.flatten(1))
        size = torch.linalg.vector_norm(points, dim=(1, 2))
        return of_targets.addcmul_(size, size, value=1 / count).add_(floor)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        points, factors, solved, pulled = ctx.saved_tensors
        gradient, weight = gradient[:, None, None], 2 / points.shape[1]
        of_points = torch.baddbmm(points, points @ solved, pulled.mT, beta=weight, alpha=-weight).mul_(gradient)
        if not ctx.needs_input_grad[1]:
            return of_points, None, None
        return of_points, 2 * gradient * (pulled + factors @ (factors.mT @ solved) - 2 * factors), None
