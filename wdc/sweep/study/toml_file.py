"""A study as a TOML file, read and written."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from wdc.config import Config
from wdc.errors import UserError
from wdc.plugin import Plugin
from wdc.settings import flatten, load_toml, nearest
from wdc.sweep.study.declaration import Sweep
from wdc.sweep.study.options import SearchOptions, SweepConfig
from wdc.sweep.study.space import Choice, Dimension, Range

_KEYS = {"name": str, "trials": int, "settings": dict, "grid": dict, "search": dict, "objectives": dict}
_KINDS = {str: "text", int: "a whole number", dict: "a table"}
_DIMENSION_KEYS = ("values", "low", "high", "log", "when")


def read_study(path: Path) -> Sweep:
    """The sweep that a file declares. Its name is by default the file's."""
    study = load_toml(path)
    for key, value in study.items():
        if key.partition(".")[0] in SweepConfig.model_fields and key not in _KEYS:
            raise UserError(f"{path}: {key} is no key of a study. Put settings under [settings].")
        if key not in _KEYS:
            raise UserError(f"{path}: there is no key {key}. Did you mean {nearest(key, _KEYS)}?")
        if type(value) is not _KEYS[key]:
            raise UserError(f"{path}: {key} must be {_KINDS[_KEYS[key]]}, not {value!r}.")
    search = dict(study.get("search", {}))
    options = {f"search.{key}": search.pop(key) for key in SearchOptions.fields() if key in search}
    return Sweep(
        study.get("name", path.stem),
        settings=flatten(study.get("settings", {})) | options,
        grid=dict(_axes(study.get("grid", {}))),
        search=dict(_dimensions(search)),
        trials=study.get("trials", 1),
        **({"objectives": flatten(study["objectives"])} if "objectives" in study else {}),
    )


def to_toml(sweep: Sweep) -> str:
    """A valid sweep as the text of a file that declares the same study."""
    grid = {
        axis: {text: _plain(flatten(bundle)) for text, bundle in values.items()}
        if isinstance(values, Mapping)
        else [_value(axis, value) for value in values]
        for axis, values in sweep.grid.items()
    }
    tables = {
        "settings": _plain(flatten(sweep.settings)),
        "grid": grid,
        "search": {name: _dimension_entry(name, dimension) for name, dimension in sweep.search.items()},
        "objectives": dict(sweep.objectives),
    }
    lines = [_entry("name", sweep.name), _entry("trials", sweep.trials)]
    for title, table in tables.items():
        lines += ["", f"[{title}]"]
        for key, value in table.items():  # one line each, since the order of axes and of conditions matters
            bundles = value.items() if title == "grid" and isinstance(value, dict) else None
            lines += [f"{_key(key)}.{_entry(*each)}" for each in bundles] if bundles else [_entry(key, value)]
    return "\n".join([*lines, ""])


def _axes(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `model.kind = [...]` as a table `model`. Its lists are axes, and its tables are bundles."""
    for key, value in table.items():
        if not isinstance(value, dict) or not value:
            yield prefix + key, value
            continue
        bundles = {text: inner for text, inner in value.items() if isinstance(inner, dict)}
        if bundles:
            yield prefix + key, bundles
        yield from _axes({leaf: inner for leaf, inner in value.items() if leaf not in bundles}, f"{prefix}{key}.")


def _dimensions(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Dimension]]:
    for key, value in table.items():
        name = prefix + key
        if isinstance(value, dict) and "." not in name and not value.keys() & {*_DIMENSION_KEYS}:
            yield from _dimensions(value, f"{name}.")
        elif name not in Config.fields():
            raise UserError(
                f"[search]: there is no setting {name} to search. "
                f"Did you mean {nearest(name, [*Config.fields(), *SearchOptions.fields()])}?"
            )
        else:
            yield name, _dimension(name, {"values": value} if isinstance(value, list) else value)


def _dimension(name: str, entry: Any) -> Dimension:
    if isinstance(entry, dict):
        if unknown := [key for key in entry if key not in _DIMENSION_KEYS]:
            guess = nearest(unknown[0], _DIMENSION_KEYS)
            raise UserError(f"[search]: {name} has no key {unknown[0]}. Did you mean {guess}?")
        keys, when, log = entry.keys() - {"when"}, entry.get("when", {}), entry.get("log", False)
        if isinstance(when, dict) and keys == {"values"} and isinstance(entry["values"], list):
            return Choice(entry["values"], when=flatten(when))
        if isinstance(when, dict) and keys - {"log"} == {"low", "high"} and isinstance(log, bool):
            return Range(entry["low"], entry["high"], log=log, when=flatten(when))
    raise UserError(
        f"[search]: {name} needs a list of values, {{ values = [...] }} or {{ low = 1, high = 9, log = false }}. "
        'The last two may have a condition, such as when = { model.kind = "deepwdc" }.'
    )


def _dimension_entry(name: str, dimension: Dimension) -> Any:
    when = {
        other: [_value(other, each) for each in allowed]
        if isinstance(allowed, list | tuple)
        else _value(other, allowed)
        for other, allowed in dimension.when.items()
    }
    condition = {"when": when} if when else {}
    if isinstance(dimension, Choice):
        values = [_value(name, value) for value in dimension.values]
        return {"values": values} | condition if when else values
    ends = {"low": _value(name, dimension.low), "high": _value(name, dimension.high)}
    return ends | ({"log": True} if dimension.log else {}) | condition


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _value(name, value) for name, value in settings.items()}


def _value(name: str, value: Any) -> Any:
    """A setting's value as TOML can hold it."""
    held = SweepConfig.build({name: value}).values()[name]
    if isinstance(held, Plugin) and "#" not in held.name:
        return held.name
    if held is not None and not isinstance(held, str | int | float):
        raise UserError(f"{name} is a Python object that no name leads to, so a TOML file cannot hold it.")
    return "auto" if held is None else held


def _entry(key: str, value: Any) -> str:
    return f"{_key(key)} = {_inline(value)}"


def _key(key: str) -> str:
    """Quoted where it has a dot, since TOML would gather dotted keys by their first part and so reorder them."""
    return tomli_w.dumps({key: 0}).rpartition(" = ")[0]


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_entry(*item) for item in value.items())} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")
