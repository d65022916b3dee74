"""Choose the automatic settings to suit the data and the machine, and refuse combinations that cannot work."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from wdc.config import Config, Resolved
from wdc.config.model import ModelConfig
from wdc.config.stored import code_of
from wdc.data.datasets.benchmarks import Published
from wdc.data.types import Data
from wdc.errors import UserError
from wdc.models.catalogue import MODELS
from wdc.models.outside.checks import check_encoder
from wdc.models.outside.weights import weights_digest
from wdc.models.trunk_sizes import SMALL_DATA
from wdc.perturb.suites import conditions
from wdc.records import RESULTS_VERSION
from wdc.training.machine import best_precision, default_device_type


def resolve(config: Config, data: Data, recorded: Mapping[str, Any] | None = None) -> Resolved:
    """The settings with every automatic value filled in. `recorded` values take the place of this release's."""
    if isinstance(config, Resolved):
        return config
    conditions(config, data.spec)
    given, recorded = config.values(), recorded or {}
    chosen = automatic_values(config, data)
    chosen |= {name: recorded[name] for name in chosen if recorded.get(name) is not None}
    resolved = Resolved.of(given, {name: value for name, value in chosen.items() if given[name] is None})
    batch, workers = min(resolved.train.batch_size, len(data.train)), resolved.train.workers
    if batch < 2 * workers:
        raise UserError(
            f"A batch of {batch} is too small for train.workers={workers}: each needs two inputs. "
            "Raise train.batch_size or use fewer workers."
        )
    check_encoder(resolved.model, data.spec)
    return resolved


def automatic_values(config: Config, data: Data) -> dict[str, Any]:
    """What this release would choose, on this machine, for each setting that can be left at `auto`."""
    modality, kind, rows = data.spec.modality, MODELS[config.model.kind], len(data.train)
    if modality not in kind.takes:
        choices = ", ".join(name for name, other in MODELS.items() if modality in other.takes)
        raise UserError(f"model.kind={config.model.kind} does not take {modality}s. Choose one of {choices}.")
    _require_outside_encoder(config.model)
    device = config.train.device or default_device_type()
    optimizer = config.train.optimizer or ("adamw" if config.model.outside else "muon")
    robust = config.train.augment == "robust"
    return {
        "perturb.train_severity": config.perturb.severity,
        "perturb.train_views": config.perturb.views,
        "train.batch_size": max(2, min(64 if rows < SMALL_DATA and not robust else 128, rows // 8)),
        "train.optimizer": optimizer,
        "train.lr": 0.025 if optimizer == "muon" else 0.003,
        "train.weight_decay": 0.1,
        "train.other_lr": 0.002,
        "loss.smoothing": 0.0,
        "model.symmetric": config.train.mirror and robust,
        "train.device": device,
        "train.precision": best_precision(device),
        "train.threads": torch.get_num_threads(),
        **kind.defaults(config, data),
    }


def _require_outside_encoder(model: ModelConfig) -> None:
    for name in ("pretrained", "freeze", "input_size"):
        if getattr(model, name) and not model.outside:
            raise UserError(
                f"model.{name} is for model.kind=deepwdc or softmax with model.encoder=timm:NAME or file.py:name. "
                "In a grid, put it in a bundle with that encoder."
            )


def contents_of(config: Config, data: Data, trains: bool = True) -> dict[str, str]:
    """What the settings name but do not hold: the user's code, a benchmark's files and, if it `trains`, weights."""
    contents = code_of(config)
    if source := config.test.source:
        contents["test.source, its files"] = Published(Path(source), data).fingerprint
    if trains and (weights := weights_digest(config.model)):
        contents["model.pretrained, its weights"] = weights
    return contents


def describe_trial(config: Config, resolved: Config, data: Data, trains: bool = True) -> dict[str, Any]:
    """The fields of a new trial's record."""
    return {
        "key": uuid.uuid4().hex,
        "settings": config.flat(),
        "given": config.given(),
        "params": resolved.flat(),
        "code": contents_of(config, data, trains),
        "data_fingerprint": data.fingerprint,
        "results_version": RESULTS_VERSION,
    }
