"""The Ornstein-Uhlenbeck semigroup of a target N(0, Σ), and the Fisher information that decays along it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor


def mehler(function: Callable[[Tensor], Tensor], points: Tensor, factor: Tensor, time: float, noise: Tensor) -> Tensor:
    """Mehler's formula, P_t f(y) = E f(e^(−t) y + √(1 − e^(−2t)) A z), averaged over standard normal `noise`.

    `points` is [N, d], `factor` [d, r] and `noise` [M, r]; `function` maps [..., d] to [...]. The result is [N].
    """
    spread = math.sqrt(-math.expm1(-2 * time))
    return function(math.exp(-time) * points + spread * (noise @ factor.T).unsqueeze(1)).mean(0)


def flow_covariance(covariance: Tensor, target: Tensor, time: float) -> Tensor:
    """The covariance e^(−2t) S + (1 − e^(−2t)) Σ that the flow gives a centred measure after time t."""
    return torch.lerp(target, covariance, math.exp(-2 * time))


def fisher_information(covariance: Tensor, target: Tensor) -> Tensor:
    """The Fisher information of N(0, S) relative to a full-rank N(0, Σ), as [..., d, d] -> [...].

    It is E[∇log qᵀ Σ ∇log q] = tr(Σ K S K), with q the ratio of the densities and K = Σ⁻¹ − S⁻¹.
    By Proposition 1 it falls along the flow at least as fast as e^(−2t).
    """
    score = torch.linalg.inv(target) - torch.linalg.inv(covariance)
    return (target @ score @ covariance @ score).diagonal(dim1=-2, dim2=-1).sum(-1)
