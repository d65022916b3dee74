"""Load large libraries without the garbage collector scanning them, which takes a third of their time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


def import_quickly(name: str) -> None:
    """Import a module, and leave the collector as it was."""
    with lasting_objects():
        import_module(name)
    gc.unfreeze()


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Collect no garbage in this block. Later collections skip all that exists at its end, until `gc.unfreeze()`."""
    with collector_paused():
        yield
        gc.freeze()


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
