"""Data as the rest of the package sees it."""

from dataclasses import dataclass, field

import numpy as np

from wdc.config import DataConfig, Modality


@dataclass(frozen=True)
class InputSpec:
    """The form of one input: an image [channels, height, width] or a cloud [points, 3]."""

    modality: Modality
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Split:
    """Some rows of a memory-mapped store, with their labels.

    The store is [rows, variants, *shape]: uint8 for 8-bit images, otherwise floats (images in [0, 1], clouds in
    the unit sphere). There is one variant unless the source comes already corrupted, when each draw picks one.
    """

    store: np.ndarray
    rows: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True)
class Data:
    """A data set, split and ready to train on."""

    spec: InputSpec
    class_names: tuple[str, ...]
    train: Split
    val: Split
    test: Split
    fingerprint: str
    """A digest of the decoded inputs, the labels and the split: the same wherever the files lie."""
    extra_tests: dict[str, Split] = field(default_factory=dict)
    """Further test sets, each reported as `test/accuracy/NAME`."""


@dataclass(frozen=True)
class TrainedOn:
    """What a stored model knows of its data."""

    config: DataConfig
    spec: InputSpec
    class_names: tuple[str, ...]
    fingerprint: str
    seen: np.ndarray | None
    """The sorted 64-bit digests of its training and validation inputs. A format 1 model has none."""
