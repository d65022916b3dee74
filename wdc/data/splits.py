"""Stratified splits. They depend on the labels and the seed alone, so every process finds the same ones."""

import numpy as np

from wdc.config import DataConfig
from wdc.data.source import TEST, TRAIN, VAL


def split_rows(labels: np.ndarray, parts: np.ndarray, config: DataConfig) -> list[np.ndarray]:
    """The rows to train, validate and test on. A split that the source lacks comes out of its training data."""
    train, val, test = (np.flatnonzero(parts == part) for part in (TRAIN, VAL, TEST))
    # One order serves all three cuts: changing one fraction moves no other cut's rows more than it must.
    train = np.random.default_rng(config.split_seed).permutation(train)
    if not len(test):
        test, train = _cut(train, labels, config.test_fraction, spare=1)
    if not len(val):
        val, train = _cut(train, labels, config.val_fraction, spare=1)
    train, _ = _cut(train, labels, config.train_fraction, spare=0)
    return [np.sort(rows).astype(np.int64) for rows in (train, val, test)]


def _cut(rows: np.ndarray, labels: np.ndarray, fraction: float, spare: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `fraction` of each class, and the rest. Each class gives at least one row, if it keeps `spare`."""
    rows = rows[np.argsort(labels[rows], kind="stable")]
    counts = np.bincount(labels[rows])
    quota = np.minimum(np.maximum(np.round(fraction * counts), 1), counts - spare)
    taken = np.arange(len(rows)) < np.repeat(np.cumsum(counts) - counts + quota, counts)
    return rows[taken], rows[~taken]
