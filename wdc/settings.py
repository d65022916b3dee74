"""Settings as users write them: dotted names, `key=value` arguments, TOML files and helpful errors."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from wdc.errors import UserError

_LIMITS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class Settings(BaseModel):
    """An immutable group of settings, which may hold further groups."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    @cache
    def fields(cls) -> dict[str, FieldInfo]:
        """Every setting, by its dotted name."""
        found: dict[str, FieldInfo] = {}
        for name, field in cls.model_fields.items():
            if isinstance(group := field.annotation, type) and issubclass(group, Settings):
                found |= {f"{name}.{inner}": info for inner, info in group.fields().items()}
            else:
                found[name] = field
        return found

    @classmethod
    def build(cls, *layers: Mapping[str, Any]) -> Self:
        """Validate nested or dotted settings, later layers winning. All mistakes come in one `UserError`."""
        fields = cls.fields()
        nested: dict[str, Any] = {}
        problems = []
        for name, value in {k: v for layer in layers for k, v in flatten(layer).items()}.items():
            if name not in fields:
                problems.append(f"There is no setting {name}. Did you mean {_nearest_name(name, fields)}?")
                continue
            *groups, leaf = name.split(".")
            node = nested
            for group in groups:
                node = node.setdefault(group, {})
            if isinstance(value, os.PathLike):
                value = os.fspath(value)
            if not (isinstance(value, str) and value == "auto"):
                node[leaf] = value
        try:
            settings = cls.model_validate(nested)
        except ValidationError as error:
            problems += [_explain(details, fields) for details in error.errors()]
        if problems:
            raise UserError("\n".join(problems))
        return settings

    def flat(self) -> dict[str, Any]:
        """Every setting by its dotted name, as JSON values."""
        return flatten(self.model_dump(mode="json"))

    def values(self) -> dict[str, Any]:
        """Every setting by its dotted name, as it is held."""
        return flatten({name: value.values() if isinstance(value, Settings) else value for name, value in self})

    def given(self) -> list[str]:
        """The settings that were set, and not left to their defaults."""
        return list(flatten(self.model_dump(exclude_unset=True)))

    def updated(self, *layers: Mapping[str, Any]) -> Self:
        """A validated copy with some settings changed."""
        values = self.values()
        return self.build({name: values[name] for name in self.given()}, *layers)


def flatten(nested: Mapping[str, Any]) -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`."""
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{inner}": leaf for inner, leaf in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def parse_assignments(arguments: Iterable[str]) -> dict[str, str]:
    """`["a.b=1"]` as `{"a.b": "1"}`. Values stay text until the setting's type reads them."""
    assignments = {}
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if not equals:
            raise UserError(f"Expected a setting as key=value, but got {argument!r}.")
        assignments[name.strip()] = value
    return assignments


def load_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the settings in {path}: {error}") from error


def read_toml(path: Path) -> dict[str, Any]:
    """The dotted settings of a TOML file."""
    return flatten(load_toml(path))


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """One line for each dotted setting that both name and whose value has changed."""
    return [f"{name}: was {old[name]}, now {new[name]}" for name in old if name in new and old[name] != new[name]]


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that is spelt most like `word`."""
    return difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=0)[0]


def _nearest_name(name: str, names: Iterable[str]) -> str:
    same_leaf = [known for known in names if known.rpartition(".")[2] == name.rpartition(".")[2]]
    return nearest(name, same_leaf or names)


def choices_of(annotation: Any) -> list[str]:
    """The values that a setting of this type can take, if they are listed."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices_of(part)]


def _explain(error: ErrorDetails, fields: Mapping[str, FieldInfo]) -> str:
    name = ".".join(map(str, error["loc"]))
    reason = error["msg"].removeprefix("Value error, ")
    if name not in fields:
        return f"{reason}."
    given = f"{name}={error['input']}"
    if choices := choices_of(fields[name].annotation):
        guess = nearest(str(error["input"]), choices)
        return f"{given} is not a choice. Did you mean {guess}? The choices are {', '.join(choices)}."
    for bound, limit in error.get("ctx", {}).items():
        if bound in _LIMITS:
            return f"{given} is out of range: it must be {_LIMITS[bound]} {limit:g}."
    return f"{given}: {reason[0].lower()}{reason[1:]}."
