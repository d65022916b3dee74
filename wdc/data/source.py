"""What every reader hands to the cache: labelled examples that are not yet decoded."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wdc.errors import UserError

TRAIN, VAL, TEST = range(3)
MAX_EXAMPLES = 10_000_000
MAX_CLASSES = 1_000
PART_NAMES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
}
INPUT_NAMES = ("img", "image", "images", "points", "cloud", "pointcloud", "x", "data", "inputs")
LABEL_NAMES = ("label", "labels", "fine_label", "y", "target", "targets", "class", "category")

Example = tuple[str, Any]
"""A name for messages, and a path, an encoded image, a Pillow image or an array."""


@dataclass(frozen=True)
class Shard:
    """Examples of one split. Integer labels index `class_names`, if there are any."""

    name: str
    part: int
    labels: np.ndarray
    examples: Callable[[], Iterable[Example]]
    class_names: Sequence[str] = ()


@dataclass(frozen=True)
class Source:
    """A whole data set. `examples` is called twice, to choose a size and to decode, so nothing is held in memory."""

    class_names: tuple[str, ...]
    labels: np.ndarray
    parts: np.ndarray
    examples: Callable[[], Iterable[Example]]
    variants: tuple[str, ...] = ()
    """Names of the versions that each row comes in. `examples` yields a row's versions one after another."""
    problems: tuple[str, ...] = ()
    """Faults found so far, reported together with those that decoding finds."""
    notes: tuple[str, ...] = ()
    """What was left out, repeated as a warning whenever the data is opened."""


def combine(shards: Sequence[Shard]) -> Source:
    """Join shards by class name, so that a class which one of them lacks shifts no label."""
    if (count := sum(len(shard.labels) for shard in shards)) > MAX_EXAMPLES:
        raise UserError(f"The data has {count:,} examples, and the limit is {MAX_EXAMPLES:,}.")
    coded = [_code(shard) for shard in shards]
    declared = [class_name(name) for shard in shards for name in shard.class_names]
    found = sorted({name for names, _ in coded for name in names}, key=natural_order)
    index = {name: label for label, name in enumerate(dict.fromkeys(declared + found))}
    if len(index) > MAX_CLASSES:
        raise UserError(f"The data has {len(index):,} classes, and the limit is {MAX_CLASSES:,}.")

    def examples() -> Iterator[Example]:
        for shard in shards:
            yield from shard.examples()

    labels = [np.array([index[name] for name in names], dtype=np.int64)[codes] for names, codes in coded]
    parts = [np.full(len(shard.labels), shard.part, dtype=np.int8) for shard in shards]
    return Source(tuple(index), np.concatenate(labels), np.concatenate(parts), examples)


def class_name(label: object) -> str:
    """A label as text. macOS spells accents in file names with other code points than most systems do."""
    return unicodedata.normalize(
        "NFC", label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    ).strip()


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `class2` before `class10`."""
    return [int(piece) if position % 2 else piece for position, piece in enumerate(re.split(r"(\d+)", name))]


def words(name: str) -> list[str]:
    """The lower-case words of a file, array or column name."""
    return re.findall(r"[a-z]+", name.lower())


def part_named(name: str) -> int | None:
    """The split that a name such as `ply_data_test0.h5` or `x_train` speaks of. The last mention wins."""
    return next((PART_NAMES[word] for word in reversed(words(name)) if word in PART_NAMES), None)


def listing(heading: str, lines: Sequence[str], most: int = 100) -> str:
    """One message for many findings."""
    more = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
    return "\n  ".join([heading, *lines[:most], *more])


def _code(shard: Shard) -> tuple[list[str], np.ndarray]:
    """The names of a shard's distinct labels, and each example's place among them."""
    labels = np.asarray(shard.labels)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise UserError(f"{shard.name}: each example needs exactly one label, but the labels are {labels.shape}.")
    if labels.dtype.kind == "f":
        if len(wrong := np.flatnonzero(~np.isfinite(labels) | (labels != np.round(labels)))):
            raise UserError(f"{shard.name}, row {wrong[0]}: the label {labels[wrong[0]]} is not a class.")
        labels = labels.astype(np.int64)
    values, codes = np.unique(labels, return_inverse=True)
    if shard.class_names and labels.dtype.kind in "iu":
        if len(wrong := np.flatnonzero((labels < 0) | (labels >= len(shard.class_names)))):
            raise UserError(
                f"{shard.name}, row {wrong[0]}: the label is {labels[wrong[0]]}, "
                f"but the class names go with 0 to {len(shard.class_names) - 1}."
            )
        return [class_name(shard.class_names[value]) for value in values], codes
    names = [class_name(value) for value in values]
    if "" in names:
        raise UserError(f"{shard.name}, row {np.argmax(codes == names.index(''))}: the label is empty.")
    return names, codes
