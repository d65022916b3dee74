"""Every kind of model behind one interface."""

import math

import torch
from torch import Tensor, nn

from wdc.config import Resolved
from wdc.data.types import InputSpec
from wdc.models.catalogue import MODELS
from wdc.models.head import Output, WassersteinHead
from wdc.models.outside.encoder import outside_encoder
from wdc.models.stems import Standardise
from wdc.perturb.augment import mirrored


class Classifier(nn.Module):
    """A body that gives features for a Wasserstein head or, where there is no head, logits.

    `temperature` divides the logits. It is 1 until training is over. In evaluation, a `symmetric` classifier adds the
    mirror image of each view as a further view.
    """

    def __init__(self, body: nn.Module, head: WassersteinHead | None = None) -> None:
        super().__init__()
        self.standardise: nn.Module = Standardise()
        self.body, self.head = body, head
        self.temperature, self.symmetric = 1.0, False

    def forward(self, observations: Tensor) -> Output:
        """Classify [B, views, ...]. DeepWDC pools the views' points; the others average their probabilities."""
        if self.symmetric and not self.training:
            observations = torch.cat([observations, mirrored(observations, images=observations.ndim == 5)], 1)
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
        return output if self.temperature == 1 else output._replace(logits=output.logits / self.temperature)


def build_classifier(config: Resolved, spec: InputSpec, classes: int, weights: bytes | None = None) -> Classifier:
    """A model with weights from torch's global generator. `weights` is a safetensors file for its outside encoder."""
    built = MODELS[config.model.kind].build(config, spec, classes)
    classifier = built if isinstance(built, Classifier) else Classifier(built)
    classifier.symmetric = config.model.symmetric
    if encoder := outside_encoder(classifier):
        if weights is not None:
            encoder.load_pretrained(weights)
        if spec.modality == "image":
            classifier.standardise = nn.Identity()
        if not config.model.timm_name:  # the user's code may count on the usual layout in memory
            return classifier
    for module in classifier.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    return classifier
