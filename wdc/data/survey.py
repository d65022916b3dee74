"""A quick first pass over a source, to choose the one form that all its inputs are stored in."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from wdc.config import DataConfig
from wdc.data import clouds, images
from wdc.data.items import is_cloud_file, opened
from wdc.data.source import Example
from wdc.data.types import InputSpec


@dataclass
class Survey:
    """What the headers say."""

    clouds: int = 0
    image_shapes: Counter[tuple[int, ...]] = field(default_factory=Counter)
    deep: bool = False
    float_ranges: dict[int, str] = field(default_factory=dict)
    """For each value of white among floating-point images, one image that has it."""

    def spec(self, config: DataConfig) -> InputSpec:
        """The form that suits most inputs. Decoding then names those of the other kind."""
        if self.clouds > self.image_shapes.total():
            return InputSpec("cloud", (config.points or clouds.AUTOMATIC_POINTS, 3), up=config.up)
        return InputSpec("image", images.choose_shape(self.image_shapes or Counter([(1, 8, 8)]), config.image_size))

    def problems(self) -> list[str]:
        """Each image is scaled by its own range, which is sound only if they all agree."""
        if len(self.float_ranges) < 2:
            return []
        return [
            f"{self.float_ranges[1]} has pixels up to 1, but {self.float_ranges[255]} has larger ones; "
            "scale all floating-point images to run from 0 to 1"
        ]


def survey(examples: Iterable[Example]) -> Survey:
    """Look at every example without decoding it."""
    found = Survey()
    for name, item in examples:
        if is_cloud_file(item):
            found.clouds += 1
            continue
        with suppress(Exception), opened(item) as content:  # a damaged file is named when it is decoded
            if isinstance(content, np.ndarray) and clouds.looks_like_cloud(content):
                found.clouds += 1
                continue
            found.image_shapes[images.image_shape(content)] += 1
            if images.is_deep(content):
                found.deep = True
                if (pixels := np.asarray(content)).dtype.kind == "f" and pixels.max() > 0:
                    found.float_ranges.setdefault(images.float_range(pixels), name)
    return found
