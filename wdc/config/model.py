"""The settings of the model and of its objective."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import PlainSerializer, PlainValidator

from wdc.models.catalogue import MODELS
from wdc.plugin import Plugin
from wdc.roles import TRAINED, Formerly, setting
from wdc.settings import Settings, nearest

if TYPE_CHECKING:
    Kind = str
else:
    Kind = Literal[*MODELS]
Pooling = Literal["mean", "max", "both"]
Stem = Literal["plain", "polar", "cells", "bands", "voxels", "patches"]
Family = Literal["axis", "orthogonal", "random", "wishart", "learned"]

_BUILT_IN, _TIMM = ("gated", "pointwise"), "timm:"
_ANSWERS = dict.fromkeys(("true", "yes", "1", "hub"), True) | dict.fromkeys(("false", "no", "0", "none"), False)


def _encoder(value: object) -> str | Plugin:
    if isinstance(value, str) and (value in _BUILT_IN or (value.startswith(_TIMM) and value != _TIMM)):
        return value
    if isinstance(value, Plugin) or callable(value) or (isinstance(value, str) and ":" in value[:-1]):
        return Plugin.of(value)
    guess = nearest(str(value), _BUILT_IN)
    raise ValueError(f"that is not a choice. Did you mean {guess}? Give gated, pointwise, timm:NAME or file.py:name")


def _pretrained(value: object) -> bool | str:
    if not isinstance(value, bool | str) or value == "":
        raise ValueError("give true, false or a folder")
    return _ANSWERS.get(str(value).lower(), str(Path(str(value)).expanduser().absolute()))


Encoder = Annotated[str | Plugin, PlainValidator(_encoder), PlainSerializer(str)]
Pretrained = Annotated[bool | str, PlainValidator(_pretrained)]


class ModelConfig(Settings):
    kind: Kind = setting(TRAINED, "deepwdc", "DeepWDC, its softmax control or a baseline.")
    encoder: Encoder = setting(
        TRAINED, "gated", "`gated`, the paper's `pointwise`, `timm:NAME`, or your own as `file.py:name`."
    )
    pretrained: Pretrained | None = setting(
        TRAINED, None, "An outside encoder's weights: `true` (timm's default), `false`, or a folder that holds them."
    )
    freeze: bool = setting(TRAINED, False, "Leave an outside encoder as it is, and train only the head.")
    input_size: int | None = setting(
        TRAINED, None, "Side that an outside encoder's images get after the perturbation.", ge=8, le=2048
    )
    feature_dim: int | None = setting(TRAINED, None, "Dimension d of the feature points.", ge=2, le=1024)
    width: int | None = setting(TRAINED, None, "Channels of the encoder's trunk.", ge=4, le=1024)
    depth: int | None = setting(TRAINED, None, "Blocks in the encoder's trunk.", ge=1, le=64)
    stem: Stem | None = setting(TRAINED, None, "How the gated encoder lays out its input.")
    stride: int | None = setting(TRAINED, None, "Stride of an image model's first layer.", ge=1, le=16)
    pooling: Pooling = setting(TRAINED, "mean", "How the softmax control pools its feature points.", Formerly("both"))
    symmetric: bool | None = setting(
        TRAINED, None, "Outside training, show the model each input and its mirror image as two views.", Formerly(False)
    )

    @property
    def outside(self) -> bool:
        """Whether the model has an encoder that is timm's or the user's."""
        return MODELS[self.kind].has_encoder and self.encoder not in _BUILT_IN

    @property
    def timm_name(self) -> str | None:
        return self.encoder.removeprefix(_TIMM) if self.outside and isinstance(self.encoder, str) else None

    @property
    def is_pretrained(self) -> bool:
        return self.outside and bool(self.timm_name if self.pretrained is None else self.pretrained)

    @property
    def fine_tuned(self) -> bool:
        return self.is_pretrained and not self.freeze


class TargetConfig(Settings):
    family: Family | None = setting(TRAINED, None, "How the class covariances Σ are made.")
    rank: int | None = setting(TRAINED, None, "Rank r of each Σ.", ge=1, le=1024)
    scale: float = setting(TRAINED, 1.0, "Trace of each Σ.", ge=1e-3, le=1e3)
    floor: float | None = setting(
        TRAINED, None, "Trace of the blur that is added to each label measure.", ge=1e-4, le=1e3
    )


class CriticConfig(Settings):
    width: int = setting(TRAINED, 64, "The critic's capacity: its hidden units.", ge=1, le=16384)
    weight: float = setting(TRAINED, 0.1, "λ, the weight of the invariance term.", ge=0, le=100)
    points: int = setting(TRAINED, 32, "Feature points per input that the critic sees in training.", ge=2, le=4096)
    lr: float = setting(TRAINED, 0.01, "The critic's learning rate.", gt=0)


class LossConfig(Settings):
    temperature: float = setting(TRAINED, 0.1, "Starting τ, relative to `target.scale`; it is learned.", gt=0, le=100)
    attraction: float = setting(TRAINED, 0.5, "α, the weight of the distance to the true class.", ge=0, le=100)
    radius: float | None = setting(
        TRAINED, None, "β, the weight of the term that keeps each input's √δ small.", Formerly(0.0), ge=0, le=100
    )
    smoothing: float | None = setting(TRAINED, None, "Label smoothing of the cross-entropy.", ge=0, lt=1)


def max_rank(family: Family, feature_dim: int, classes: int) -> int:
    """The highest rank at which a family gives every class its own target; 0 if there is none."""
    if family in ("wishart", "learned"):
        return feature_dim
    if family == "random":
        return feature_dim - 1
    return min(feature_dim // classes, feature_dim - 1)
