"""The outside encoders of a study: their checks, the size of their images, and their weights' way to the workers."""

import random
from collections.abc import Iterable
from dataclasses import replace

from wdc.code_identity import digest
from wdc.config import Config
from wdc.config.model import ModelConfig
from wdc.models.outside.weights import has_weights, read_weights
from wdc.sweep.record.checkpoints import Storage
from wdc.sweep.study.plan import Cell, Plan
from wdc.sweep.study.space import choose
from wdc.training.real_size import at_real_size, side_wanted

_WHICH = ("model.kind", "model.encoder", "model.pretrained")
_DRAWS = 500


def with_each_encoder(cell: Cell) -> list[Config]:
    """The cell's settings, once for each encoder and each set of weights that its search can choose."""
    if not any(name in cell.space for name in _WHICH):
        return [cell.config]
    rng, fixed = random.Random(0), cell.config.flat()
    draws = (choose(cell.space, fixed, lambda _, dimension: dimension.draw(rng)) for _ in range(_DRAWS))
    distinct = dict.fromkeys(tuple((name, drawn[name]) for name in _WHICH if name in drawn) for drawn in draws)
    return [cell.config.updated(dict(choices)) for choices in distinct]


def with_real_sizes(plan: Plan) -> Plan:
    """If one cell needs large images then all get them, so that they are tested on the same inputs."""
    side = max(side_wanted(config.model) for cell in plan.cells for config in with_each_encoder(cell))
    return replace(plan, cells=[replace(cell, config=at_real_size(cell.config, side)) for cell in plan.cells])


def share_weights(storage: Storage, cells: Iterable[Cell]) -> None:
    """Put pretrained weights beside the checkpoints, so that no worker needs the hub or the user's folder."""
    models = {_name(config.model): config.model for cell in cells for config in with_each_encoder(cell)}
    for name, model in models.items():
        if weights := read_weights(model):
            storage.write(name, weights)


def shared_weights(storage: Storage, model: ModelConfig) -> bytes | None:
    return storage.read(_name(model)) if has_weights(model) else None


def _name(model: ModelConfig) -> str:
    source = model.pretrained if isinstance(model.pretrained, str) else has_weights(model)
    return f"pretrained-{digest(f'{model.timm_name} {source} {model.outside}')}.safetensors"
