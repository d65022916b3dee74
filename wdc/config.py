"""Every setting of a trial, typed and validated.

A setting left as `None` (`auto` on the command line) is chosen to suit the data by
`wdc.training.resolve`. This module imports no numerical library, so mistakes are reported at once.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from wdc.plugin import Plugin
from wdc.settings import Settings

Modality = Literal["image", "cloud"]
Preset = Literal["none", "rotate", "shuffle", "affine", "crop24", "crop16", "jitter1", "jitter2", "jitter3"]
Kind = Literal["deepwdc", "softmax", "resnet18", "densenet121", "pointnet", "dgcnn"]
Encoder = Literal["gated", "pointwise"]
Stem = Literal["plain", "polar", "cells", "voxels"]
Family = Literal["axis", "orthogonal", "random", "wishart", "learned"]
Function = Annotated[Plugin, PlainValidator(Plugin.of), PlainSerializer(repr)]


class DataConfig(Settings):
    source: str = Field("digits", min_length=1, description="A data set's name, or a path to your own data.")
    archive: str | None = Field(None, description="A named data set's archive or folder, if already on disk.")
    protocol: Literal["mixed", "clean"] = Field(
        "mixed", description="For `cifar10-c`: train on its corruptions, or on clean CIFAR-10."
    )
    image_size: int | None = Field(None, ge=8, le=512, description="Side that images are resized to.")
    points: int | None = Field(None, ge=16, le=65536, description="Points per cloud.")
    val_fraction: float = Field(0.1, gt=0, le=0.5, description="Share of training data held out for validation.")
    test_fraction: float = Field(0.2, gt=0, le=0.5, description="Share held out if the source has no test split.")
    train_fraction: float = Field(1.0, gt=0, le=1, description="Share of the remaining training data to use.")
    split_seed: int = Field(0, ge=0, lt=2**32, description="Seed of the stratified splits.")


class PerturbConfig(Settings):
    preset: Preset = Field("none", description="The perturbation.")
    severity: float = Field(1.0, ge=0, le=10, description="0 is the identity and 1 is the preset.")
    train_severity: float | None = Field(None, ge=0, le=10, description="Severity in training, if it differs.")
    views: int = Field(1, ge=1, le=64, description="Independent perturbed observations of each input.")
    train_views: int | None = Field(None, ge=1, le=64, description="Views in training, if they differ.")
    function: Function | None = Field(None, description="Your own perturbation, as `file.py:name`.")
    angle: float | None = Field(None, ge=0, le=180, description="Largest rotation, in degrees.")
    scale_min: float | None = Field(None, ge=0, le=1e6, description="Smallest random scale factor.")
    scale_max: float | None = Field(None, gt=0, le=1e6, description="Largest random scale factor.")
    cell: int | None = Field(None, ge=1, le=64, description="Images: side of the cells whose pixels are shuffled.")
    shear: float | None = Field(None, ge=0, le=80, description="Images: largest shear, in degrees.")
    crop: float | None = Field(None, gt=0, le=1, description="Images: share of each side that the crop keeps.")
    fill_noise: float | None = Field(None, ge=0, le=100, description="Images: deviation of the uncovered area's noise.")
    keep: float | None = Field(None, gt=0, le=1, description="Clouds: share of the points that is kept.")
    jitter: float | None = Field(None, ge=0, le=100, description="Clouds: the paper's ε; the deviation is 0.25·ε.")


class ModelConfig(Settings):
    kind: Kind = Field("deepwdc", description="DeepWDC, its softmax control or a baseline.")
    encoder: Encoder = Field("gated", description="`pointwise` is the paper's encoder.")
    feature_dim: int | None = Field(None, ge=2, le=1024, description="Dimension d of the feature points.")
    width: int | None = Field(None, ge=4, le=1024, description="Channels of the encoder's trunk.")
    depth: int | None = Field(None, ge=1, le=64, description="Blocks in the encoder's trunk.")
    stem: Stem | None = Field(None, description="How the gated encoder lays out its input.")
    stride: int | None = Field(None, ge=1, le=16, description="Stride of an image model's first layer.")


class TargetConfig(Settings):
    family: Family | None = Field(None, description="How the class covariances Σ are made.")
    rank: int | None = Field(None, ge=1, le=1024, description="Rank r of each Σ.")
    scale: float = Field(1.0, ge=1e-3, le=1e3, description="Trace of each Σ.")
    floor: float = Field(0.05, ge=1e-4, le=1e3, description="Trace of the blur that is added to each label measure.")


class CriticConfig(Settings):
    width: int = Field(64, ge=1, le=16384, description="The critic's capacity: its hidden units.")
    weight: float = Field(0.1, ge=0, le=100, description="λ, the weight of the invariance term.")
    points: int = Field(32, ge=2, le=4096, description="Feature points per input that the critic sees in training.")
    lr: float = Field(0.01, gt=0, description="The critic's learning rate.")


class LossConfig(Settings):
    temperature: float = Field(0.1, gt=0, le=100, description="Starting τ, relative to `target.scale`; it is learned.")
    attraction: float = Field(0.5, ge=0, le=100, description="α, the weight of the distance to the true class.")
    smoothing: float = Field(0.0, ge=0, lt=1, description="Label smoothing of the cross-entropy.")


class TrainConfig(Settings):
    epochs: int = Field(20, ge=1, le=100_000, description="Passes over the training data.")
    seconds: float | None = Field(None, gt=0, description="A wall-clock budget that replaces `train.epochs`.")
    batch_size: int | None = Field(None, ge=2, le=65536, description="Inputs per step, over all workers together.")
    optimizer: Literal["muon", "adamw"] = Field("muon", description="The optimizer of the hidden weight matrices.")
    lr: float | None = Field(None, gt=0, description="Peak learning rate of those matrices.")
    weight_decay: float = Field(0.1, ge=0, le=10, description="Decoupled weight decay of those matrices.")
    augment: bool = Field(True, description="Shift training images and deform training clouds a little.")
    mirror: bool = Field(False, description="Also mirror them. Only for classes that do not depend on handedness.")
    balance: float = Field(0.5, ge=0, le=1, description="Weight each class by its frequency to the minus this power.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seed of the weights, the targets and the training draws.")
    workers: int = Field(1, ge=1, le=1024, description="Data-parallel processes per trial of a sweep.")
    device: Literal["cpu", "cuda"] | None = Field(None, description="By default a GPU, if there is one.")
    precision: Literal["float32", "bfloat16"] | None = Field(
        None, description="Of the trunk in training. By default bfloat16, where the hardware has it."
    )
    threads: int | None = Field(None, ge=1, le=1024, description="CPU threads per process.")
    max_batches: int | None = Field(None, ge=1, description="Cut every epoch and evaluation short, for debugging.")


class BoundsConfig(Settings):
    inputs: int = Field(512, ge=8, description="Most validation inputs that δ and W2 are measured on.")
    final: bool = Field(True, description="Measure the costly bounds at the end of a trial.")
    refit_steps: int = Field(200, ge=0, le=100_000, description="Steps of the critic's final refit.")


class TrackingConfig(Settings):
    enabled: bool = Field(True, description="Record to MLflow. If false, MLflow is not imported.")
    experiment: str = Field("train", min_length=1, description="The MLflow experiment of `wdc train`.")


class Config(Settings):
    """The settings of one trial. `Config.build({"train.epochs": 5})` takes dotted names."""

    data: DataConfig = DataConfig()
    perturb: PerturbConfig = PerturbConfig()
    model: ModelConfig = ModelConfig()
    target: TargetConfig = TargetConfig()
    critic: CriticConfig = CriticConfig()
    loss: LossConfig = LossConfig()
    train: TrainConfig = TrainConfig()
    bounds: BoundsConfig = BoundsConfig()
    tracking: TrackingConfig = TrackingConfig()

    @model_validator(mode="after")
    def _rank_fits(self) -> Self:
        rank, dim, family = self.target.rank, self.model.feature_dim, self.target.family
        if rank and dim and rank > (most := max_rank(family or "wishart", dim, classes=1)):
            raise ValueError(
                f"target.rank={rank} is too high for model.feature_dim={dim}; the nearest valid value is {most}"
            )
        return self


def max_rank(family: Family, feature_dim: int, classes: int) -> int:
    """The highest rank at which a family gives every class its own target; 0 if there is none."""
    if family in ("wishart", "learned"):
        return feature_dim
    if family == "random":
        return feature_dim - 1
    return min(feature_dim // classes, feature_dim - 1)
