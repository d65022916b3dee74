"""A user's own function as a setting: a name in records, and the function itself on Ray workers."""

import importlib
import importlib.util
import inspect
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from wdc.code_identity import digest, parts_of
from wdc.errors import UserError


class Plugin:
    """A function named as `file.py:name` or `module:name`, and imported only when first used.

    A callable that no such name leads to, such as a lambda, a closure or a partial, is named with its `#digest`.
    """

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
        inner: Any = value
        while isinstance(inner, partial):
            inner = inner.func
        named = inspect.unwrap(inner) if hasattr(inner, "__qualname__") else type(inner)
        place = named.__module__
        if place == "__main__" and inspect.isfunction(named):
            place = Path(named.__code__.co_filename).name
        plugin = cls(f"{place}:{named.__qualname__}", value)
        suffix = plugin.digest[:6]
        if getattr(named, "__globals__", {}).get(named.__qualname__) is not value:
            plugin.name += f"#{suffix}"
        return plugin

    @cached_property
    def parts(self) -> dict[str, str]:
        """Its code and the values that it reads, as they were before wdc first called it."""
        return parts_of(self.function)

    @property
    def digest(self) -> str:
        """The same for equal code and values, wherever they lie."""
        return digest(repr(self.parts))

    @property
    def function(self) -> Callable[..., Any]:
        if self._function is None:
            self._function = _import(self.name)
            _ = self.parts
        return self._function

    def __reduce__(self) -> tuple[Any, ...]:
        return Plugin, (self.name, self.function), {"parts": self.parts}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plugin) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name


def _import(name: str) -> Callable[..., Any]:
    place, _, attribute = name.rpartition(":")
    if "#" in attribute:
        raise UserError(
            f"The function {name} has no name that can be imported. "
            "Pass the function itself from Python, as a setting or as an axis of the grid."
        )
    try:
        # A file's module stays out of sys.modules, so Ray ships its functions by value.
        spec = importlib.util.spec_from_file_location("wdc_plugin", Path(place).expanduser())
        if spec and spec.loader:
            module = importlib.util.module_from_spec(spec)
            # Python's cached bytecode would miss an edit that keeps the file's size and comes within the same second.
            exec(compile(Path(place).expanduser().read_bytes(), spec.origin or place, "exec"), vars(module))
        else:
            module = importlib.import_module(place)
        function: Callable[..., Any] = getattr(module, attribute)
    except Exception as error:  # the user's file may raise anything
        raise UserError(f"Cannot load the function {name}: {error}") from error
    return function
