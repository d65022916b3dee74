"""Change a declared study from outside: one value pins a setting, and several make it an axis."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wdc.config import Config
from wdc.errors import UserError
from wdc.roles import BOOKKEEPING, role_of
from wdc.settings import flatten, nearest
from wdc.sweep.study.options import SweepConfig
from wdc.sweep.study.plan import Axis, Bundles, bundles_of
from wdc.sweep.study.space import typed

if TYPE_CHECKING:
    from wdc.sweep.study.declaration import Sweep


class Several(tuple[Any, ...]):
    """The values of `key=a,b,c`."""


def split_lists(assignments: Mapping[str, str]) -> dict[str, Any]:
    """Command-line settings, with each list as `Several`. A value that needs its commas stays whole."""
    split: dict[str, Any] = {}
    for name, text in assignments.items():
        pieces = Several(piece.strip() for piece in text.split(",") if piece.strip())
        split[name] = pieces if "," in text and pieces and not _is_one_value(name, text, pieces) else text
    return split


def overridden(sweep: "Sweep", overrides: Mapping[str, Any]) -> "Sweep":
    """The same study, apart from the settings and the axes of bundles that `overrides` names."""
    settings, search = flatten(sweep.settings), dict(sweep.search)
    grid: dict[str, Axis] = {
        axis: bundles_of(axis, v) if isinstance(v, Mapping) else v for axis, v in sweep.grid.items()
    }
    changes = flatten(overrides)
    for axis, bundles in grid.items():
        if isinstance(bundles, Mapping) and axis in changes:
            grid[axis] = _picked(axis, bundles, _values(changes.pop(axis)))
    SweepConfig.build({name: value for name, value in changes.items() if not isinstance(value, Several)})
    for name, value in changes.items():
        search.pop(name, None)
        selected = False
        for axis, bundles in grid.items():
            if isinstance(bundles, Mapping) and any(name in bundle for bundle in bundles.values()):
                grid[axis], matched = _selected(bundles, name, _values(value))
                selected |= matched
        if name in grid or (isinstance(value, Several) and not selected):
            grid[name] = list(_values(value))
        if not isinstance(value, Several):
            settings[name] = value
    return replace(sweep, settings=settings, grid=grid, search=search)


def _values(value: Any) -> Sequence[Any]:
    return value if isinstance(value, Several) else [value]


def _picked(axis: str, bundles: Bundles, names: Sequence[str]) -> Bundles:
    for name in names:
        if name not in bundles:
            raise UserError(f"{axis}={name} is not on the grid. Did you mean {nearest(name, bundles)}?")
    return {name: bundles[name] for name in names}


def _selected(bundles: Bundles, name: str, values: Sequence[Any]) -> tuple[Bundles, bool]:
    """`model.kind=softmax` selects the bundles that have it. If some value is in none, the bundles give way."""
    wanted = [typed(name, value) for value in values]
    own = {text: Config.build(bundle).flat()[name] for text, bundle in bundles.items()}
    if all(value in own.values() for value in wanted):
        return {text: bundles[text] for text in bundles if own[text] in wanted}, True
    if len(values) == 1:
        return {
            text: {**bundle, name: values[0]} if name in bundle else bundle for text, bundle in bundles.items()
        }, False
    return {text: {key: bundle[key] for key in bundle if key != name} for text, bundle in bundles.items()}, False


def _is_one_value(name: str, text: str, pieces: Sequence[str]) -> bool:
    """Whether this is a path with commas in it, or a setting such as `data.columns=4,5,6`."""
    field = SweepConfig.fields().get(name)
    if field and role_of(field) is BOOKKEEPING:
        return True
    if any(os.access(Path(place).expanduser(), os.F_OK) for place in (text, text.rpartition(":")[0]) if "," in place):
        return True
    return bool(field) and _is_valid(name, text) and not any(_is_valid(name, piece) for piece in pieces)


def _is_valid(name: str, text: str) -> bool:
    try:
        typed(name, text)
    except UserError:
        return False
    return True
