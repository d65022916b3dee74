"""Refuse a search whose winner would be known in advance, or would be chosen on test data."""

from collections.abc import Collection, Sequence

from wdc.config import Config
from wdc.errors import UserError
from wdc.metrics import OBJECTIVES, uses_test_data
from wdc.models.catalogue import MODELS
from wdc.roles import marks_of, role_of
from wdc.settings import nearest
from wdc.sweep.record.results import Objective


def check_fair(objectives: Sequence[Objective], searched: Collection[str], configs: Sequence[Config]) -> None:
    """Raise a `UserError` that says why, if the objectives cannot rank the trials of this search."""
    for objective in objectives:
        _check_objective(objective, searched, configs)
    if not any(objective.name in OBJECTIVES for objective in objectives):
        raise UserError('A sweep needs a metric among its objectives, such as {"val/accuracy": "maximize"}.')
    for name in searched:
        _check_searched(name, dict(objectives).get(name), configs)


def _check_searched(name: str, direction: str | None, configs: Sequence[Config]) -> None:
    field = Config.fields()[name]
    role, other = role_of(field), marks_of(field).unfair_with
    if role.search == "never":
        raise UserError(f"{name} cannot be searched: {role.reason}. Make it an axis of the grid.")
    if name == "perturb.severity" and direction != "maximize":
        raise UserError(
            "Searching perturb.severity for accuracy alone would just pick the mildest one. Search "
            'perturb.train_severity against a fixed severity, or add the objective "perturb.severity": "maximize".'
        )
    if role.search == "as an objective" and not direction:
        raise UserError(f"{name} cannot be searched alone: {role.reason}. Make it an axis, or a second objective.")
    if other and any(config.flat()[other] for config in configs):
        raise UserError(
            f"{name} cannot be searched while {other} is set: its trials would be compared on different validation "
            f"data. Give {name} one value, or leave {other} out."
        )


def _check_objective(objective: Objective, searched: Collection[str], configs: Sequence[Config]) -> None:
    name, direction = objective
    if direction not in ("maximize", "minimize"):
        raise UserError(f'The objective {name} must be "maximize" or "minimize", not {direction!r}.')
    if uses_test_data(name):
        raise UserError(
            f"{name} cannot be an objective: test data never chooses anything. Use val/accuracy or val/robust_accuracy."
        )
    if metric := OBJECTIVES.get(name):
        if free := [setting for setting in metric.moved_by if setting in searched]:
            raise UserError(f"{name} cannot be an objective while {free[0]} is searched, which improves it for free.")
        open_floor = "target.floor" in metric.moved_by and any(c.target.floor is None for c in configs)
        if open_floor and "model.encoder" in searched:
            raise UserError(f"{name} depends on target.floor, which would differ by model.encoder. Give it one value.")
        have_it = [kind for kind, model in MODELS.items() if model.wasserstein]
        if metric.wasserstein and ("model.kind" in searched or any(c.model.kind not in have_it for c in configs)):
            raise UserError(f"{name} cannot be an objective here: only model.kind={' or '.join(have_it)} has it.")
    elif name not in Config.fields():
        raise UserError(f"{name} cannot be an objective. Did you mean {nearest(name, [*OBJECTIVES, *searched])}?")
    elif Config.fields()[name].annotation not in (int, float, int | None, float | None):
        raise UserError(f"{name} cannot be an objective: it is not a number.")
