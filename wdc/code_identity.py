"""Know a user's function by its code and by the values that it reads, and not by its name or its file.

The function is followed into the user's other functions, classes and modules. What belongs to an installed library is
known by its name alone. Comments, docstrings and line numbers do not count.
"""

import dis
import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

_GENERATORS = ("Generator", "RandomState", "Random")  # their state changes with every draw


def parts_of(function: Callable[..., Any]) -> dict[str, str]:
    """A short description of each piece of code and each value that the function depends on, by its name."""
    inner = function
    while isinstance(inner, partial):
        inner = inner.func
    reader = _Reader(inner.__module__ if inspect.isfunction(inner) else None)
    reader.note("the function", function)
    return reader.parts


def digest(content: str | bytes) -> str:
    return hashlib.sha256(ascii(content).encode() if isinstance(content, str) else content).hexdigest()[:12]


class _Reader:
    def __init__(self, own_module: str | None) -> None:
        self.parts: dict[str, str] = {}
        self._own_module = own_module
        self._known: dict[int, tuple[object, str]] = {}  # it holds each object, so that no id is used twice

    def note(self, name: str, value: Any, attributes: tuple[str, ...] = ()) -> None:
        """Record a named value. Of a module, only the `attributes` that the code mentions count."""
        if isinstance(value, ModuleType) and self._is_own(value.__name__, value):
            for attribute in attributes:
                if attribute in vars(value):
                    rest = tuple(other for other in attributes if other != attribute)
                    self.note(f"{name}.{attribute}", vars(value)[attribute], rest)
            return
        text = self._describe(value)
        while self.parts.setdefault(name, text) != text:  # two functions may each have a value of this name
            name += "'"

    def _describe(self, value: Any) -> str:
        """Numbers stand as they are. Text is digested, since it may be a secret."""
        if value is None or isinstance(value, bool | int | float | complex):
            return repr(value)
        if isinstance(value, str | os.PathLike):  # each Ray job runs in a new copy of its folder
            return digest(str(value).removeprefix(f"{Path.cwd()}{os.sep}") if str(value) != str(Path.cwd()) else "")
        if isinstance(value, bytes | bytearray):
            return digest(bytes(value))
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"
            self._known[id(value)] = value, digest(repr(self._content(value)))
        return self._known[id(value)][1]

    def _content(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            steps = dis.get_instructions(value)
            return [(step.opname, self._describe(step.argval)) for step in steps if step.opname != "NOP"]
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, Mapping):
            return [(self._describe(key), self._describe(item)) for key, item in value.items()]
        if isinstance(value, list | tuple):
            return [self._describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(self._describe, value))
        if type(value).__name__ in _GENERATORS:
            return type(value).__name__
        if hasattr(value, "detach") and hasattr(value, "dtype"):  # a tensor's pickle holds its address
            plain = value.detach().cpu().to_dense()
            return self._describe((plain.double() if plain.is_floating_point() else plain).numpy())
        return self._describe(type(value)), self._describe(_state(value))

    def _function(self, function: FunctionType) -> Any:
        closure = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                closure[name] = cell.cell_contents
        if not self._is_own(function.__globals__.get("__name__", "")):  # but it may be a decorator around the user's
            return function.__qualname__, [self._describe(value) for value in closure.values() if callable(value)]
        steps = list(_steps(function.__code__))
        attributes = tuple(dict.fromkeys(step.argval for step in steps if step.opcode in dis.hasname))
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
        values = {each.name: each.default for each in parameters if each.default is not each.empty} | closure
        for step in steps:
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in function.__globals__:
                values.setdefault(step.argval, function.__globals__[step.argval])
            elif step.opname == "IMPORT_NAME" and (module := self._own_import(step.argval, function)):
                values.setdefault(step.argval, module)
        for name, value in (values | vars(function)).items():
            self.note(name, value, attributes)
        return self._describe(function.__code__)

    def _class(self, kind: type) -> Any:
        if not self._is_own(kind.__module__):
            return kind.__qualname__
        for name, value in vars(kind).items():
            if callable(value) or not name.startswith(("__", "_abc_")):
                self.note(f"{kind.__name__}.{name}", value)
        return self._describe(kind.__bases__)

    def _own_import(self, name: str, function: FunctionType) -> ModuleType | None:
        """The module that an import inside a function would give, if it is the user's."""
        package = function.__globals__.get("__package__")
        for candidate in (name, f"{package}.{name}".rstrip(".")) if package else (name,):
            with suppress(ImportError, ValueError):
                spec = importlib.util.find_spec(candidate.partition(".")[0])
                if spec and not _is_installed(spec.origin or ""):
                    return importlib.import_module(candidate)
        return None

    def _is_own(self, name: str, module: ModuleType | None = None) -> bool:
        module = module or sys.modules.get(name)
        if module is None or name in (self._own_module, "__main__"):
            return True
        origin = getattr(getattr(module, "__spec__", None), "origin", None) or getattr(module, "__file__", None)
        return not _is_installed(origin or "")


def _is_installed(origin: str) -> bool:
    """Whether a module's file belongs to Python, to wdc or to an installed library."""
    homes = tuple(f"{folder}{os.sep}" for folder in (Path(os.__file__).parent, Path(__file__).parent))
    in_packages = {"site-packages", "dist-packages"} & {*Path(origin).parts}
    return origin in ("built-in", "frozen") or origin.startswith(homes) or bool(in_packages)


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of some code, and of the functions and comprehensions inside it."""
    for step in dis.get_instructions(code):
        yield step
        if isinstance(step.argval, CodeType):
            yield from _steps(step.argval)


def _state(value: Any) -> Any:
    """What an object holds. Nothing is known of one that cannot be copied, such as a lock or an open file."""
    if inspect.ismethod(value):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return value.fget
    if wrapped := inspect.getattr_static(value, "__wrapped__", None):
        return getattr(value, "__wrapped__", wrapped)
    with suppress(Exception):
        recipe = value.__reduce_ex__(4)
        return recipe if isinstance(recipe, str) else [list(r) if isinstance(r, Iterator) else r for r in recipe]
    return None
