"""What every layout gives: a table of (file or row, label, split), with nothing decoded yet."""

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
INPUT_NAMES = (
    *("img", "image", "images", "points", "cloud", "pointcloud", "point_cloud", "xyz", "pos", "pc"),
    *("x", "data", "inputs", "coords", "vertices"),
)
LABEL_NAMES = ("label", "labels", "fine_label", "y", "target", "targets", "class", "category")

Places = dict[str, tuple[str, int]]
"""Each file's label and split."""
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
class Examples:
    """A whole data set. `examples` is called twice, to choose a size and to decode, so nothing is held in memory."""

    class_names: tuple[str, ...]
    labels: np.ndarray
    parts: np.ndarray
    examples: Callable[[], Iterable[Example]]
    layout: str = "a named data set"
    outside: tuple[str, ...] = ()
    """Files that lie outside the source, and whose change is a change of it too."""
    variants: tuple[str, ...] = ()
    """Names of the versions that each row comes in. `examples` yields a row's versions one after another."""
    problems: tuple[str, ...] = ()
    """Faults found so far, reported together with those that decoding finds."""
    notes: tuple[str, ...] = ()
    """What was left out, repeated as a warning whenever the data is opened."""


def combine(shards: Sequence[Shard]) -> Examples:
    """Join shards by class name, so that a class which one of them lacks shifts no label."""
    check_limits(count := sum(len(shard.labels) for shard in shards))
    coded = [_code(shard) for shard in shards]
    declared = [class_name(name) for shard in shards for name in shard.class_names]
    found = sorted({name for names, _ in coded for name in names}, key=natural_order)
    index = {name: label for label, name in enumerate(dict.fromkeys(declared + found))}
    check_limits(count, len(index))

    def examples() -> Iterator[Example]:
        for shard in shards:
            yield from shard.examples()

    labels = [np.array([index[name] for name in names], dtype=np.int64)[codes] for names, codes in coded]
    parts = [np.full(len(shard.labels), shard.part, dtype=np.int8) for shard in shards]
    return Examples(tuple(index), np.concatenate(labels), np.concatenate(parts), examples)


def check_limits(examples: int, classes: int = 0) -> None:
    for count, limit, things in ((examples, MAX_EXAMPLES, "examples"), (classes, MAX_CLASSES, "classes")):
        if count > limit:
            raise UserError(f"The data has {count:,} {things}, and the limit is {limit:,}.")


def check_room(what: object, needed: int, free: int) -> None:
    if needed > free:
        raise UserError(
            f"{what} needs {needed / 1e9:,.1f} GB or more, but the cache's disk has {free / 1e9:,.1f} GB free. "
            "Set WDC_HOME to a larger disk. A lower data.image_size or data.points makes the decoded data smaller."
        )


def class_name(label: object) -> str:
    """A label as text. macOS spells accents in file names with other code points than most systems do."""
    name = label.decode(errors="surrogateescape") if isinstance(label, bytes) else str(label)
    if printable(name) != name:
        raise UserError(f"The name of the class {printable(name)} is not UTF-8. Rename it, or save its table as UTF-8.")
    return unicodedata.normalize("NFC", name).strip()


def printable(text: str) -> str:
    """Text in which the bytes that were not UTF-8 are spelt out."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `class2` before `class10`."""
    return [int(piece) if position % 2 else piece for position, piece in enumerate(re.split(r"(\d+)", name))]


def findings(heading: str, lines: Sequence[str], most: int = 100) -> str:
    """One message for many findings."""
    more = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
    return printable("\n  ".join([heading, *lines[:most], *more]))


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
