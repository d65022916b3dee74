"""DeepWDC's head: features to a label measure, to distances, and to the objective."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wdc.config.model import Family, Pooling
from wdc.models.critic import Critic
from wdc.models.standard_features import StandardFeatures
from wdc.transport import bures_squared, certified_radius, delta_ceiling, make_targets, with_trace
from wdc.transport.bures import centre
from wdc.transport.targets import default_family, default_sizes

_HIDDEN = 128
_FEW_POINTS = 8


class Output(NamedTuple):
    """A model's answer: `logits` [B, C] and, from DeepWDC, the `points` [B, N, d] and squared `distances` [B, C]."""

    logits: Tensor
    points: Tensor | None = None
    distances: Tensor | None = None

    @property
    def certified_radius(self) -> Tensor | None:
        """The W2 distance [B] that each label measure can move without changing its prediction."""
        return None if self.distances is None else certified_radius(self.distances)


def peak(features: Tensor) -> tuple[Tensor, Tensor]:
    """The maximum over the points and its place, as [B, N, channels] -> [B, channels] twice.

    Pooling a channels-last map is vectorised, and many times faster on a CPU than `max`. On a GPU it is the
    other way round.
    """
    if not features.is_cpu or torch.compiler.is_exporting():
        return features.max(1)
    values, places = F.adaptive_max_pool2d(features.unsqueeze(2).permute(0, 3, 1, 2), 1, return_indices=True)
    return values.flatten(1), places.flatten(1)


def _mean(features: Tensor) -> Tensor:
    return features.sum(1) / features.shape[1]


def _maximum(features: Tensor) -> Tensor:
    return peak(features)[0]


_POOLS = {"mean": _mean, "max": _maximum}


class Pooled(nn.Module):
    """A small MLP on the mean over the points, their maximum or both, as [B, N, channels] -> [B, outputs].

    `shortcut` adds a linear map beside it, which starts at zero. On pretrained features that does most of the work.
    """

    def __init__(self, channels: int, outputs: int, pooling: Pooling = "both", shortcut: bool = False) -> None:
        super().__init__()
        self.pools = list(_POOLS.values()) if pooling == "both" else [_POOLS[pooling]]
        self.hidden = nn.Linear(len(self.pools) * channels, _HIDDEN)
        self.output = nn.Linear(_HIDDEN, outputs)
        self.shortcut = nn.Parameter(torch.zeros(outputs, self.hidden.in_features)) if shortcut else None

    def forward(self, features: Tensor) -> Tensor:
        pooled = torch.cat([pool(features) for pool in self.pools], 1)
        outputs = self.output(self.hidden(pooled).relu())
        return outputs if self.shortcut is None else outputs + F.linear(pooled, self.shortcut)


