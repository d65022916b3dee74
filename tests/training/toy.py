"""Small random data sets and quick trials."""

import numpy as np

from wdc.config import Config
from wdc.data import Data, InputSpec, Split, load_data
from wdc.training import Trial

QUICK = {
    "train.epochs": 1,
    "train.max_batches": 2,
    "train.batch_size": 8,
    "train.threads": 1,
    "train.precision": "float32",
    "bounds.refit_steps": 2,
}


def random_data(shape, classes=3, count=60):
    generator = np.random.default_rng(0)
    store, rows = generator.random((count, 1, *shape), dtype=np.float32), np.arange(count)
    splits = [Split(store, part, part % classes) for part in np.split(rows, [count - 22, count - 11])]
    spec = InputSpec("image" if len(shape) == 3 else "cloud", shape)
    return Data(spec, tuple(map(str, range(classes))), *splits, fingerprint="random")


def trial(*layers, data=None):
    config = Config.build(*layers)
    return Trial(config, data or load_data(config.data))


def trained(*layers, data=None):
    result = trial(*layers, data=data)
    list(result.epochs())
    return result


def results(history):
    """The records' metrics, without those that depend on the clock."""
    return [{k: v for k, v in record.metrics.items() if not k.startswith("speed/")} for record in history]
