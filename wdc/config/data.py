"""The settings that say which data is used, and how it is split."""

from typing import Literal

from wdc.roles import FORM, LOCATION, READING, SPLIT, TRAINED, Marks, setting
from wdc.settings import Settings

Modality = Literal["image", "cloud"]
Axis = Literal["x", "y", "z", "-x", "-y", "-z"]


class DataConfig(Settings):
    source: str = setting(LOCATION, "digits", "A data set's name, or a path to your own data.", min_length=1)
    archive: str | None = setting(
        LOCATION, None, "A named data set's archive or folder, if already on disk.", Marks(belongs_to="data.source")
    )
    protocol: Literal["mixed", "clean"] = setting(
        READING,
        "mixed",
        "For `cifar10-c`: train on its corruptions, or on clean CIFAR-10.",
        Marks(belongs_to="data.source"),
    )
    up: Axis = setting(READING, "z", "The axis that points up in the files of clouds and meshes.")
    image_size: int | None = setting(FORM, None, "Side that images are resized to.", ge=8, le=512)
    points: int | None = setting(FORM, None, "Points per cloud.", ge=16, le=65536)
    val_fraction: float = setting(SPLIT, 0.1, "Share of training data held out for validation.", gt=0, le=0.5)
    test_fraction: float = setting(SPLIT, 0.2, "Share held out if the source has no test split.", gt=0, le=0.5)
    train_fraction: float = setting(
        TRAINED,
        1.0,
        "Share of the remaining training data to use.",
        Marks(evaluate=True, unfair_with="train.max_batches"),
        gt=0,
        le=1,
    )
    split_seed: int = setting(SPLIT, 0, "Seed of the stratified splits.", ge=0, lt=2**32)
