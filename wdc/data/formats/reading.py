"""One input, from a file or from memory, to one array. The cache and prediction share this path."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from wdc.data.examples import INPUT_NAMES, Example
from wdc.data.formats import clouds, deep_images, images
from wdc.data.formats.point_tables import read_point_table
from wdc.data.listing import CLOUD_SUFFIXES, MAX_FILE_BYTES, NUMPY_SUFFIXES, TEXT_SUFFIXES, suffix
from wdc.data.types import InputSpec

_THREADS = min(8, os.cpu_count() or 1)
_LARGE_FILE_BYTES = 50_000


class Pixels(NamedTuple):
    """An image file that has been decoded, as [height, width, bands]."""

    values: np.ndarray


def convert(item: Any, spec: InputSpec) -> np.ndarray:
    """An input in the form `spec`. The result depends on nothing but the input itself."""
    return fit(read(item, spec), spec)


def fit(values: np.ndarray, spec: InputSpec) -> np.ndarray:
    return images.fit_image(values, spec) if spec.modality == "image" else clouds.prepare_cloud(values, spec.shape[0])


def read(item: Any, spec: InputSpec) -> np.ndarray:
    """An input's own pixels or points, before they are scaled and brought to size."""
    if isinstance(item, Path) and not 0 < (size := item.stat().st_size) <= MAX_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GiB" if size else "the file is empty")
    if is_cloud_file(item):
        if spec.modality == "image":
            raise ValueError("it is not an image")
        if suffix(item) in TEXT_SUFFIXES:
            return clouds.upright_points(read_point_table(item, spec.columns), spec.up)
        from wdc.data.formats.geometry import read_geometry

        return clouds.upright_points(read_geometry(item, spec.shape[0]), spec.up)
    with opened(item, spec.lossless) as content:
        if spec.modality == "image":
            if (pixels := pixels_of(content)) is None:
                raise ValueError("its shape is a point cloud's, not an image's")
            return pixels
        if not isinstance(content, np.ndarray) or (content.ndim == 2 and min(content.shape) > 16):
            raise ValueError("it is an image, not a point cloud")
        return clouds.upright_points(content, spec.up)


def convert_all[Result](
    examples: Iterable[Example], function: Callable[[Any, InputSpec], Result], spec: InputSpec, problems: list[str]
) -> Iterator[Result]:
    """Apply `function` to each example in order. One that fails yields nothing, and adds a line to `problems`."""

    def attempt(example: Example) -> Result | str:
        name, item = example
        try:
            return function(item, spec)
        except UnidentifiedImageError:
            return f"{name}: it is not an image in a known format"
        except Exception as error:  # decoders raise errors of every type on damaged files
            return f"{name}: {getattr(error, 'strerror', None) or str(error) or 'it is damaged'}"

    remaining = iter(examples)
    with ThreadPoolExecutor(_THREADS) as pool:
        while chunk := list(islice(remaining, 32)):
            # Pillow decodes outside the interpreter lock, which pays for the threads only with large images.
            apply: Callable = pool.map if spec.modality == "image" and _is_large(chunk[0][1]) else map
            for result in apply(attempt, chunk):
                if isinstance(result, str):
                    problems.append(result)
                else:
                    yield result


def is_cloud_file(item: Any) -> bool:
    """Whether the extension alone says that this is a mesh or a cloud."""
    return isinstance(item, Path) and suffix(item) in CLOUD_SUFFIXES


@contextmanager
def opened(item: Any, lossless: bool) -> Iterator[Image.Image | Pixels | np.ndarray]:
    """Anything but a cloud file. An 8-bit image file is decoded only on demand."""
    if item is None:
        raise ValueError("the input is missing")
    if isinstance(item, Path) and suffix(item) in NUMPY_SUFFIXES:
        yield _numeric(np.lib.format.open_memmap(item, mode="r") if suffix(item) == ".npy" else _read_npz(item))
    elif isinstance(item, Path | bytes):
        with BytesIO(item) if isinstance(item, bytes) else item.open("rb") as file:
            start = file.read(32)
            file.seek(0)
            if lossless and (values := deep_images.read_deep(file, start)) is not None:
                yield Pixels(_numeric(values))
            else:
                yield images.open_image(file, deep_images.is_heic(start))
    else:
        yield in_memory(item)


def pixels_of(content: Image.Image | Pixels | np.ndarray) -> np.ndarray | None:
    """What was opened as [height, width, channels], in its own values. An array that is a cloud gives None."""
    if isinstance(content, np.ndarray):
        if clouds.looks_like_cloud(content):
            return None
        pixels = images.channels_last(content)
    else:
        pixels = content.values if isinstance(content, Pixels) else images.image_pixels(content)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("it has NaN or infinite pixels")
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels


def in_memory(item: Any) -> Image.Image | np.ndarray:
    """A Pillow image as it is; a tensor, an array or nested lists as an array."""
    if isinstance(item, Image.Image):
        return item
    if hasattr(item, "detach"):
        item = item.detach().cpu()
        item = item.float() if item.is_floating_point() and item.element_size() < 4 else item  # NumPy lacks bfloat16
    return _numeric(np.asarray(item))


def as_float(array: np.ndarray) -> np.ndarray:
    """An 8-bit image as it is stored beside deeper ones."""
    return array / np.float32(255) if array.dtype == np.uint8 else array


def _is_large(item: Any) -> bool:
    if isinstance(item, Path):
        return item.is_file() and item.stat().st_size > _LARGE_FILE_BYTES
    return isinstance(item, bytes) and len(item) > _LARGE_FILE_BYTES


def _numeric(array: np.ndarray) -> np.ndarray:
    if array.dtype.names and {"x", "y", "z"} <= set(array.dtype.names):
        return np.stack([array[axis] for axis in "xyz"], axis=-1)
    if array.dtype.kind not in "buif":
        raise ValueError(f"it holds {array.dtype} values, not numbers")
    return array


def _read_npz(path: Path) -> np.ndarray:
    """The one input in an NPZ file: its only array, the one with a usual name, or the arrays x, y and z."""
    with np.load(path, allow_pickle=False) as arrays:
        if sum(member.file_size for member in arrays.zip.infolist()) > MAX_FILE_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_FILE_BYTES >> 30} GiB")
        if {"x", "y", "z"} <= set(arrays):
            return np.stack([arrays[axis] for axis in "xyz"], axis=-1)
        if names := list(arrays) if len(arrays) == 1 else [name for name in INPUT_NAMES if name in arrays]:
            return arrays[names[0]]
        raise ValueError(f"it holds {', '.join(arrays)}; call the array that is the input points or image")
