"""Every kind of model behind one interface."""

import math

import torch
from torch import Tensor, nn

from wdc.config import Config
from wdc.data.types import InputSpec
from wdc.models import baselines
from wdc.models.head import Output, Pooled, WassersteinHead
from wdc.models.stems import Standardise
from wdc.models.trunks import build_trunk


class Classifier(nn.Module):
    """A body that gives features for a Wasserstein head or, where there is no head, logits.

    `temperature` divides the logits. It is 1 until training is over.
    """

    def __init__(self, body: nn.Module, head: WassersteinHead | None = None) -> None:
        super().__init__()
        self.standardise, self.body, self.head = Standardise(), body, head
        self.temperature = 1.0

    def forward(self, observations: Tensor) -> Output:
        """Classify [B, views, ...]. DeepWDC pools the views' points; the others average their probabilities."""
        batch, views = observations.shape[:2]
        inputs = self.standardise(observations.flatten(0, 1))
        if inputs.ndim == 4:
            inputs = inputs.contiguous(memory_format=torch.channels_last)
        features = self.body(inputs)
        if self.head:
            output = self.head(features, views)
        else:
            log_probabilities = features.float().log_softmax(-1).unflatten(0, (batch, views))
            output = Output(log_probabilities.logsumexp(1) - math.log(views))
        return output._replace(logits=output.logits / self.temperature)


def build_classifier(config: Config, spec: InputSpec, classes: int) -> Classifier:
    """A model of resolved settings, with weights from torch's global generator."""
    model = config.model
    assert model.width and model.stride
    if model.kind in ("resnet18", "densenet121"):
        classifier = Classifier(getattr(baselines, model.kind)(spec.shape[0], classes, model.stride))
    elif model.kind in ("pointnet", "dgcnn"):
        network = baselines.PointNet if model.kind == "pointnet" else baselines.DGCNN
        classifier = Classifier(network(classes, model.width))
    else:
        trunk, channels = build_trunk(config, spec)
        if model.kind == "softmax":
            classifier = Classifier(nn.Sequential(trunk, Pooled(channels, classes)))
        else:
            classifier = Classifier(trunk, _head(config, channels, classes))
    for module in classifier.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    return classifier


def _head(config: Config, channels: int, classes: int) -> WassersteinHead:
    return WassersteinHead(
        channels,
        classes,
        feature_dim=config.model.feature_dim,
        **config.target.model_dump(),
        temperature=config.loss.temperature,
        attraction=config.loss.attraction,
        critic_width=config.critic.width,
        critic_weight=config.critic.weight,
        critic_points=config.critic.points,
        gated=config.model.encoder == "gated",
        channels_last=True,
        seed=config.train.seed,
    )
