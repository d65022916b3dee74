"""Stratified splits. They depend on the content and the seed alone, so every process finds the same ones."""

import numpy as np

from wdc.config import DataConfig
from wdc.data.examples import TEST, TRAIN, VAL


def split_rows(
    labels: np.ndarray, parts: np.ndarray, config: DataConfig, digests: np.ndarray | None = None
) -> list[np.ndarray]:
    """The rows to train, validate and test on. A split that the source lacks comes out of its training data.

    Rows with one digest are drawn as one: all are trained on, or the first is held out and the others are unused.
    """
    digests = np.arange(len(labels)) if digests is None else digests
    train, val, test = (np.flatnonzero(parts == part) for part in (TRAIN, VAL, TEST))
    # One order serves all three cuts: changing one fraction moves no other cut's rows more than it must.
    train = np.random.default_rng(config.split_seed).permutation(train)
    if not len(test):
        test, train = _hold_out(train, labels, digests, config.test_fraction)
        test = test[~np.isin(digests[test], digests[val])]
    if not len(val):
        val, train = _hold_out(train, labels, digests, config.val_fraction)
    train, _ = _cut(train, labels, config.train_fraction, spare=0)
    return [np.sort(rows).astype(np.int64) for rows in (train, val, test)]


def _hold_out(rows: np.ndarray, labels: np.ndarray, digests: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
    firsts = np.sort(np.unique(digests[rows], return_index=True)[1])
    held, _ = _cut(rows[firsts], labels, share, spare=1)
    return held, rows[~np.isin(digests[rows], digests[held])]


def _cut(rows: np.ndarray, labels: np.ndarray, fraction: float, spare: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `fraction` of each class, and the rest. Each class gives at least one row, if it keeps `spare`."""
    rows = rows[np.argsort(labels[rows], kind="stable")]
    counts = np.bincount(labels[rows])
    quota = np.minimum(np.maximum(np.round(fraction * counts), 1), counts - spare)
    taken = np.arange(len(rows)) < np.repeat(np.cumsum(counts) - counts + quota, counts)
    return rows[taken], rows[~taken]
