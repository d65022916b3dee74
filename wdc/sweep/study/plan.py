"""From a declaration and its overrides to validated cells. It reads no data, so mistakes are reported at once."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from wdc.config import Config
from wdc.errors import UserError
from wdc.settings import flatten
from wdc.sweep.record.ledger import sweep_folder
from wdc.sweep.record.results import Direction, Objective
from wdc.sweep.study.fairness import check_fair
from wdc.sweep.study.options import ClusterOptions, SearchOptions, SweepConfig
from wdc.sweep.study.space import Space, checked, label, typed

Bundles = Mapping[str, Mapping[str, Any]]
Axis = Sequence[Any] | Bundles


@dataclass(frozen=True)
class Cell:
    """One point of the grid. Its trials compete with each other and with no others."""

    name: str
    labels: dict[str, str]
    """By axis."""
    grid: dict[str, Any]
    """The settings that its place in the grid gives it."""
    config: Config
    """Its settings, apart from the searched ones."""
    space: Space
    trials: int
    seeds: int

    @property
    def planned(self) -> int:
        return self.trials + self.seeds - 1


@dataclass(frozen=True)
class Plan:
    """Everything that one run of a sweep has been asked for."""

    name: str
    config: Config
    """The settings before the grid and the search change any."""
    cells: list[Cell]
    space: Space
    objectives: list[Objective]
    search: SearchOptions
    cluster: ClusterOptions
    left_out: dict[str, str] = field(default_factory=dict)
    """The cells in which no trial can be valid, with the reasons."""


def make_plan(
    name: str,
    settings: Mapping[str, Any],
    grid: Mapping[str, Axis],
    search: Space,
    objectives: Mapping[str, Direction],
    trials: int,
) -> Plan:
    sweep_folder(name)
    if trials < 1:
        raise UserError(f"--trials {trials} is out of range: it must be at least 1.")
    given = flatten(settings)
    everything = SweepConfig.build(given)
    base = {key: value for key, value in given.items() if key in Config.fields()}
    config, space = Config.build(base), checked(search)
    if both := [key for key in space if key in grid]:
        raise UserError(f"{both[0]} is both searched and an axis of the grid. Choose one.")

    axes = {axis: _points(axis, values) for axis, values in grid.items()}
    cells, left_out = [], {}
    for labels in itertools.product(*axes.values()):
        place = dict(zip(axes, labels, strict=True))
        own = {key: value for axis in axes for key, value in axes[axis][place[axis]].items()}
        title = " ".join(
            text if isinstance(grid[axis], Mapping) else _title(axis, text) for axis, text in place.items()
        )
        try:
            cell_config = Config.build(base, own)
        except UserError as error:
            left_out[title] = str(error)
            continue
        flat = cell_config.flat()
        own_space = {key: dimension for key, dimension in space.items() if key not in own}
        own_grid = {key: flat[key] for key in own}
        cells.append(Cell(title or "all", place, own_grid, cell_config, own_space, trials, everything.search.seeds))
    require_cells(cells, left_out)
    goals = [Objective(*item) for item in objectives.items()]
    check_fair(goals, space, [cell.config for cell in cells])
    return Plan(
        name, config, [_located(cell) for cell in cells], space, goals, everything.search, everything.cluster, left_out
    )


def require_cells(cells: Sequence[Cell], left_out: Mapping[str, str]) -> None:
    """A grid may hold combinations that make no sense, but not only those."""
    if not cells:
        raise UserError(next(iter(left_out.values())))


def _located(cell: Cell) -> Cell:
    """With absolute paths, since workers have other working directories."""
    from wdc.data.datasets.benchmarks import located  # it imports NumPy, which most mistakes need not wait for

    return replace(cell, config=located(cell.config))


def bundles_of(axis: str, values: Mapping[str, Any]) -> Bundles:
    """An axis of named bundles, each with dotted settings."""
    if not all(isinstance(bundle, Mapping) for bundle in values.values()):
        raise UserError(f"Each bundle of the grid axis {axis} must be a dictionary of settings.")
    return {str(text): flatten(bundle) for text, bundle in values.items()}


def _points(axis: str, values: Axis) -> Bundles:
    """The settings at each point of an axis, by label."""
    if isinstance(values, str) or not isinstance(values, Sequence | Mapping) or not values:
        raise UserError(f"The grid axis {axis} needs a list of values, or named bundles of settings.")
    if not isinstance(values, Mapping):
        return {label(typed(axis, value)): {axis: value} for value in values}
    bundles = bundles_of(axis, values)
    for bundle in bundles.values():
        Config.build(bundle)  # a mistake in one is reported, and does not just leave its cells out
    return bundles


def _title(name: str, text: str) -> str:
    leaf = name.rpartition(".")[2]
    unique = sum(other.endswith(f".{leaf}") for other in Config.fields()) == 1
    return f"{leaf if unique else name}={text}"
