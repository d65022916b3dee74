"""The one training loop, with its evaluation, bounds, checkpoints and stored models."""

from wdc.training.defaults import resolve
from wdc.training.predictor import Prediction, Predictor
from wdc.training.trial import Outcome, Trial

__all__ = ["Outcome", "Prediction", "Predictor", "Trial", "resolve"]
