"""The settings of training, and of what is measured and recorded."""

from typing import Literal

from wdc.roles import BOOKKEEPING, FORM, MACHINE, MEASURED, SEED, TRAINED, Formerly, Marks, setting
from wdc.settings import Settings

Precision = Literal["float32", "bfloat16"]
OptimizerName = Literal["muon", "adamw"]


class TrainConfig(Settings):
    epochs: int = setting(TRAINED, 20, "Passes over the training data.", Marks(length=True), ge=1, le=100_000)
    seconds: float | None = setting(
        TRAINED, None, "A wall-clock budget that replaces `train.epochs`.", Marks(length=True), gt=0
    )
    batch_size: int | None = setting(
        TRAINED,
        None,
        "Inputs per step, over all workers together.",
        Marks(evaluate=True, unfair_with="train.max_batches"),
        ge=2,
        le=65536,
    )
    optimizer: OptimizerName | None = setting(
        TRAINED, None, "The optimizer of the hidden weight matrices: by default Muon, or AdamW with an outside encoder."
    )
    lr: float | None = setting(TRAINED, None, "Peak learning rate of those matrices.", gt=0)
    weight_decay: float | None = setting(TRAINED, None, "Decoupled weight decay of those matrices.", ge=0, le=10)
    other_lr: float | None = setting(
        TRAINED, None, "Peak learning rate of the gains, biases and output layers, under Adam.", Formerly(0.002), gt=0
    )
    augment: bool | Literal["robust"] = setting(
        TRAINED, True, "Shift training images and deform training clouds a little, or with `robust` change them much."
    )
    mirror: bool = setting(TRAINED, False, "Also mirror them. Only for classes that do not depend on handedness.")
    balance: float = setting(TRAINED, 0.5, "Weight each class by its frequency to the minus this power.", ge=0, le=1)
    seed: int = setting(SEED, 0, "Seed of the weights, the targets and the training draws.", ge=0, lt=2**32)
    workers: int = setting(MACHINE, 1, "Data-parallel processes per trial of a sweep.", ge=1, le=1024)
    device: Literal["cpu", "cuda"] | None = setting(MACHINE, None, "By default a GPU, if there is one.")
    precision: Precision | None = setting(
        TRAINED, None, "Of the trunk in training. By default bfloat16, where the hardware has it.", Formerly("float32")
    )
    compile: bool = setting(MACHINE, False, "Compile the step, which can take minutes before training starts.")
    threads: int | None = setting(MACHINE, None, "CPU threads per process.", ge=1, le=1024)
    max_batches: int | None = setting(FORM, None, "Cut every epoch and evaluation short, for debugging.", ge=1)


class BoundsConfig(Settings):
    inputs: int = setting(MEASURED, 512, "Most validation inputs that δ and W2 are measured on.", ge=8)
    final: bool = setting(MEASURED, True, "Measure the costly bounds at the end of a trial.")
    refit_steps: int = setting(MEASURED, 200, "Steps of the critic's final refit.", ge=0, le=100_000)


class TrackingConfig(Settings):
    enabled: bool = setting(BOOKKEEPING, True, "Record to MLflow. If false, MLflow is not imported.")
    experiment: str = setting(BOOKKEEPING, "train", "The MLflow experiment of `wdc train`.", min_length=1)
