"""The critic: a smooth test function for each class, whose generator has a closed form."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Critic(nn.Module):
    """g_c(y) = Σ_j a_cj softplus(w_jᵀy + b_j), for feature points whose targets have trace `scale`.

    Below, `points` is [B, N, d], `labels` [B] picks each input's g, and `factors` [C, d, r] gives the targets.
    """

    def __init__(self, feature_dim: int, width: int, classes: int, scale: float = 1.0) -> None:
        super().__init__()
        self.gain = scale**-0.5  # so that one learning rate suits every scale
        self.weight = nn.Parameter(torch.randn(width, feature_dim))
        self.bias = nn.Parameter(torch.zeros(width))
        self.rows = nn.Parameter(torch.randn(classes, width) * 0.1)

    def value(self, points: Tensor, labels: Tensor) -> Tensor:
        """g at every point, as [B, N]."""
        return (F.softplus(F.linear(points, self.weight * self.gain, self.bias)) * self.rows[labels, None]).sum(-1)

    def moments(self, points: Tensor, labels: Tensor, factors: Tensor) -> tuple[Tensor, Tensor]:
        """E[L g] over each input's points [B], and ∇g at each point [B, N, d].

        With p_j = sigmoid(w_jᵀy + b_j), ∇g = Σ_j a_j p_j w_j and L g = Σ_j a_j p_j (1 − p_j) |Aᵀw_j|² − yᵀ∇g.
        """
        weight, rows = self.weight * self.gain, self.rows.index_select(0, labels)
        slopes = F.linear(points, weight, self.bias).sigmoid()
        gradient = (slopes * rows[:, None]) @ weight
        diffusion = (weight @ factors).square().sum(-1).index_select(0, labels)
        curvature = (rows * diffusion * torch.addcmul(slopes, slopes, slopes, value=-1).sum(1)).sum(-1)
        return (curvature - (points * gradient).sum((1, 2))) / points.shape[1], gradient

    def forward(self, points: Tensor, labels: Tensor, factors: Tensor) -> Tensor:
        """|E[L g]| / √E[|∇g|²] for each input [B]. Its square is this critic's estimate of δ."""
        generator, gradient = self.moments(points, labels, factors)
        return generator.abs() * (gradient.square().sum((1, 2)) / points.shape[1] + 1e-12).rsqrt()
