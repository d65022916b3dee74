"""Refuse a search whose winner would be known in advance, or would be chosen on test data."""

from collections.abc import Collection, Sequence

from wdc.config import Config
from wdc.errors import UserError
from wdc.settings import nearest
from wdc.sweep.record.results import Objective

_SCALE = ("target.floor", "target.scale")
_CRITIC = (*_SCALE, "critic.width")
# The metrics that can be objectives, each with the settings that lower it for free.
_METRICS: dict[str, tuple[str, ...]] = {
    "val/accuracy": (),
    "val/w2": _SCALE,
    "val/delta_quad": _SCALE,
    "val/delta_k": _CRITIC,
    "val/delta_critic": _CRITIC,
    "bound/radius": _CRITIC,
    "speed/samples_per_second": (),
    "speed/seconds": (),
}
_TRAINING_ONLY = ("perturb.train_severity", "perturb.train_views")
_GRID_ONLY = {
    **dict.fromkeys(
        ("data.source", "data.archive", "data.protocol", "data.val_fraction", "data.test_fraction", "data.split_seed"),
        "its trials would be compared on different validation data",
    ),
    **dict.fromkeys(("train.workers", "train.threads", "train.device"), "it decides how workers are started"),
    "train.seed": "that would pick the luckiest seed (search.seeds gives a mean over seeds)",
}


def check_fair(objectives: Sequence[Objective], searched: Collection[str], configs: Sequence[Config]) -> None:
    """Raise a `UserError` that says why, if the objectives cannot rank the trials of this search."""
    for objective in objectives:
        _check_objective(objective, searched, configs)
    if not any(objective.name in _METRICS for objective in objectives):
        raise UserError('A sweep needs a metric among its objectives, such as {"val/accuracy": "maximize"}.')
    goals = dict(objectives)
    for name in searched:
        if name in _GRID_ONLY:
            raise UserError(f"{name} cannot be searched: {_GRID_ONLY[name]}. Make it an axis of the grid.")
        if name == "perturb.severity" and goals.get(name) != "maximize":
            raise UserError(
                "Searching perturb.severity for accuracy alone would just pick the mildest one. Search "
                'perturb.train_severity against a fixed severity, or add the objective "perturb.severity": "maximize".'
            )
        if name.startswith("perturb.") and name not in _TRAINING_ONLY and name not in goals:
            raise UserError(
                f"{name} changes the validation inputs, so a search would just pick the mildest value. "
                "Make it an axis of the grid, or a second objective."
            )


def _check_objective(objective: Objective, searched: Collection[str], configs: Sequence[Config]) -> None:
    name, direction = objective
    if direction not in ("maximize", "minimize"):
        raise UserError(f'The objective {name} must be "maximize" or "minimize", not {direction!r}.')
    if name.startswith("test/"):
        raise UserError(f"{name} cannot be an objective: test data never chooses anything. Use val/accuracy.")
    if name in _METRICS:
        if free := [setting for setting in _METRICS[name] if setting in searched]:
            raise UserError(f"{name} cannot be an objective while {free[0]} is searched, which lowers it for free.")
        if _METRICS[name] and ("model.kind" in searched or any(config.model.kind != "deepwdc" for config in configs)):
            raise UserError(f"{name} cannot be an objective here: only model.kind=deepwdc has it.")
    elif name not in Config.fields():
        raise UserError(f"{name} cannot be an objective. Did you mean {nearest(name, [*_METRICS, *searched])}?")
    elif Config.fields()[name].annotation not in (int, float, int | None, float | None):
        raise UserError(f"{name} cannot be an objective: it is not a number.")
