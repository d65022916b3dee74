import numpy as np
import pytest
from PIL import Image

from wdc.config import DataConfig
from wdc.data import TrainedOn, load_data, load_unseen


@pytest.fixture(autouse=True)
def own_cache(wdc_home):
    """Every test here fills a cache of its own."""


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def load():
    def load(source, like=None, **settings):
        """`like` is the form and the class names of a model that was trained on other data."""
        config = DataConfig(source=str(source), **settings)
        if like is None:
            return load_data(config)
        return load_unseen(config, TrainedOn(DataConfig(source="other"), *like, "other", np.zeros(0, np.uint64)))

    return load


@pytest.fixture
def write_images(tmp_path, rng):
    """Fill `tmp_path/data` from {folder: number of random images}."""

    def write(counts, shape=(12, 12, 3)):
        for folder, count in counts.items():
            (tmp_path / "data" / folder).mkdir(parents=True, exist_ok=True)
            for index in range(count):
                pixels = rng.integers(0, 256, shape, dtype=np.uint8)
                Image.fromarray(pixels).save(tmp_path / "data" / folder / f"{index}.png")
        return tmp_path / "data"

    return write


@pytest.fixture
def in_order():
    """A data set's inputs and class names in the order of its source, whatever their split."""

    def gather(data):
        splits = (data.train, data.val, data.test)
        rows = np.concatenate([split.rows for split in splits])
        labels = np.concatenate([split.labels for split in splits])[np.argsort(rows)]
        return data.test.store[np.sort(rows), 0], [data.class_names[label] for label in labels]

    return gather
