"""Every kind of model: how it is built, the data that it takes and its defaults. A new one is an entry in `MODELS`.

Settings are checked against these names before PyTorch is loaded, so each builder imports what it needs itself.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import nn

    from wdc.config import Config, Modality, Resolved
    from wdc.data.types import Data, InputSpec
    from wdc.models.classifier import Classifier


@dataclass(frozen=True)
class Kind:
    """`build` gives a module that maps a batch of inputs to logits, or a whole `Classifier`.

    `defaults` gives the automatic settings, and raises a `UserError` for settings that cannot work.
    """

    build: Callable[[Resolved, InputSpec, int], nn.Module]
    takes: tuple[Modality, ...]
    defaults: Callable[[Config, Data], dict[str, Any]]
    has_encoder: bool = False
    """Whether `model.encoder` applies."""
    wasserstein: bool = False
    """Whether it has the Wasserstein head, and so distances, δ and bounds."""


def _deepwdc(config: Resolved, spec: InputSpec, classes: int) -> Classifier:
    from wdc.models.classifier import Classifier
    from wdc.models.head import WassersteinHead
    from wdc.models.trunks import build_trunk

    trunk, channels = build_trunk(config, spec)
    head = WassersteinHead(
        channels,
        classes,
        feature_dim=config.model.feature_dim,
        **config.target.model_dump(),
        temperature=config.loss.temperature,
        attraction=config.loss.attraction,
        radius=config.loss.radius,
        critic_width=config.critic.width,
        critic_weight=config.critic.weight,
        critic_points=config.critic.points,
        gated=config.model.encoder != "pointwise",
        standardise=config.model.outside,
        channels_last=True,
        seed=config.train.seed,
    )
    return Classifier(trunk, head)


def _deepwdc_defaults(config: Config, data: Data) -> dict[str, Any]:
    from wdc.models.trunk_sizes import trunk_defaults
    from wdc.transport.targets import check_targets, default_family, default_sizes

    classes = len(data.class_names)
    gated = config.model.encoder == "gated"
    feature_dim, rank = default_sizes(classes, config.model.feature_dim, config.target.rank or (1 if gated else None))
    family = config.target.family or default_family(classes, feature_dim, rank)
    check_targets(family, classes, feature_dim, rank)
    targets = {"model.feature_dim": feature_dim, "target.rank": rank, "target.family": family}
    # A wide blur and a term of its own keep the bound on B from saying nothing. The paper's encoder has no gate that
    # could meet them, and an outside encoder gets the defaults of `WassersteinHead`.
    bounded = {"target.floor": 0.25 * config.target.scale if gated else 0.05, "loss.radius": 0.3 if gated else 0.0}
    return trunk_defaults(config, data, fewest_points=2) | targets | bounded


def _softmax(config: Resolved, spec: InputSpec, classes: int) -> nn.Module:
    from torch import nn

    from wdc.models.head import Pooled
    from wdc.models.standard_features import StandardFeatures
    from wdc.models.trunks import build_trunk

    trunk, channels = build_trunk(config, spec)
    pooled = Pooled(channels, classes, config.model.pooling, shortcut=config.model.outside)
    return nn.Sequential(trunk, *[StandardFeatures(channels)] * config.model.outside, pooled)


def _softmax_defaults(config: Config, data: Data) -> dict[str, Any]:
    from wdc.models.trunk_sizes import trunk_defaults

    return trunk_defaults(config, data, fewest_points=1)


def _baseline(name: str) -> Callable[[Resolved, InputSpec, int], nn.Module]:
    """The builder of that name in `wdc.models.baselines`."""

    def build(config: Resolved, spec: InputSpec, classes: int) -> nn.Module:
        from wdc.models import baselines

        sizes = (
            (spec.shape[0], classes, config.model.stride) if spec.modality == "image" else (classes, config.model.width)
        )
        network: nn.Module = getattr(baselines, name)(*sizes)
        return network

    return build


def _baseline_defaults(config: Config, data: Data) -> dict[str, Any]:
    return {"model.width": 64, "model.stride": default_stride(data.spec)}


def default_stride(spec: InputSpec) -> int:
    """The stride that leaves an image at most 40 positions a side."""
    return math.ceil(math.sqrt(math.prod(spec.shape[1:])) / 40) if spec.modality == "image" else 1


MODELS = {
    "deepwdc": Kind(_deepwdc, ("image", "cloud"), _deepwdc_defaults, has_encoder=True, wasserstein=True),
    "softmax": Kind(_softmax, ("image", "cloud"), _softmax_defaults, has_encoder=True),
    "resnet18": Kind(_baseline("resnet18"), ("image",), _baseline_defaults),
    "densenet121": Kind(_baseline("densenet121"), ("image",), _baseline_defaults),
    "pointnet": Kind(_baseline("PointNet"), ("cloud",), _baseline_defaults),
    "dgcnn": Kind(_baseline("DGCNN"), ("cloud",), _baseline_defaults),
}
