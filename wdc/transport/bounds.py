"""The supplement's bounds as formulas. `docs/method.md` says which are guaranteed and how each input is estimated."""

import math
from collections.abc import Sequence
from statistics import linear_regression

import torch
from torch import Tensor


def decay(initial: float, epoch: int) -> float:
    """Proposition 3 and Corollary A: e^(−k) √δ_0, the radius if training followed the flow for time k."""
    return math.exp(-epoch) * math.sqrt(initial)


def decay_rate(deltas: Sequence[float]) -> float:
    """The ρ of a least-squares fit δ_k ≈ c·e^(−ρk). The flow's is 2."""
    return -linear_regression(range(len(deltas)), [math.log(max(delta, 1e-300)) for delta in deltas]).slope


def decay_floor(floor: float, feature_dim: int, rank: int) -> float:
    """The least B² and δ: the blur's variance in the directions that a target leaves empty."""
    return floor * (feature_dim - rank) / feature_dim


def displacement(clean: Tensor, perturbed: Tensor) -> tuple[Tensor, Tensor]:
    """Split the move between paired points [B, N, d] into its root-mean-square size ε [B] and h = move / ε.

    Where nothing moved, h is an arbitrary unit vector.
    """
    move = perturbed - clean
    size = move.square().sum(-1).mean(-1).sqrt()[:, None, None]
    return size.flatten(), torch.where(size > 0, move / size, move.shape[-1] ** -0.5)


def perturbed_radius(sensitivity: float, epsilon: float, delta: float) -> float:
    """Proposition 4: √(d·κ1·κ2·E[ε] + δ), where `sensitivity` is d·κ1·κ2."""
    return math.sqrt(sensitivity * epsilon + delta)


def threshold(separation: Tensor, delta: Tensor | float, sensitivity: float) -> Tensor:
    """Corollary 1, equation (40): the ε* below which targets W2² = `separation` apart are not confused."""
    return (separation - 4 * delta) / (4 * max(sensitivity, 1e-12))


def correct_probability(thresholds: Tensor, epsilon: float) -> Tensor:
    """Corollary 1: P[ε ≤ ε*] = 1 − e^(−b·max(ε*, 0)) for an exponential ε, whose fitted rate b is 1 / E[ε]."""
    return -torch.expm1(-thresholds.clamp_min(0) / max(epsilon, 1e-12))


def log_tail(level: float, epoch: int, epsilon: float, log_kappa3: float, spread: float, delta: float) -> float:
    """Proposition 5, equation (51): the logarithm of its bound on ν(P_k T ≥ a), where `spread` is d·κ4 and k ≥ 1."""
    harnack = math.exp(-2 * epoch) / -math.expm1(-2 * epoch)  # 1 / (e^(2k) − 1), which would overflow
    return harnack + 2 * epsilon**2 + log_kappa3 + math.log(spread + epoch * delta) - 2 * math.log(level)
