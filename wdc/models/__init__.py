"""Encoders, the Wasserstein head and its critic, the softmax control and the baselines."""

from wdc.models.classifier import Classifier, build_classifier
from wdc.models.critic import Critic
from wdc.models.head import Output, WassersteinHead

__all__ = ["Classifier", "Critic", "Output", "WassersteinHead", "build_classifier"]
