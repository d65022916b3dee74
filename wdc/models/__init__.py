"""Encoders, the Wasserstein head and its critic, the softmax control and the baselines.

They are imported on first use, so that the catalogue of their names can be read without PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wdc.models.classifier import Classifier, build_classifier
    from wdc.models.critic import Critic
    from wdc.models.head import Output, WassersteinHead

__all__ = ["Classifier", "Critic", "Output", "WassersteinHead", "build_classifier"]

_HOMES = {
    "Classifier": "classifier",
    "build_classifier": "classifier",
    "Critic": "critic",
    "Output": "head",
    "WassersteinHead": "head",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"wdc.models.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'wdc.models' has no attribute {name!r}")
