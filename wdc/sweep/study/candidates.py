"""The trials that a cell can have, now that the data is known."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from wdc.config import Config, DataConfig, Resolved
from wdc.config.stored import code_of
from wdc.data import Data, load_data
from wdc.errors import UserError
from wdc.models.outside.checks import check_encoder
from wdc.sweep.record.results import SweepRecord
from wdc.sweep.study.encoders import with_each_encoder, with_real_sizes
from wdc.sweep.study.plan import Cell, Plan, require_cells
from wdc.sweep.study.space import Range, choose
from wdc.sweep.study.upgrades import (
    Former,
    check_results_version,
    former_choices,
    recorded_machine,
    with_recorded_defaults,
)
from wdc.training.defaults import automatic_values, describe_trial, resolve
from wdc.training.suite import check_suite

Choices = dict[str, Any]
Identity = tuple[tuple[str, Any], ...]
_PATIENCE = 200  # draws in a row that bring nothing new, before a space counts as used up


@dataclass(frozen=True)
class Candidate:
    """A valid trial that has not been run. Its workers are given `resolved`."""

    config: Config
    resolved: Resolved
    data: Data

    def record(self) -> dict[str, Any]:
        """The fields of its `TrialRecord`, with a new key."""
        return describe_trial(self.config, self.resolved, self.data)


@dataclass(frozen=True)
class Candidates:
    """Turns values of a cell's searched settings into trials."""

    cell: Cell
    load: Callable[[DataConfig], Data]
    former: Former = field(default_factory=dict)
    """The automatic values that the sweep recorded, where this release would choose others."""
    machine: Mapping[str, Any] = field(default_factory=dict)
    """The device and the precision, as far as they are known."""

    def make(self, choices: Mapping[str, Any]) -> Candidate:
        """Raises a `UserError` if the values do not go together, or do not suit the data."""
        config = self.cell.config.updated(choices)
        data = self.load(config.data)
        chosen = automatic_values(config, data).items() if self.former else ()
        recorded = {name: self.former.get((name, value)) for name, value in chosen} | dict(self.machine)
        return Candidate(config, resolve(config, data, recorded), data)

    def on(self, device: str, precision: str) -> "Candidates":
        """For workers with this kind of device, which suits this precision. A recorded precision still holds."""
        before = self.machine.get("train.device")
        if self.cell.config.train.seconds and before not in (None, device):
            raise UserError(
                f"This sweep's trials ran on {before} under train.seconds, so trials on {device} could not be compared "
                f"with them. Leave cluster.gpus_per_worker out, or start another sweep with --name."
            )
        return replace(self, machine={"train.precision": precision, **self.machine, "train.device": device})

    def problem(self, choices: Choices) -> str | None:
        try:
            self.make(choices)
        except UserError as error:
            return str(error)
        return None

    def draws(self, seed: int) -> Iterator[Choices]:
        """Random values without end, valid or not."""
        rng, fixed = random.Random(seed), self.cell.config.flat()
        while True:
            yield choose(self.cell.space, fixed, lambda _, dimension: dimension.draw(rng))

    @property
    def data_fingerprint(self) -> str:
        return self.load(self.cell.config.data).fingerprint


def identity(choices: Choices) -> Identity:
    return tuple(choices.items())


def fit_to_data(plan: Plan, old: SweepRecord | None) -> tuple[Plan, list[Candidates]]:
    """Load the data, leave out the cells that do not suit it, and give no cell more trials than it has values.

    `old` is the sweep that the plan goes on with. What the user left to wdc keeps the values that it recorded.
    """
    load, trials = cache(load_data), old.trials if old else []
    check_results_version(plan.name, trials)
    plan = with_real_sizes(with_recorded_defaults(plan, trials))
    former = former_choices(plan.name, trials, [load(cell.config.data) for cell in plan.cells])
    kept, left_out = [], dict(plan.left_out)
    for cell in plan.cells:
        # The thread count changes rounding, so it is fixed here and recorded, and a replay gets the same.
        config = cell.config.updated({"train.threads": cell.config.train.threads or 1})
        candidates = Candidates(replace(cell, config=config), load, former, recorded_machine(cell, trials))
        for each in with_each_encoder(candidates.cell):  # code that cannot work is a mistake, not a failed trial
            code_of(each)
            check_encoder(each.model, load(config.data).spec)
        try:
            check_suite(config, load(config.data))
            kept.append(replace(candidates, cell=_sized(candidates)))
        except UserError as error:
            left_out[cell.name] = str(error)
    cells = [candidates.cell for candidates in kept]
    require_cells(cells, left_out)
    return replace(plan, cells=cells, left_out=left_out), kept


def _sized(candidates: Candidates) -> Cell:
    cell = candidates.cell
    problems: dict[Identity, str | None] = {}
    valid = misses = 0
    for choices in candidates.draws(seed=0):
        if not choices:  # with nothing to search, the trials differ in their seeds
            candidates.make(choices)
            return replace(cell, space={}, trials=1, seeds=max(cell.seeds, cell.trials))
        misses += 1
        if identity(choices) not in problems:
            problem = problems[identity(choices)] = candidates.problem(choices)
            if not problem:
                valid, misses = valid + 1, 0
                dimensions = [cell.space[name] for name in choices]
                if valid == cell.trials or any(isinstance(d, Range) and not d.whole for d in dimensions):
                    return cell
        if misses == _PATIENCE:
            break
    if not valid:
        raise UserError(next(iter(problems.values())))
    return replace(cell, trials=valid)
