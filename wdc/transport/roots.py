"""tr √M and its gradient M^(−1/2) / 2, for batches [..., r, r] of small positive semi-definite matrices.

No eigenvector is differentiated, so the gradient is finite at repeated eigenvalues.
"""

import math

import torch
from torch import Tensor

_TINY = 1e-30
_ROUNDS = {torch.float32: 5, torch.float64: 15}  # each divides the error by at least 9

Roots = tuple[Tensor, Tensor | None]


def roots(matrices: Tensor, inverse: bool = True) -> Roots:
    """tr √M and, if asked for, M^(−1/2). Either may come in float64."""
    if matrices.shape[-1] <= 3:
        return roots_by_invariants(matrices, inverse)
    if matrices.is_cuda or torch.compiler.is_exporting():  # `eigh` makes a GPU wait for its host, and ONNX lacks it
        return roots_by_newton_schulz(matrices)
    return roots_by_eigh(matrices, inverse)


def roots_by_invariants(matrices: Tensor, inverse: bool = True) -> Roots:
    """Up to rank 3, from M's invariants: the sums I1, I2 and I3 of its eigenvalues, their pairs and their product.

    The root's own invariants t, s and d solve t² = I1 + 2s, s² = I2 + 2td and d² = I3, and t is the trace.
    An eigenvalue that is lost in the rounding of M counts as that rounding error.
    """
    exact, rank, rounding = matrices.double(), matrices.shape[-1], torch.finfo(matrices.dtype).eps / 8
    first = _diagonal(exact).sum(-1).clamp_min(_TINY)
    if rank == 1:
        return first.sqrt(), first.rsqrt()[..., None, None] if inverse else None
    least = first * rounding
    if rank == 2:
        second = torch.addcmul(exact[..., 0, 0] * exact[..., 1, 1], exact[..., 0, 1], exact[..., 1, 0], value=-1)
        pairs = second.maximum(least * first).sqrt()
        trace = first.add(pairs, alpha=2).sqrt()
        return trace, _added(-exact, first + pairs) / (trace * pairs)[..., None, None] if inverse else None
    rows = torch.cat([exact, exact], -2)
    adjugate = torch.linalg.cross(rows[..., 1:4, :], rows[..., 2:5, :])
    second = _diagonal(adjugate).sum(-1).maximum(least * first)
    product = (adjugate[..., 0, :] * exact[..., 0, :]).sum(-1).maximum(least * second).sqrt()
    trace = (3 * first).sqrt()  # exact for equal eigenvalues, where the rounds gain least
    for _ in range(_ROUNDS[matrices.dtype]):
        pairs = torch.addcmul(second, trace, product, value=2).sqrt()
        trace = first.add(pairs, alpha=2).sqrt()
    if not inverse:
        return trace, None
    # Differentiating the three equations gives M^(−1/2) = ((I1 + s)·I − M + (t/d)·adj M) / (ts − d).
    negated = _added(torch.addcmul(exact, adjugate, (trace / product)[..., None, None], value=-1), first + pairs, -1)
    return trace, negated / torch.addcmul(product, trace, pairs, value=-1)[..., None, None]


def roots_by_eigh(matrices: Tensor, inverse: bool = True) -> Roots:
    """From the eigenvalues. Directions in which M vanishes to rounding error get no gradient."""
    finite = matrices.sum((-2, -1)).isfinite()  # LAPACK raises on NaN; a NaN result is easier to handle
    matrices = matrices.nan_to_num(0, 0, 0)
    values, vectors = torch.linalg.eigh(matrices) if inverse else (torch.linalg.eigvalsh(matrices), None)
    sizes = values.clamp_min(0).sqrt()
    trace = sizes.sum(-1).where(finite, torch.nan)
    if vectors is None:
        return trace, None
    resolved = values > values[..., -1:] * torch.finfo(matrices.dtype).eps / 8 + _TINY
    return trace, (vectors * torch.where(resolved, 1 / sizes, 0).unsqueeze(-2)) @ vectors.mT


def roots_by_newton_schulz(matrices: Tensor) -> Roots:
    """From matrix products alone. The root is checked on the device: where its square is not M, the trace is NaN."""
    exact, ridge = matrices.double().flatten(0, -3), max(torch.finfo(matrices.dtype).eps, 1e-13)
    eye = torch.eye(exact.shape[-1], dtype=exact.dtype, device=exact.device)
    scale = torch.linalg.matrix_norm(exact, keepdim=True).clamp_min(_TINY)
    unit = ((exact + exact.mT) / (2 * scale)).add(eye, alpha=ridge)  # rounding must not leave a negative eigenvalue
    root, inverse = unit, eye.expand_as(unit)
    for stretch in _stretches(math.sqrt(ridge) / 4):
        step = torch.baddbmm(eye, inverse, root, beta=1.5 * stretch, alpha=-0.5 * stretch**3)
        root, inverse = root @ step, step @ inverse
    converged = torch.linalg.matrix_norm(root @ root - unit) < 1e-6
    size = scale.sqrt()
    trace = _diagonal(root * size).sum(-1).where(converged, torch.nan)
    return trace.view(matrices.shape[:-2]), (inverse / size).view(matrices.shape)


def _stretches(least: float) -> list[float]:
    """For each step x → ax(3 − a²x²)/2, the a that brings [least, 1] nearest to 1 (Chen and Chow, 2014)."""
    stretches = []
    while least < 1 - 1e-9:
        stretch = math.sqrt(3 / (1 + least + least**2))
        least = stretch * least * (3 - (stretch * least) ** 2) / 2
        stretches.append(stretch)
    return stretches


def _diagonal(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=-2, dim2=-1)


def _added(matrices: Tensor, values: Tensor, sign: int = 1) -> Tensor:
    """The matrices, changed in place by a value on each one's diagonal."""
    _diagonal(matrices).add_(values[..., None], alpha=sign)
    return matrices
