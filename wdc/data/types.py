"""Data as the rest of the package sees it."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from wdc.config import DataConfig, Modality
from wdc.config.data import Axis


@dataclass(frozen=True)
class InputSpec:
    """The form of one input: an image [channels, height, width] or a cloud [points, 3].

    It also says how a file takes that form. The defaults read files as format 1 models had them.
    """

    modality: Modality
    shape: tuple[int, ...]
    scale: tuple[float, float] | None = None
    """The pixel values that become 0 and 1. Without them, each image has the usual range of its type."""
    up: Axis = "z"
    """The axis that points up in the files. It is turned to z."""
    columns: str | None = None
    """The columns of a text file that hold x, y and z, as `data.columns` gives them."""
    lossless: bool = field(default=False, compare=False)
    """Whether all bands and bits are read. Format 1 took a second or fourth band for alpha, and colour at 8 bits."""


@dataclass(frozen=True)
class Split:
    """Some rows of a memory-mapped store, with their labels.

    The store is [rows, variants, *shape]: uint8 for 8-bit images, otherwise floats (images in [0, 1], clouds in
    the unit sphere). There is one variant unless the source comes already corrupted, when each draw picks one.
    """

    store: np.ndarray
    rows: np.ndarray
    labels: np.ndarray
    class_names: tuple[str, ...] = ()
    store_digests: np.ndarray | None = None
    """The digest of each row of the store, if the cache has them."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def digests(self) -> np.ndarray:
        """A uint64 for each input's content, which is the same in any folder or archive."""
        if self.store_digests is not None:
            return self.store_digests[self.rows]
        return np.array([content_digest(self.store[row]) for row in self.rows], dtype=np.uint64)

    @property
    def fingerprint(self) -> str:
        """A digest of the inputs, their row numbers and the names of their labels."""
        labels = [self.class_names[label] if self.class_names else label for label in self.labels.tolist()]
        return short_digest(self.digests.tobytes(), self.rows.astype(np.int64).tobytes(), ascii(labels).encode())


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
    reading: str = "Data in memory"
    """What was read and how, for the summary."""

    @cached_property
    def seen(self) -> np.ndarray:
        """The sorted digests of the training and validation inputs."""
        return np.union1d(self.train.digests, self.val.digests)

    @property
    def summary(self) -> str:
        """Two lines on what was understood of the data."""
        counts = f"{len(self.train):,} to train on, {len(self.val):,} to validate and {len(self.test):,} to test"
        names = ", ".join([*self.class_names[:5], "…"] if len(self.class_names) > 6 else self.class_names)
        return f"{self.reading}.\n{len(self.class_names):,} classes ({names}): {counts}."


@dataclass(frozen=True)
class TrainedOn:
    """What a stored model knows of its data."""

    config: DataConfig
    spec: InputSpec
    class_names: tuple[str, ...]
    fingerprint: str
    seen: np.ndarray | None
    """The sorted 64-bit digests of its training and validation inputs. A format 1 model has none."""


def content_digest(values: np.ndarray) -> int:
    """64 bits for an array's shape and values, whatever their type."""
    if values.dtype != np.uint8:
        values = values.astype(np.float64) + 0.0  # -0.0 becomes 0.0
        if values.min() >= 0 and values.max() <= 255 and (values == values.round()).all():
            values = values.astype(np.uint8)
    digest = hashlib.sha256(repr(values.shape).encode())
    digest.update(np.ascontiguousarray(values).data)
    return int.from_bytes(digest.digest()[:8])


def short_digest(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(pieces)).hexdigest()[:16]
