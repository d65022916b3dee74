"""The trials that a cell can have, now that the data is known."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from wdc.config import Config, DataConfig
from wdc.data import Data, load_data
from wdc.errors import UserError
from wdc.sweep.study.plan import Cell, Plan, require_cells
from wdc.sweep.study.space import Range, choose
from wdc.training import resolve

Choices = dict[str, Any]
Identity = tuple[tuple[str, Any], ...]
_PATIENCE = 200  # draws in a row that bring nothing new, before a space counts as used up


@dataclass(frozen=True)
class Candidate:
    """A valid trial that has not been run."""

    config: Config
    resolved: Config
    data_fingerprint: str


@dataclass(frozen=True)
class Candidates:
    """Turns values of a cell's searched settings into trials."""

    cell: Cell
    load: Callable[[DataConfig], Data]

    def make(self, choices: Mapping[str, Any]) -> Candidate:
        """Raises a `UserError` if the values do not go together, or do not suit the data."""
        config = self.cell.config.updated(choices)
        data = self.load(config.data)
        return Candidate(config, resolve(config, data), data.fingerprint)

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


def fit_to_data(plan: Plan) -> tuple[Plan, list[Candidates]]:
    """Load the data, leave out the cells that do not suit it, and give no cell more trials than it has values."""
    load = cache(load_data)
    kept, left_out = [], dict(plan.left_out)
    for cell in plan.cells:
        # The thread count changes rounding, so it is fixed here and recorded, and a replay gets the same.
        config = cell.config.updated({"train.threads": cell.config.train.threads or 1})
        load(config.data)
        if config.perturb.function:
            _ = config.perturb.function.function  # a file that cannot be imported is a mistake, not a failed trial
        candidates = Candidates(replace(cell, config=config), load)
        try:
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
