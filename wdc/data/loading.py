"""Open a data set: find it, fill the cache if need be, and split it."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wdc.config import DataConfig
from wdc.data.cache import Entry, cached
from wdc.data.datasets.published import find_copy
from wdc.data.examples import TEST, class_name
from wdc.data.locating import NAMES, locate
from wdc.data.splits import split_rows
from wdc.data.summary import describe, notes_on, reading_of
from wdc.data.types import Data, InputSpec, Split, short_digest
from wdc.errors import UserError

logger = logging.getLogger(__name__)


def load_data(config: DataConfig) -> Data:
    """The data that `config` names, split and memory-mapped."""
    config = locate(config)
    entry = open_entry(config)
    data = split_entry(entry, config)
    for note in notes_on(entry, data, config):
        logger.warning(note)
    if obstacle := _obstacle_to_training(data):
        raise UserError(f"{config.source} {obstacle}")
    return data


def load_test_data(config: DataConfig) -> Data:
    """The data for scoring a classifier that was trained elsewhere. It needs no training split."""
    config = locate(config)
    entry = for_testing(open_entry(config), config)
    for note in entry.notes:
        logger.warning(note)
    return testable(split_entry(entry, config), config)


def inspect_data(config: DataConfig) -> dict[str, Any]:
    """What is understood of the data, also if there is too little of it to train on."""
    config = locate(config)
    entry = open_entry(config)
    facts = describe(entry, data := split_entry(entry, config), config)
    if obstacle := _obstacle_to_training(data):
        facts["notes"].append(f"It cannot be trained on: it {obstacle}")
    return facts


def open_entry(config: DataConfig, spec: InputSpec | None = None, as_format_1: bool = False) -> Entry:
    """The decoded source of located settings. Under the clean protocol, that is CIFAR-10."""
    if config.protocol == "clean":
        given = Path(config.archive) if config.archive else None
        archive = given and (find_copy("cifar10", given) or find_copy("cifar10", given.parent))
        config = config.updated({"source": "cifar10", "archive": archive, "protocol": "mixed"})
    return cached(config, spec, as_format_1)


def split_entry(entry: Entry, config: DataConfig) -> Data:
    """An entry in its splits."""
    rows = split_rows(entry.labels, entry.parts, config, entry.digests if config.group_copies else None)
    train, val, test = (_split(entry, part) for part in rows)
    fingerprint = short_digest(
        repr((entry.digest, entry.class_names, len(train), len(val))).encode(),
        *(array.tobytes() for split in (train, val, test) for array in (split.rows, split.labels)),
    )
    data = Data(entry.spec, entry.class_names, train, val, test, fingerprint, reading=reading_of(entry, config.source))
    return _with_corruptions(data, config) if config.protocol == "clean" else data


def for_testing(entry: Entry, config: DataConfig) -> Entry:
    """A path that has no splits is all test data."""
    whole = config.source not in NAMES and (entry.parts == entry.parts[0]).all()
    return replace(entry, parts=np.full_like(entry.parts, TEST)) if whole else entry


def testable(data: Data, config: DataConfig) -> Data:
    if not len(data.test):
        raise UserError(f"{config.source} has too few examples to hold any out for testing.")
    return data


def relabelled(entry: Entry, names: tuple[str, ...], source: str) -> Entry:
    """The entry with labels that index a model's class names."""
    known = {class_name(name): label for label, name in enumerate(names)}
    labels = np.array([known.get(name, -1) for name in entry.class_names], dtype=np.int64)[entry.labels]
    if unknown := [entry.class_names[label] for label in np.unique(entry.labels[labels < 0])]:
        raise UserError(
            f"{source} has classes that the model does not know: {', '.join(unknown)}. It knows {', '.join(names)}."
        )
    return replace(entry, class_names=names, labels=labels)


def _obstacle_to_training(data: Data) -> str | None:
    """Why the data cannot be trained on, as the end of a sentence about its source."""
    trained = np.unique(data.train.labels)
    if not len(trained):
        return "has no training split."
    if len(trained) == 1:
        return f"has only the class {data.class_names[trained[0]]}, but training needs at least two classes."
    if not len(data.val) or not len(data.test):
        return "has too few examples to hold any out: give at least three different ones of a class."
    return None


def _with_corruptions(data: Data, config: DataConfig) -> Data:
    """CIFAR-10, with each corruption of CIFAR-10-C as a further test set."""
    corrupted = relabelled(cached(config, data.spec), data.class_names, config.source)
    whole = replace(_split(corrupted, np.arange(len(corrupted.labels))), store_digests=None)
    tests = {name: replace(whole, store=whole.store[:, at : at + 1]) for at, name in enumerate(corrupted.variants)}
    fingerprint = short_digest(data.fingerprint.encode(), corrupted.digest.encode(), corrupted.labels.tobytes())
    return replace(data, extra_tests=tests, fingerprint=fingerprint)


def _split(entry: Entry, rows: np.ndarray) -> Split:
    return Split(entry.store, rows, entry.labels[rows], entry.class_names, entry.digests)
