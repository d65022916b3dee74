"""Choose the automatic settings to suit the data, and refuse combinations that cannot work."""

import math
from typing import Any

from wdc.config import Config, Modality, Stem
from wdc.data.types import Data
from wdc.errors import UserError
from wdc.perturb.images import ImageParameters
from wdc.perturb.presets import Parameters, parameters_at
from wdc.transport.targets import check_targets, default_family, default_sizes

_BASELINES: dict[Modality, tuple[str, ...]] = {"image": ("resnet18", "densenet121"), "cloud": ("pointnet", "dgcnn")}
_STEMS: dict[Modality, tuple[Stem, ...]] = {"image": ("plain", "polar", "cells"), "cloud": ("plain", "voxels")}
_SMALL_DATA = 10_000


def resolve(config: Config, data: Data) -> Config:
    """The settings with every automatic value that affects the result filled in."""
    perturb, modality = config.perturb, data.spec.modality
    train_severity = perturb.severity if perturb.train_severity is None else perturb.train_severity
    automatic = {
        "perturb.train_severity": train_severity,
        "perturb.train_views": perturb.views,
        "train.batch_size": max(2, min(64 if len(data.train) < _SMALL_DATA else 128, len(data.train) // 8)),
        "train.lr": 0.025 if config.train.optimizer == "muon" else 0.003,
        **_model(config, data, parameters_at(perturb, modality, train_severity)),
        **(_targets(config, len(data.class_names)) if config.model.kind == "deepwdc" else {}),
    }
    given = config.flat()
    config = config.updated({name: value for name, value in automatic.items() if given[name] is None})
    batch = min(config.train.batch_size or 0, len(data.train))
    if batch < 2 * config.train.workers:
        raise UserError(
            f"A batch of {batch} is too small for train.workers={config.train.workers}: each needs two inputs. "
            "Raise train.batch_size or use fewer workers."
        )
    return config


def _model(config: Config, data: Data, perturbation: Parameters) -> dict[str, Any]:
    model, modality = config.model, data.spec.modality
    if model.kind not in ("deepwdc", "softmax", *_BASELINES[modality]):
        choices = " or ".join(_BASELINES[modality])
        raise UserError(f"model.kind={model.kind} does not take {modality}s. Did you mean {choices}?")
    if model.stem and model.stem not in _STEMS[modality]:
        raise UserError(f"model.stem={model.stem} does not take {modality}s. Choose {' or '.join(_STEMS[modality])}.")
    stride = math.ceil(math.sqrt(math.prod(data.spec.shape[1:])) / 40) if modality == "image" else 1
    if model.kind in _BASELINES[modality]:
        return {"model.width": 64, "model.stride": stride}
    if model.encoder == "pointwise":
        return {"model.width": 64, "model.depth": 7, "model.stride": min(16, 2 * stride) if modality == "image" else 1}
    stem = model.stem or _stem(perturbation)
    small = len(data.train) < _SMALL_DATA
    return {"model.stem": stem, "model.width": 64 if small else 128, "model.depth": 5, "model.stride": stride}


def _stem(perturbation: Parameters) -> Stem:
    if not isinstance(perturbation, ImageParameters):
        return "voxels"
    if perturbation.cell_side > 2:
        return "cells"
    return "polar" if perturbation.angle >= 90 else "plain"


def _targets(config: Config, classes: int) -> dict[str, Any]:
    feature_dim, rank = default_sizes(classes, config.model.feature_dim, config.target.rank)
    family = config.target.family or default_family(classes, feature_dim, rank)
    check_targets(family, classes, feature_dim, rank)
    return {"model.feature_dim": feature_dim, "target.rank": rank, "target.family": family}
