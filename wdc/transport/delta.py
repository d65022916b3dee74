"""The invariance value δ(ν) = sup_g (E_ν[L g])² / E_ν[|∇g|²] over quadratic critics."""

import torch
from torch import Tensor

from wdc.transport.bures import label_covariance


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
