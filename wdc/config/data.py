"""The settings that say which data is used, and how it is split."""

from typing import Literal

from pydantic import field_validator

from wdc.roles import FORM, LOCATION, READING, SPLIT, TRAINED, Formerly, Marks, setting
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
    layout: Literal["folders", "table", "arrays"] | None = setting(
        READING,
        None,
        "What gives the labels where there is doubt: the folders as they stand, the tables, or all array files.",
        Marks(belongs_to="data.source"),
    )
    subset: str | None = setting(
        READING, None, "Which data set to use, if the source holds several.", Marks(belongs_to="data.source")
    )
    label: str | None = setting(
        READING,
        None,
        "The column or array that holds the labels: its name, or a column's number from 1.",
        Marks(belongs_to="data.source"),
    )
    columns: str | None = setting(
        READING, None, "The x, y and z columns of clouds in text files: three titles, or three numbers from 1."
    )
    up: Axis = setting(READING, "z", "The axis that points up in the files of clouds and meshes.")
    image_size: int | None = setting(FORM, None, "Side that images are resized to.", ge=8, le=1024)
    max_side: int = setting(FORM, 64, "The largest side that `data.image_size=auto` gives.", ge=16, le=1024)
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
    group_copies: bool = setting(
        SPLIT, True, "Draw exact copies as one example, so that none is both trained on and scored.", Formerly(False)
    )

    @field_validator("columns", mode="before")
    @classmethod
    def _three_columns(cls, given: object) -> str | None:
        """`4 5 6`, `a,b,c` or a list, as three names between commas."""
        if given is None:
            return None
        names = given if isinstance(given, list | tuple) else str(given).split("," if "," in str(given) else None)
        names = [str(name).strip() for name in names]
        if len(set(names) - {"", "0"}) != 3 or len(names) != 3:
            raise ValueError("give three different columns, such as 4,5,6")
        return ",".join(names)
