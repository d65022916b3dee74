"""DeepWDC: classify an input by the class Gaussian that is nearest to its measure in Wasserstein distance."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wdc import transport
    from wdc.api import evaluate, load, train
    from wdc.config import Config
    from wdc.errors import UserError
    from wdc.models import WassersteinHead
    from wdc.sweep import Sweep

__all__ = ["Config", "Sweep", "UserError", "WassersteinHead", "evaluate", "load", "train", "transport"]

# Imported on first use, so that `wdc --help` is instant and the head needs neither Ray nor MLflow.
_HOMES = {
    "Config": "config",
    "Sweep": "sweep",
    "UserError": "errors",
    "WassersteinHead": "models",
    "evaluate": "api",
    "load": "api",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"wdc.{_HOMES[name]}"), name)
    if name in ("data", "transport"):
        return import_module(f"wdc.{name}")
    raise AttributeError(f"module 'wdc' has no attribute {name!r}")
