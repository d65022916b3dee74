"""The class targets N(0, A_c A_cᵀ), as their factors A_c."""

import torch
from torch import Tensor

from wdc.config import Family, max_rank
from wdc.errors import UserError


def check_targets(family: Family, classes: int, feature_dim: int, rank: int) -> None:
    """Refuse sizes at which a family cannot give every class a target of its own."""
    most = max_rank(family, feature_dim, classes)
    if rank > most:
        advice = f"the nearest valid rank is {most}" if most else "use target.family=random or more dimensions"
        raise UserError(
            f"target.rank={rank} is too high for {classes} {family} targets in model.feature_dim={feature_dim}; "
            f"{advice}."
        )


def make_targets(family: Family, classes: int, feature_dim: int, rank: int, scale: float, seed: int) -> Tensor:
    """Factors [classes, feature_dim, rank] whose covariances have trace `scale`. `learned` starts as `wishart`."""
    check_targets(family, classes, feature_dim, rank)
    generator = torch.Generator().manual_seed(seed)

    def frames(*shape: int) -> Tensor:
        return torch.linalg.qr(torch.randn(shape, generator=generator, dtype=torch.float64)).Q

    if family in ("axis", "orthogonal"):
        basis = torch.eye(feature_dim) if family == "axis" else frames(feature_dim, feature_dim)
        factors = basis[:, : classes * rank].reshape(feature_dim, classes, rank).transpose(0, 1)
    else:
        factors = frames(classes, feature_dim, rank)
    if family in ("wishart", "learned"):
        # Twice the fewest degrees of freedom: an uneven spectrum that still stays clear of zero.
        draws = torch.randn(classes, rank, 2 * rank, generator=generator, dtype=torch.float64)
        factors = factors @ torch.linalg.cholesky(draws @ draws.mT)
    return with_trace(factors, scale).float().clone(memory_format=torch.contiguous_format)


def with_trace(factors: Tensor, scale: float) -> Tensor:
    """The factors rescaled so that each covariance has trace `scale`."""
    return factors * (scale / factors.square().sum((-2, -1), keepdim=True)).sqrt()


def default_sizes(classes: int, feature_dim: int | None, rank: int | None) -> tuple[int, int]:
    """A feature dimension and a rank, where not given, that leave the targets disjoint if 128 dimensions can."""
    if rank is None:
        room = (feature_dim or 128) // classes
        rank = min(3, room or 3, (feature_dim or 128) - 1)
    if feature_dim is None:
        feature_dim = next((dim for dim in (32, 64) if classes * rank <= dim), max(128, min(2 * rank, 1024)))
    return feature_dim, rank


def default_family(classes: int, feature_dim: int, rank: int) -> Family:
    """The family whose targets lie farthest apart, among those that fit."""
    families: tuple[Family, ...] = ("axis", "random")
    return next((family for family in families if rank <= max_rank(family, feature_dim, classes)), "wishart")
