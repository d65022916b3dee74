"""The two data sets that need no download."""

import numpy as np
from PIL import Image

from wdc.data.datasets.shapes import SOLIDS, draw_solid
from wdc.data.examples import TRAIN, Examples, Shard, combine

_SHAPES_PER_CLASS = 150


def digits() -> Examples:
    """scikit-learn's 1,797 handwritten digits, enlarged from 8×8 to 32×32."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    small = (bunch.images * (255 / 16)).round().astype(np.uint8)
    large = [Image.fromarray(image).resize((32, 32), Image.Resampling.BICUBIC) for image in small]
    return combine([Shard("digits", TRAIN, bunch.target, lambda: (("a digit", image) for image in large))])


def shapes() -> Examples:
    """Synthetic clouds of ten kinds of solid."""
    names = list(SOLIDS)
    labels = np.tile(np.arange(len(names)), _SHAPES_PER_CLASS)
    clouds = [(names[label], draw_solid(names[label], seed)) for seed, label in enumerate(labels)]
    return combine([Shard("shapes", TRAIN, labels, lambda: clouds, names)])


READERS = {"digits": digits, "shapes": shapes}
