"""tr √M for small positive semi-definite matrices, with a gradient that is finite at repeated eigenvalues."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

_TINY = 1e-30
_INVARIANT_ROUNDS = 7  # each divides the error by at least 9
_NEWTON_SCHULZ_STEPS = 26  # each step multiplies the small eigenvalues by 2.25, so this covers a ratio of 10⁸


def trace_sqrt(matrices: Tensor) -> Tensor:
    """Σ_j √λ_j(M), as [..., r, r] -> [...]. Its gradient is M^(−1/2) / 2, whatever the eigenvectors do."""
    if torch.compiler.is_exporting():  # ONNX has no eigenvalues
        trace = trace_by_invariants(matrices) if matrices.shape[-1] <= 3 else roots_by_newton_schulz(matrices)[0]
        return trace.to(matrices.dtype)
    return _TraceSqrt.apply(matrices)


def trace_by_invariants(matrices: Tensor) -> Tensor:
    """tr √M up to rank 3, as the fixed point of t = √(I1 + 2 √(I2 + 2 t √I3)), where the I are M's invariants."""
    exact, rank = matrices.double(), matrices.shape[-1]
    eye = torch.eye(rank, dtype=exact.dtype, device=exact.device)
    square = exact @ exact
    first, squares, cubes = (
        (each * other).sum((-2, -1)) for each, other in ((exact, eye), (square, eye), (square, exact))
    )
    trace = first.clamp_min(0).sqrt()
    second = (first * first - squares) / 2
    if rank < 3:
        return (first + 2 * second.clamp_min(0).sqrt()).clamp_min(0).sqrt() if rank == 2 else trace
    root_of_third = ((second * first - squares * first + cubes) / 3).clamp_min(0).sqrt()
    for _ in range(_INVARIANT_ROUNDS):
        trace = (first + 2 * (second + 2 * trace * root_of_third).clamp_min(0).sqrt()).clamp_min(0).sqrt()
    return trace


def roots_by_eigh(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """tr √M and M^(−1/2). Directions in which M vanishes to rounding error get no gradient."""
    finite = matrices.isfinite().flatten(-2).all(-1)  # LAPACK raises on NaN; a NaN result is easier to handle
    values, vectors = torch.linalg.eigh(matrices.nan_to_num(0, 0, 0))
    roots = values.clamp_min(0).sqrt()
    resolved = values > values[..., -1:] * torch.finfo(matrices.dtype).eps / 8 + _TINY
    inverse = (vectors * torch.where(resolved, 1 / roots, 0).unsqueeze(-2)) @ vectors.mT
    return roots.sum(-1).where(finite, torch.nan), inverse


def roots_by_newton_schulz(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """tr √M and M^(−1/2) from matrix products alone, since `eigh` makes a GPU wait for its host.

    The root is checked on the device: where its square is not M, the trace is NaN.
    """
    eye = torch.eye(matrices.shape[-1], dtype=torch.float64, device=matrices.device)
    exact = matrices.double()
    scale = torch.linalg.matrix_norm(exact, keepdim=True).clamp_min(_TINY)
    unit = (exact + exact.mT) / (2 * scale) + eye * torch.finfo(matrices.dtype).eps  # rounding must not go negative
    root, inverse = unit, eye.expand_as(unit)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        step = 1.5 * eye - 0.5 * inverse @ root
        root, inverse = root @ step, step @ inverse
    converged = torch.linalg.matrix_norm(root @ root - unit) < 1e-6
    trace = (root * scale.sqrt()).diagonal(dim1=-2, dim2=-1).sum(-1)
    return trace.where(converged, torch.nan), inverse / scale.sqrt()


class _TraceSqrt(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrices: Tensor) -> Tensor:
        trace, inverse = (roots_by_newton_schulz if matrices.is_cuda else roots_by_eigh)(matrices)
        ctx.save_for_backward(inverse.to(matrices.dtype))
        return trace.to(matrices.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return ctx.saved_tensors[0] * (gradient / 2)[..., None, None]
