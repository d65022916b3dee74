"""What must stay the same for a sweep's old and new trials to be comparable."""

from collections.abc import Sequence
from typing import Any

from wdc.config import Config
from wdc.errors import UserError
from wdc.settings import differences
from wdc.sweep.record.results import SweepRecord
from wdc.sweep.study.candidates import Candidates
from wdc.sweep.study.plan import Plan
from wdc.sweep.study.space import Space, label

_DATA = "data (its fingerprint)"
# Data is known by its content and not by its path, which changes from one Ray job to the next.
_FREE = ("data.source", "data.archive", "tracking.enabled", "tracking.experiment")
_FREE_UNLESS_TIMED = ("train.workers", "train.threads", "train.device")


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
    changes = differences(old.shared_terms, shared) or [
        f"{change} (in {cell})" for cell in own for change in differences(old.cell_terms.get(cell, {}), own[cell])
    ]
    if changes:
        raise UserError(
            f"The sweep {plan.name} has trials that new ones could not be compared with:\n  "
            + "\n  ".join(changes[:20])
            + "\nPut the settings back to resume it, or start another with --name."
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
    free = _FREE if config.train.seconds else _FREE + _FREE_UNLESS_TIMED
    fixed = {name: label(value) for name, value in config.flat().items() if name not in free}
    return fixed | {name: str(dimension) for name, dimension in space.items()}
