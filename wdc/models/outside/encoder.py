"""An outside encoder as a trunk, which gives features at many points: [B, ...] -> [B, N, channels]."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import safetensors.torch
import torch
from torch import Tensor, nn

from wdc.config.model import ModelConfig
from wdc.data.types import InputSpec
from wdc.errors import UserError
from wdc.models.outside.resize import resize
from wdc.models.outside.timm_models import TimmFeatures, description
from wdc.plugin import Plugin

_MAPS = {
    "image": "[batch, channels, height, width] or [batch, tokens, channels]",
    "cloud": "[batch, points, channels] or [batch, channels, points]",
}


class OutsideEncoder(nn.Module):
    """It takes images in [0, 1], or standardised clouds. Building it runs it once, to learn its `channels`."""

    def __init__(self, model: ModelConfig, spec: InputSpec) -> None:
        super().__init__()
        self.model, self.spec = model, spec
        self.resize: nn.Module = nn.Identity()
        if name := model.timm_name:
            side = model.input_size or description(name).input_size[-1]
            with self.blamed(f"while it was built for model.input_size={side}"):
                self.network: nn.Module = TimmFeatures(name, spec.shape, side)
        else:
            if spec.modality == "image":
                self.resize = resize(spec.shape, model.input_size)
            self.network = self._own_network()
        with torch.no_grad():
            inputs = self.resize(examples(spec))
            features = self._feature_map(self.network.eval(), inputs)
            self.channel_axis = -1 if name else self._channel_axis(inputs, features)
        self.channels = features.shape[self.channel_axis]
        if features[0].numel() < 2 * self.channels:
            advice = " Raise model.input_size, or leave out its last pooling." * (spec.modality == "image")
            raise self._refusal(f"gave one position for each input, as {list(features.shape)}.{advice}")
        if model.freeze:
            self.requires_grad_(False)
        self.train()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(self.resize(inputs).contiguous()).movedim(self.channel_axis, -1).flatten(1, -2)

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder keeps its BatchNorm statistics too, and has no dropout."""
        return super().train(mode and not self.model.freeze)

    def load_pretrained(self, file: bytes) -> None:
        try:
            weights = safetensors.torch.load(file)
        except safetensors.SafetensorError as error:
            raise UserError(
                f"The weights of {self.model.encoder} are not a whole safetensors file ({error}). wdc reads no "
                "pickles, so convert a .pth or .bin file with safetensors.torch.save_file."
            ) from error
        try:
            with torch.random.fork_rng([]):
                if isinstance(self.network, TimmFeatures):
                    self.network.load_pretrained(weights)
                else:
                    self.network.load_state_dict(weights)
        except (RuntimeError, KeyError, ValueError) as error:
            reason = " ".join(str(error).split())[:300]
            raise UserError(f"The weights in model.pretrained do not fit {self.model.encoder}: {reason}") from error

    @contextmanager
    def blamed(self, when: str) -> Iterator[None]:
        """Turn whatever the encoder's code raises into a refusal."""
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            raise self._refusal(f"raised {type(error).__name__} {when}: {str(error)[:500].rstrip('.')}.") from error

    def _own_network(self) -> nn.Module:
        assert isinstance(self.model.encoder, Plugin)
        function, shape = self.model.encoder.function, tuple(self.resize(examples(self.spec)).shape[1:])
        if isinstance(function, nn.Module):
            raise self._refusal("is a module. Give a function that makes it, such as lambda shape: module.")
        with self.blamed(f"when it was called with the shape {shape}"):
            network = function(shape)
            if not isinstance(network, nn.Module):
                raise self._refusal(f"returned {type(network).__name__}, which is no torch.nn.Module.")
            # The function may return the same module each time, and one trial must not train the next one's.
            return copy.deepcopy(network).cpu()

    def _feature_map(self, network: nn.Module, inputs: Tensor) -> Tensor:
        with self.blamed(f"on a batch of {list(inputs.shape)}"):
            features = network(inputs)
        if not isinstance(features, Tensor) or not features.is_floating_point():
            raise self._refusal(f"gave {getattr(features, 'dtype', type(features).__name__)}, and no tensor of floats.")
        if features.shape[:1] != inputs.shape[:1] or features.ndim < 3 or not features.numel():
            pooled = ", which is a pooled vector" * (features.ndim == 2 and len(features) == len(inputs))
            raise self._refusal(f"gave {list(features.shape)} for a batch of {list(inputs.shape)}{pooled}.")
        return features

    def _channel_axis(self, inputs: Tensor, features: Tensor) -> int:
        """The axis that keeps its length when the input grows. Where that does not tell, it is the usual one."""
        other = features
        if self.spec.modality == "cloud":  # perturbations change the number of points, so this must work
            other = self._feature_map(self.network, torch.cat([inputs, -inputs], 1))
        else:
            with suppress(UserError):
                other = self._feature_map(self.network, inputs.repeat(1, 1, 2, 2))
        kept = [axis for axis in range(1, min(features.ndim, other.ndim)) if other.shape[axis] == features.shape[axis]]
        return kept[0] if len(kept) == 1 else -1 if features.ndim == 3 else 1

    def _refusal(self, fault: str) -> UserError:
        inputs = "images [batch, channels, height, width]"
        if self.spec.modality == "cloud":
            inputs = "clouds [batch, points, 3] of any number of points"
        return UserError(
            f"model.encoder={self.model.encoder} {fault}\nExpected: a function that takes one input's shape and "
            f"returns a module. The module takes {inputs}, and gives a feature map from before any pooling: "
            f"{_MAPS[self.spec.modality]}."
            if isinstance(self.model.encoder, Plugin)
            else f"model.encoder={self.model.encoder} {fault}\nExpected: a feature map, as {_MAPS['image']}."
        )


def examples(spec: InputSpec) -> Tensor:
    """Three fixed inputs, in the range that an encoder gets."""
    values = torch.rand(3, *spec.shape, generator=torch.Generator().manual_seed(0))
    return values if spec.modality == "image" else 2 * values - 1


def outside_encoder(classifier: nn.Module) -> OutsideEncoder | None:
    return next((module for module in classifier.modules() if isinstance(module, OutsideEncoder)), None)
