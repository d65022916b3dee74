"""How the settings in a stored record relate to the ones that are asked for now. All of it follows from their roles."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from wdc.config.trial import Config
from wdc.errors import UserError
from wdc.plugin import Plugin
from wdc.roles import LOCATION, former_value, marks_of, role_of


def migrate(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings as this release has them. One that they lack takes the value that gives their old behaviour."""
    return _former_values() | dict(stored)


def fixed(settings: Mapping[str, Any], timed: bool = False) -> dict[str, Any]:
    """The settings that may not change when a run goes on. Under a time budget the hardware is one of them."""
    kept = ("fixed", "free unless timed") if timed else ("fixed",)
    return {name: settings[name] for name, field in Config.fields().items() if role_of(field).resume in kept}


def data_paths(config: Config) -> list[Path]:
    """The files and folders that located settings read their data from."""
    values = config.values()
    places = [values[name] for name, field in Config.fields().items() if role_of(field) is LOCATION]
    return [Path(place) for place in (*places, config.test.source) if place and Path(place).is_absolute()]


def functions_of(config: Config) -> dict[str, Plugin]:
    """The settings that hold the user's own code."""
    return {name: value for name, value in config.values().items() if isinstance(value, Plugin)}


def code_of(config: Config) -> dict[str, str]:
    """The code and values behind the user's own functions. A function that cannot be loaded raises a `UserError`."""
    plugins = functions_of(config)
    return {f"{name}, {part}": text for name, plugin in plugins.items() for part, text in plugin.parts.items()}


def code_changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """A line for each change between two results of `code_of`. Format 1 records hold no code to compare with."""
    lines = []
    for name in {**old, **new} if old else ():
        was, now = old.get(name, "not used"), new.get(name, "not used")
        if was != now:
            lines.append(f"{name}: was {was}, now {now}")
    return lines


def by_content(settings: Mapping[str, Any], code: Mapping[str, str]) -> dict[str, Any]:
    """The settings without the names of functions that `code` describes, since a function may move."""
    described = {part.partition(",")[0] for part in code}
    return {name: "your own" if name in described and value else value for name, value in settings.items()}


def for_evaluation(trained: Config, overrides: Mapping[str, Any]) -> Config:
    """A stored model's settings, changed for scoring it. Refuses a change that only training could make."""
    fields, before, asked = Config.fields(), trained.flat(), Config.build(overrides).flat()
    if refused := [
        name
        for name in overrides
        if not (role_of(fields[name]).evaluate or marks_of(fields[name]).evaluate) and asked[name] != before[name]
    ]:
        raise UserError(
            f"{', '.join(refused)} cannot change after training. Set data.source, perturb.* or test.* instead."
        )
    reset = {name: "auto" for name, field in fields.items() if marks_of(field).belongs_to in overrides}
    return trained.updated(reset, overrides)


def require_consent(stored: Config, given: Mapping[str, Any]) -> None:
    """A record may come from anyone, so the code that it names is run only if the user names it too."""
    for name, value in functions_of(stored).items():
        if name not in given:
            other = marks_of(Config.fields()[name]).belongs_to
            raise UserError(
                f"This was trained with your own function. Pass {name}={value} to run it"
                + (f", or choose a {other}." if other else ".")
            )


@cache
def _former_values() -> dict[str, Any]:
    return {name: former_value(field) for name, field in Config.fields().items()}
