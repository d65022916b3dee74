"""Open a data set: find it, fill the cache if need be, and split it."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from wdc.config import DataConfig
from wdc.data.archives import find_copy
from wdc.data.cache import Entry, cached
from wdc.data.locating import NAMES, locate
from wdc.data.origins import origin_of
from wdc.data.source import TEST, TRAIN, class_name
from wdc.data.splits import split_rows
from wdc.data.types import Data, InputSpec, Split
from wdc.errors import UserError

logger = logging.getLogger(__name__)

Like = tuple[InputSpec, Sequence[str]]


def load_data(config: DataConfig, like: Like | None = None) -> Data:
    """The data that `config` names, split and memory-mapped.

    `like` is a trained model's input form and class names. The inputs then take that form and the labels follow
    those names, and a path that has no splits is all test data. Named data sets keep their usual splits.
    """
    config = locate(config)
    if config.protocol == "clean":
        return _clean_protocol(config, like)
    entry = _entry(config, like)
    parts = entry.parts
    if like and config.source not in NAMES and (parts == TRAIN).all():
        parts = np.full_like(parts, TEST)
    train, val, test = (_split(entry, rows) for rows in split_rows(entry.labels, parts, config))
    fingerprint = _digest(
        repr((entry.digest, entry.class_names, len(train), len(val))).encode(),
        *(array.tobytes() for split in (train, val, test) for array in (split.rows, split.labels)),
    )
    data = Data(entry.spec, entry.class_names, train, val, test, fingerprint)
    if like is None:
        _check_trainable(data, config.source)
    if not len(test):
        raise UserError(f"{config.source} has too few examples to hold any out for testing.")
    return data


def _clean_protocol(config: DataConfig, like: Like | None) -> Data:
    """CIFAR-10, with each corruption of CIFAR-10-C as a further test set."""
    given = Path(config.archive) if config.archive else None
    archive = given and (find_copy("cifar10", given) or find_copy("cifar10", given.parent))
    data = load_data(config.updated({"source": "cifar10", "archive": archive, "protocol": "mixed"}), like)
    corrupted = _entry(config, (data.spec, data.class_names))
    whole = _split(corrupted, np.arange(len(corrupted.labels)))
    tests = {name: replace(whole, store=whole.store[:, at : at + 1]) for at, name in enumerate(corrupted.variants)}
    fingerprint = _digest(data.fingerprint.encode(), corrupted.digest.encode(), corrupted.labels.tobytes())
    return replace(data, extra_tests=tests, fingerprint=fingerprint)


def _entry(config: DataConfig, like: Like | None) -> Entry:
    entry = cached(origin_of(config), config, like[0] if like else None)
    for note in entry.notes:
        logger.warning(note)
    return _relabel(entry, tuple(like[1]), config.source) if like else entry


def _relabel(entry: Entry, names: tuple[str, ...], source: str) -> Entry:
    known = {class_name(name): label for label, name in enumerate(names)}
    labels = np.array([known.get(name, -1) for name in entry.class_names], dtype=np.int64)[entry.labels]
    if unknown := [entry.class_names[label] for label in np.unique(entry.labels[labels < 0])]:
        raise UserError(
            f"{source} has classes that the model does not know: {', '.join(unknown)}. It knows {', '.join(names)}."
        )
    return replace(entry, class_names=names, labels=labels)


def _split(entry: Entry, rows: np.ndarray) -> Split:
    return Split(entry.store, rows, entry.labels[rows])


def _digest(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(pieces)).hexdigest()[:16]


def _check_trainable(data: Data, source: str) -> None:
    counts = np.bincount(data.train.labels, minlength=len(data.class_names))
    trained = [name for name, count in zip(data.class_names, counts, strict=True) if count]
    if not trained:
        raise UserError(f"{source} has no training split.")
    if len(trained) == 1:
        raise UserError(f"Training needs at least two classes, but {source} has only {trained[0]}.")
    if not len(data.val):
        raise UserError(f"{source} has too few examples to hold any out: give at least three of a class.")
    if untrained := [name for name in data.class_names if name not in trained]:
        logger.warning("These classes have no training examples, so they cannot be learned: %s", ", ".join(untrained))
