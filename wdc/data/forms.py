"""A first pass over a source, to choose the one shape and scale that all its inputs are stored in."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from wdc.config import DataConfig
from wdc.data.examples import Example
from wdc.data.formats import images
from wdc.data.formats.reading import is_cloud_file, opened, pixels_of
from wdc.data.types import InputSpec

AUTOMATIC_POINTS = 1024
_WHITES = {"uint8": 255, "integer": 255, "uint16": 65535, "float": 1}
Range = tuple[float, float]


@dataclass
class Survey:
    """What the headers say, and the values of the images that have more than 8 bits."""

    clouds: int = 0
    shapes: Counter[tuple[int, ...]] = field(default_factory=Counter)
    ranges: dict[str, Range] = field(default_factory=dict)
    """The lowest and highest pixel, for each type of pixel."""

    def spec(self, config: DataConfig) -> InputSpec:
        """The form that suits most inputs. Decoding then names those that it does not suit."""
        if self.clouds > self.shapes.total():
            return InputSpec(
                "cloud", (config.points or AUTOMATIC_POINTS, 3), up=config.up, columns=config.columns, lossless=True
            )
        shapes = self.shapes or Counter([(1, 8, 8)])
        shape = choose_shape(shapes, config.image_size, config.max_side)
        return InputSpec("image", shape, choose_scale(self.ranges), lossless=True)

    def fits_bytes(self, spec: InputSpec) -> bool:
        return spec.modality == "image" and not spec.scale and not self.ranges.keys() & {"uint16", "float"}


def survey(examples: Iterable[Example], lossless: bool) -> Survey:
    """Look at every example. 8-bit files are decoded only until one shows that they use their range."""
    found, bright = Survey(), False
    for _, item in examples:
        if is_cloud_file(item):
            found.clouds += 1
            continue
        with suppress(Exception), opened(item, lossless) as content:  # a damaged file is named when it is decoded
            if bright and isinstance(content, Image.Image) and (shape := images.header_shape(content)):
                found.shapes[shape[2], *shape[:2]] += 1
            elif (pixels := pixels_of(content)) is None:
                found.clouds += 1
            else:
                found.shapes[pixels.shape[2], *pixels.shape[:2]] += 1
                kind = "float" if pixels.dtype.kind == "f" else pixels.dtype.name
                kind = kind if kind in _WHITES else "integer"
                if not (bright and kind == "uint8"):
                    low, high = found.ranges.get(kind, (np.inf, -np.inf))
                    found.ranges[kind] = min(low, float(pixels.min())), max(high, float(pixels.max()))
                    bright = bright or (kind == "uint8" and _usual_white(*found.ranges[kind]) == 255)
    return found


def choose_shape(shapes: Counter[tuple[int, ...]], side: int | None, most: int) -> tuple[int, int, int]:
    """One shape for images whose own shapes have these counts. Grey and colour go together, as colour."""
    counts: Counter[int] = Counter()
    for shape, count in shapes.items():
        counts[shape[0]] += count
    channels = 3 if counts.most_common()[0][0] == 1 and counts[3] else counts.most_common()[0][0]
    sizes = {shape[1:] for shape in shapes}
    height, width = min(sizes)
    if side is None and len(sizes) == 1 and min(height, width) >= 8 and height * width <= most**2:
        return channels, height, width
    if side is None:
        typical = np.median(np.repeat([np.sqrt(h * w) for _, h, w in shapes], list(shapes.values())))
        side = int(np.clip(8 * round(typical / 8), 16, most))
    return channels, side, side


def choose_scale(ranges: Mapping[str, Range]) -> Range | None:
    """The values that become 0 and 1, or None if the pixels of each type fill that type's usual range."""
    if all(_usual_white(*ends, kind == "float") == _WHITES[kind] for kind, ends in ranges.items()):
        return None
    deep = [ends for kind, ends in ranges.items() if kind != "uint8"]
    if "uint8" in ranges and all(high <= 255 for _, high in deep):  # beside larger values, 8 bits keep their own scale
        deep.append((0, 255) if _usual_white(*ranges["uint8"]) == 255 else ranges["uint8"])
    low, high = min(low for low, _ in deep), max(high for _, high in deep)
    if white := _usual_white(low, high, ranges.keys() == {"float"}):
        return 0.0, float(white)
    black = low if low < 0 or high > low > high / 2 else 0.0
    return black, high if high > black else black + 1


def _usual_white(low: float, high: float, floats: bool = False) -> int | None:
    """1, 255 or 65,535, if the values lie in that range and use a fair part of it."""
    slack = images.SLACK * floats
    if low < -slack * high:
        return None
    if high - low > 65535 / 4 and high <= 65535:
        return 65535
    return next((white for white in (1, 255) if white / 15 < high <= white * (1 + slack)), None)
