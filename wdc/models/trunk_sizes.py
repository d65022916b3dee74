"""The stem and the sizes of the built-in trunks, chosen to suit the data and its perturbation."""

import math
from typing import Any

from wdc.config import Config, Modality, Stem
from wdc.data.types import Data, InputSpec
from wdc.errors import UserError
from wdc.models.catalogue import default_stride
from wdc.models.outside.defaults import outside_defaults
from wdc.perturb.images import ImageParameters
from wdc.perturb.presets import parameters_at

SMALL_DATA = 10_000
_SMALLEST_TO_HALVE = 16
_STEMS: dict[Modality, tuple[Stem, ...]] = {
    "image": ("plain", "polar", "cells", "bands"),
    "cloud": ("plain", "voxels", "patches"),
}
# The stems for unforeseen corruptions were tuned on validation data, together with these settings.
_TUNED_WITH: dict[Stem, dict[str, Any]] = {
    "bands": {"model.width": 192, "train.other_lr": 0.01, "train.weight_decay": 0.04, "loss.smoothing": 0.2},
    "patches": {"model.width": 384, "model.depth": 4, "train.weight_decay": 0.04, "loss.smoothing": 0.2},
}


def trunk_defaults(config: Config, data: Data, fewest_points: int) -> dict[str, Any]:
    """The trunk's automatic settings. Refuses a trunk that would give fewer feature points than its head needs."""
    if config.model.outside:
        return outside_defaults(config, data)
    model, modality, stride = config.model, data.spec.modality, default_stride(data.spec)
    if model.stem and model.stem not in _STEMS[modality]:
        raise UserError(f"model.stem={model.stem} does not take {modality}s. Choose {' or '.join(_STEMS[modality])}.")
    if model.encoder == "pointwise":
        stride = min(16, 2 * stride) if modality == "image" else 1
        _require_points(data, 1, model.stride or stride, fewest=2)  # InstanceNorm needs two
        return {"model.width": 64, "model.depth": 7, "model.stride": stride}
    stem = model.stem or _stem(config, data.spec)
    if stem == "bands" and fewest_points > 1 and max(data.spec.shape[1:]) <= 2 * (model.stride or stride):
        raise UserError(
            "model.stem=bands would give only one feature point. Lower model.stride, or use model.stem=plain."
        )
    if stem in ("plain", "cells"):
        cell = training_parameters(config).cell_side if stem == "cells" else 1
        _require_points(data, cell, max(1, (model.stride or stride) // cell), fewest_points)
    width = 64 if len(data.train) < SMALL_DATA else 128
    sizes = {"model.stem": stem, "model.width": width, "model.depth": 5, "model.stride": stride}
    return sizes | _TUNED_WITH.get(stem, {})


def training_parameters(config: Config) -> ImageParameters:
    """What is done to training images, which the stem is made to suit."""
    perturb = config.perturb
    severity = perturb.severity if perturb.train_severity is None else perturb.train_severity
    parameters = parameters_at(perturb, "image", severity)
    return parameters if isinstance(parameters, ImageParameters) else ImageParameters()


def _stem(config: Config, spec: InputSpec) -> Stem:
    robust = config.train.augment == "robust"
    if spec.modality == "cloud":
        return "patches" if robust else "voxels"
    parameters = training_parameters(config)
    if parameters.cell_side > 2:
        return "cells"
    if parameters.angle >= 90:
        return "polar"
    return "bands" if robust and min(spec.shape[1:]) >= _SMALLEST_TO_HALVE else "plain"


def _require_points(data: Data, cell: int, stride: int, fewest: int) -> None:
    if data.spec.modality == "cloud":
        return
    _, height, width = data.spec.shape
    if math.ceil(height / (cell * stride)) * math.ceil(width / (cell * stride)) < fewest:
        cause = f"cells of {cell} pixels (perturb.cell) and model.stride" if cell > 1 else f"model.stride={stride}"
        remedy = "Lower either, or set model.stem=plain." if cell > 1 else "Lower it."
        raise UserError(f"With {cause}, an image of {height}×{width} gives only one feature point. {remedy}")
