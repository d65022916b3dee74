"""Which of a trial's settings become its run's params: those that had an effect on it."""

from collections.abc import Mapping
from typing import Any

from wdc.config import Config
from wdc.models.catalogue import MODELS

_OF_THE_HEAD = ("target.", "critic.", "bounds.", "loss.temperature", "loss.attraction", "model.feature_dim")


def applied(params: Mapping[str, Any], in_sweep: bool) -> dict[str, Any]:
    """A record's settings without those that its model, its data or its sweep ignored."""
    kind = MODELS[params["model.kind"]]
    ignored = {
        _OF_THE_HEAD: not kind.wasserstein,
        ("model.encoder",): not kind.has_encoder,
        ("model.pretrained", "model.freeze", "model.input_size"): not Config.build(params).model.outside,
        ("model.pooling",): kind.wasserstein or not kind.has_encoder,
        ("train.epochs",): params["train.seconds"] is not None,
        ("data.protocol",): params["data.protocol"] == "mixed" and "cifar" not in params["data.source"].lower(),
        ("tracking.",): in_sweep,
    }
    starts = tuple(start for names, holds in ignored.items() if holds for start in names)
    return {name: value for name, value in params.items() if value is not None and not name.startswith(starts)}
