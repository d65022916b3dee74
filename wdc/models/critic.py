"""The critic: a smooth test function for each class, whose generator has a closed form."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable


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
        """E[L g] over each input's points [B], and ∇g at each point [B, N, d]."""
        terms = _terms(points, *self._for_each_input(labels, factors))
        return terms.generator / points.shape[1], terms.gradient

    def forward(self, points: Tensor, labels: Tensor, factors: Tensor) -> Tensor:
        """|E[L g]| / √E[|∇g|²] for each input [B]. Its square is this critic's estimate of δ."""
        return _Invariance.apply(points, *self._for_each_input(labels, factors))

    def _for_each_input(self, labels: Tensor, factors: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        rows, columns = self.rows.index_select(0, labels), factors.mT.index_select(0, labels)
        return self.weight * self.gain, self.bias, rows[:, None], columns


class _Terms(NamedTuple):
    """With p_j = sigmoid(w_jᵀy + b_j), ∇g = Σ_j a_j p_j w_j and L g = Σ_j a_j p_j (1 − p_j) |Aᵀw_j|² − yᵀ∇g."""

    slopes: Tensor  # p [B, N, width]
    weighted: Tensor  # a p
    bends: Tensor  # a p (1 − p)
    curvature: Tensor  # its sum over the points [B, 1, width]
    projected: Tensor  # Aᵀw [B, r, width]
    diffusion: Tensor  # |Aᵀw|² [B, 1, width]
    gradient: Tensor  # ∇g [B, N, d]
    generator: Tensor  # the sum of L g over the points [B]


def _terms(points: Tensor, weight: Tensor, bias: Tensor, rows: Tensor, columns: Tensor) -> _Terms:
    slopes = F.linear(points, weight, bias).sigmoid()
    weighted = slopes * rows
    bends = torch.addcmul(weighted, weighted, slopes, value=-1)
    projected, gradient = F.linear(columns, weight), weighted @ weight
    curvature, diffusion = bends.sum(1, keepdim=True), projected.square().sum(1, keepdim=True)
    generator = (curvature * diffusion).sum((1, 2)) - (points * gradient).sum((1, 2))
    return _Terms(slopes, weighted, bends, curvature, projected, diffusion, gradient, generator)


class _Invariance(torch.autograd.Function):
    """The critic's value. Written out, its gradient takes half the operators that autograd's would."""

    @staticmethod
    def forward(ctx: Any, points: Tensor, weight: Tensor, bias: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        terms, count = _terms(points, weight, bias, rows, columns), points.shape[1]
        energy = torch.linalg.vector_norm(terms.gradient, dim=(1, 2)).square().add(1e-12 * count)
        signed = (energy * count).rsqrt().copysign(terms.generator)
        ctx.save_for_backward(points, weight, columns, energy, signed, *terms)
        return terms.generator * signed

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, of_value: Tensor) -> tuple[Tensor | None, ...]:
        """Each `of_x` is the loss's gradient with respect to x."""
        points, weight, columns, energy, signed, *saved = ctx.saved_tensors
        terms = _Terms(*saved)
        of_generator = (of_value * signed)[:, None, None]
        ratio = (terms.generator / energy)[:, None, None]
        against_gradient = torch.addcmul(points, terms.gradient, ratio).mul_(of_generator)  # −of_gradient
        of_bends = of_generator * terms.diffusion
        of_weighted = torch.addcmul(of_bends, of_bends, terms.slopes, value=-1)
        of_weighted.view(-1, len(weight)).addmm_(against_gradient.flatten(0, 1), weight.T, alpha=-1)
        of_rows = (of_weighted * terms.slopes).sum(1, keepdim=True)
        of_hidden = of_weighted.addcmul_(of_bends, terms.slopes, value=-1).mul_(terms.bends)
        half_of_projected = terms.projected * (of_generator * terms.curvature)

        of_weight = of_hidden.flatten(0, 1).T @ points.flatten(0, 1)
        of_weight.addmm_(terms.weighted.flatten(0, 1).T, against_gradient.flatten(0, 1), alpha=-1)
        of_weight.addmm_(half_of_projected.flatten(0, 1).T, columns.flatten(0, 1), alpha=2)
        of_points = of_columns = None
        if ctx.needs_input_grad[0]:
            of_points = (of_hidden @ weight).addcmul_(terms.gradient, of_generator, value=-1)
        if ctx.needs_input_grad[4]:
            of_columns = 2 * half_of_projected @ weight
        return of_points, of_weight, of_hidden.sum((0, 1)), of_rows, of_columns
