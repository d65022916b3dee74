"""Solve (K + shift·I) X = B for batches of small positive semi-definite matrices K."""

import torch
from torch import Tensor

_LEAST = 1e-3  # the smallest eigenvalue, as a share of the matrix's norm, that the iteration inverts in full


def solve_shifted(matrices: Tensor, shift: float, sides: Tensor) -> Tensor:
    """X, from K [B, n, n] and B [B, n, k]. The matrices are overwritten."""
    matrices.diagonal(dim1=1, dim2=2).add_(shift)
    if matrices.is_cuda:  # not all of a GPU's solvers can be replayed in a graph
        return solve_by_iteration(matrices, sides)
    return torch.linalg.solve_ex(matrices, sides).result


def solve_by_iteration(matrices: Tensor, sides: Tensor) -> Tensor:
    """From matrix products alone, by Newton's iteration for the inverse with Chebyshev's steps.

    A round multiplies both sides by a(2 − aM), with the a that centres the eigenvalues of M on 1. It quarters the
    ratio between them, and near the end it squares the error.
    """
    size, least = matrices.shape[-1], _LEAST
    both = torch.cat([matrices, sides], 2).div_(torch.linalg.matrix_norm(matrices, keepdim=True))
    while least < 1 - 1e-5:
        step = 2 / (1 + least)
        both = torch.baddbmm(both, both[..., :size], both, beta=2 * step, alpha=-(step**2))
        least = step * least * (2 - step * least)
    return both[..., size:]