class WassersteinHead(nn.Module):
    """Classify a feature map by the class Gaussian nearest to its measure.

    It takes any backbone's [B, channels, ...] feature map, or [B, ..., channels] with `channels_last`.
    Descending `loss` with one optimizer trains the backbone, the head and, by ascent, the critic.
    The keywords are the `model`, `target`, `critic` and `loss` settings of the same names.

    The features may have any scale and offset. `standardise=False` is the head of wdc's own trunks, whose features
    are already near unit scale: it takes them as they are, and its gate reads their maximum as well as their mean.
    """

    def __init__(
        self,
        channels: int,
        classes: int,
        *,
        feature_dim: int | None = None,
        rank: int | None = None,
        family: Family | None = None,
        scale: float = 1.0,
        floor: float = 0.05,
        temperature: float = 0.1,
        attraction: float = 0.5,
        radius: float = 0.0,
        critic_width: int = 64,
        critic_weight: float = 0.1,
        critic_points: int = 32,
        gated: bool = True,
        standardise: bool = True,
        channels_last: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__()
        feature_dim, rank = default_sizes(classes, feature_dim, rank)
        family = family or default_family(classes, feature_dim, rank)
        self.scale, self.floor, self.blur = scale, floor, math.sqrt(floor / feature_dim)
        self.attraction, self.critic_weight, self.critic_points = attraction, critic_weight, critic_points
        self.radius, self.channels_last = radius, channels_last
        self.output = nn.Linear(channels, feature_dim, bias=False)
        self.standardise = StandardFeatures(channels) if standardise else None
        self.gate = Pooled(channels, feature_dim, "mean" if standardise else "both", standardise) if gated else None
        targets = make_targets(family, classes, feature_dim, rank, scale, seed)
        self.targets = nn.Parameter(targets) if family == "learned" else nn.Buffer(targets)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature * scale)))
        self.critic = Critic(feature_dim, critic_width, classes, scale)

    @property
    def target_factors(self) -> Tensor:
        """The A_c of the targets N(0, A_c A_cᵀ), as [C, d, r]."""
        return with_trace(self.targets, self.scale) if isinstance(self.targets, nn.Parameter) else self.targets

    def forward(self, features: Tensor, views: int = 1) -> Output:
        """Each run of `views` consecutive feature maps belongs to one input, and is pooled into one measure."""
        features = (features if self.channels_last else features.movedim(1, -1)).flatten(1, -2)
        if features.shape[1] < 2:
            raise ValueError("A label measure needs several points: pass the feature map from before any pooling.")
        if self.standardise:
            features = self.standardise(features)
        precise = self.targets.dtype
        weight = self.output.weight * math.sqrt(self.scale / self.output.out_features)
        points = centre(F.linear(features, weight).to(precise))
        if self.gate:
            points = self._steadied(points) if self.standardise else points
            points = points * F.softplus(self.gate(features).to(precise))[:, None]
        points = points.unflatten(0, (-1, views)).flatten(1, 2)
        with torch.autocast(points.device.type, enabled=False):
            distances = bures_squared(points, self.target_factors, self.floor)
        return Output(distances * -(-self.log_temperature).exp(), points, distances)

    def loss(self, output: Output, labels: Tensor) -> Tensor:
        """The mean of cross-entropy(−B²/τ) + α·B² + β·√(δ's ceiling) + λ·|E[L g]| / √E[|∇g|²]."""
        return (F.cross_entropy(output.logits, labels, reduction="none") + self.penalty(output, labels)).mean()

    def penalty(self, output: Output, labels: Tensor) -> Tensor:
        """The objective's terms after the cross-entropy, for each input [B]."""
        assert output.points is not None and output.distances is not None
        nearness = F.nll_loss(output.distances, labels, reduction="none")  # −B² to the true target
        # The critic ascends its value at full strength, even at λ = 0, while all that feeds it descends λ times it.
        points = _scale_gradient(self.sample(output.points), -self.critic_weight)
        with torch.autocast(points.device.type, enabled=False):
            value = self.critic(points, labels, _scale_gradient(self.target_factors, -self.critic_weight))
            penalty = (-value).add(value.detach(), alpha=self.critic_weight + 1).add(nearness, alpha=-self.attraction)
            if not self.radius:
                return penalty
            ceiling = delta_ceiling(output.points, self.target_factors.index_select(0, labels), self.floor)
        return penalty.add(ceiling.clamp_min(1e-3 * self.scale).sqrt(), alpha=self.radius / math.sqrt(self.scale))

    def sample(self, points: Tensor) -> Tensor:
        """A few random draws from each label measure: some of its points, with fresh blur."""
        if points.shape[1] > self.critic_points:
            points = points.index_select(1, torch.randperm(points.shape[1], device=points.device)[: self.critic_points])
        return points.add(torch.randn_like(points), alpha=self.blur)

    def _steadied(self, points: Tensor) -> Tensor:
        """Even out the spread of each coordinate, which the gate then sets: fully for few points, and hardly for many.

        The spread of the four points of a 2×2 map is mostly chance, and would drown what the gate says.
        """
        spread = points.square().mean(1, keepdim=True) * (points.shape[2] / self.scale)
        return points * (spread + 1e-3) ** (-min(1, _FEW_POINTS / points.shape[1]) / 2)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any, **options: Any) -> None:
        """Weights that were saved without standardisation keep their answers: the head takes the form they had."""
        if (
            self.standardise
            and f"{prefix}output.weight" in state_dict
            and f"{prefix}standardise.batches" not in state_dict
        ):
            self.standardise = None
            if gate := self.gate:
                gate.pools, gate.shortcut = list(_POOLS.values()), None
                gate.hidden.weight.data = gate.hidden.weight.data.repeat(1, 2)
        super()._load_from_state_dict(state_dict, prefix, *others, **options)


def _scale_gradient(values: Tensor, factor: float) -> Tensor:
    """The same values, whose gradient is multiplied by `factor` on its way back."""
    return values.detach().lerp(values, factor) if factor and values.requires_grad else values.detach()
