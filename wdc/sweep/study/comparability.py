"""What must stay the same for a sweep's old and new trials to be comparable."""

from collections.abc import Mapping, Sequence
from typing import Any

from wdc.config import Config
from wdc.config.stored import code_changes, fixed, functions_of, migrate
from wdc.errors import UserError
from wdc.models.outside.weights import weights_digest
from wdc.settings import differences
from wdc.sweep.record.ledger import unused_name
from wdc.sweep.record.results import SweepRecord
from wdc.sweep.study.candidates import Candidates
from wdc.sweep.study.encoders import with_each_encoder
from wdc.sweep.study.plan import Plan
from wdc.sweep.study.space import Space, label
from wdc.training.defaults import contents_of

_DATA = "data (its fingerprint)"
_CODE = "the code "  # begins the term of a function, which is known by its digest


def declaration(plan: Plan, cells: Sequence[Candidates], old: SweepRecord | None) -> dict[str, Any]:
    """The fields of the sweep's record once this plan is added. Refuses a plan that does not fit its trials."""
    on_grid = {name for cell in plan.cells for name in cell.grid}
    shared = {name: text for name, text in _terms(plan.config, plan.space).items() if name not in on_grid}
    shared["grid axes"] = ", ".join(plan.cells[0].labels) or "none"
    shared["objectives"] = ", ".join(f"{direction} {name}" for name, direction in plan.objectives)
    if not any(name.startswith("data.") for name in on_grid):
        shared[_DATA] = cells[0].data_fingerprint
    own = {c.cell.name: _terms(c.cell.config, c.cell.space) | {_DATA: c.data_fingerprint} for c in cells}

    if not old or not old.trials:
        old = SweepRecord(name=plan.name, key="")
    configs = {cell.name: cell.config for cell in plan.cells}
    changes = (
        _edits(old, cells)
        or _changes(old, old.shared_terms, shared, plan.config)
        or [
            f"{change} (in {cell})"
            for cell in own
            for change in _changes(old, old.cell_terms.get(cell, {}), own[cell], configs[cell])
        ]
        or _other_data(old, cells)
    )
    if changes:
        raise UserError(
            f"The sweep {plan.name} has trials that new ones could not be compared with:\n  "
            + "\n  ".join(changes[:20])
            + f"\nPut that back to resume it, or start another with --name {unused_name(plan.name)}."
        )
    return {
        "cells": old.cells | {cell.name: cell.grid for cell in plan.cells},
        "axes": old.axes | {cell.name: cell.labels for cell in plan.cells},
        "planned": old.planned | {cell.name: cell.planned for cell in plan.cells},
        "searched": list(dict.fromkeys([*old.searched, *(name for cell in plan.cells for name in cell.space)])),
        "objectives": plan.objectives,
        "shared_terms": old.shared_terms | shared,
        "cell_terms": old.cell_terms | own,
    }


def _terms(config: Config, space: Space) -> dict[str, str]:
    terms = {name: label(value) for name, value in fixed(config.flat(), timed=bool(config.train.seconds)).items()}
    terms |= {name: _CODE + plugin.digest for name, plugin in functions_of(config).items()}
    if isinstance(config.model.pretrained, str) and config.model.outside:  # the folder may move
        terms["model.pretrained"] = f"the weights {weights_digest(config.model)}"
    return terms | {name: str(dimension) for name, dimension in space.items()}


def _changes(sweep: SweepRecord, old: Mapping[str, str], new: Mapping[str, str], config: Config) -> list[str]:
    """The terms that differ. Format 1 knows a function only by its name, and lacks the settings that came later."""
    if not old:
        return []
    known = {name for terms in sweep.cell_terms.values() for name in terms}
    former = {name: label(value) for name, value in fixed(migrate({})).items() if name not in known}
    names = {name: str(plugin) for name, plugin in functions_of(config).items()}
    by_name = {name: text for name, text in names.items() if name in new and not old.get(name, "").startswith(_CODE)}
    return differences(former | dict(old), dict(new) | by_name)


def _edits(old: SweepRecord, cells: Sequence[Candidates]) -> list[str]:
    """What has changed in a function that the sweep has used. An edited lambda has a new digest in its name."""
    before = {_function_names(trial.settings, trial.code): trial.code for trial in old.trials if trial.code}
    configs = [(config, each.load(config.data)) for each in cells for config in with_each_encoder(each.cell)]
    contents = [(config, contents_of(config, data)) for config, data in configs]
    now = {_function_names(config.flat(), code): code for config, code in contents if code}
    for names, code in now.items():
        if names in before:
            earlier = [before[names]]
        else:
            earlier = [before[other] for other in before if other not in now and _stems(other) == _stems(names)]
        if earlier and code not in before.values():
            return min((code_changes(each, code) for each in earlier), key=len)
    return []


def _function_names(settings: Mapping[str, Any], code: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(str(settings[name]) for name in sorted({part.partition(",")[0] for part in code}))


def _stems(names: tuple[str, ...]) -> list[str]:
    return [name.partition("#")[0] for name in names]


def _other_data(old: SweepRecord, cells: Sequence[Candidates]) -> list[str]:
    """With data on the grid, a new cell may name the same data as an old one, whose content has since changed."""

    def data_of(settings: Mapping[str, Any]) -> tuple[Any, ...]:
        return tuple(value for name, value in sorted(settings.items()) if name.startswith("data."))

    firsts = [trials[0] for trials in old.by_cell().values() if trials]
    before = {data_of(trial.settings): trial.data_fingerprint for trial in firsts}
    return [
        f"{_DATA}: was {was}, now {each.data_fingerprint} (in {each.cell.name})"
        for each in cells
        if (was := before.get(data_of(each.cell.config.flat()), each.data_fingerprint)) != each.data_fingerprint
    ]
