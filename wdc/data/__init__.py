"""Data: from a name or a path to memory-mapped, labelled splits.

Readers are imported only when the cache is filled, so opening cached data needs NumPy alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wdc.data.loading import load_data, load_test_data
from wdc.data.locating import locate
from wdc.data.types import Data, InputSpec, Split, TrainedOn
from wdc.data.unseen import load_unseen

if TYPE_CHECKING:
    from wdc.data.datasets.torch_datasets import from_torch
    from wdc.data.inputs import prepare, read_inputs

__all__ = [
    "Data",
    "InputSpec",
    "Split",
    "TrainedOn",
    "from_torch",
    "load_data",
    "load_test_data",
    "load_unseen",
    "locate",
    "prepare",
    "read_inputs",
]

_HOMES = {"from_torch": "datasets.torch_datasets", "prepare": "inputs", "read_inputs": "inputs"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"wdc.data.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'wdc.data' has no attribute {name!r}")
