"""A user's own function as a setting: a name in records, and the function itself on Ray workers."""

import importlib
import importlib.util
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wdc.errors import UserError


class Plugin:
    """A function named as `file.py:name` or `module:name`, and imported only when first used."""

    def __init__(self, name: str, function: Callable[..., Any] | None = None) -> None:
        self.name = name
        self._function = function

    @classmethod
    def of(cls, value: object) -> "Plugin":
        """Accept a plugin, its name or a callable."""
        if isinstance(value, cls):
            return value
        if isinstance(value, str) and ":" in value:
            return cls(value)
        if not callable(value):
            raise ValueError("give a function as file.py:name or module:name")
        named = value if inspect.isfunction(value) else type(value)
        place = named.__module__
        if place == "__main__" and inspect.isfunction(value):
            place = Path(value.__code__.co_filename).name
        return cls(f"{place}:{named.__qualname__}", value)

    @property
    def function(self) -> Callable[..., Any]:
        if self._function is None:
            self._function = _import(self.name)
        return self._function

    def __reduce__(self) -> tuple[type["Plugin"], tuple[str, Callable[..., Any]]]:
        return Plugin, (self.name, self.function)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plugin) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


def _import(name: str) -> Callable[..., Any]:
    place, _, attribute = name.rpartition(":")
    try:
        # A file's module stays out of sys.modules, so Ray ships its functions by value.
        spec = importlib.util.spec_from_file_location("wdc_plugin", Path(place).expanduser())
        if spec and spec.loader:
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(place)
        function: Callable[..., Any] = getattr(module, attribute)
    except (ImportError, OSError, AttributeError, SyntaxError) as error:
        raise UserError(f"Cannot load the function {name}: {error}") from error
    return function
