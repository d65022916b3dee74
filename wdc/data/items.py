"""One input, from a file or from memory, to one array. The cache and prediction share this path."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image, UnidentifiedImageError

from wdc.data import clouds, images
from wdc.data.source import Example
from wdc.data.types import InputSpec
from wdc.data.walking import MESH_SUFFIXES, TEXT_SUFFIXES, suffix

MAX_FILE_BYTES = 2**30
_THREADS = min(8, os.cpu_count() or 1)
_LARGE_FILE_BYTES = 50_000
Result = TypeVar("Result")


def is_cloud_file(item: Any) -> bool:
    """Whether the extension alone says that this is a mesh or a table of points."""
    return isinstance(item, Path) and suffix(item) in MESH_SUFFIXES | TEXT_SUFFIXES


@contextmanager
def opened(item: Any) -> Iterator[images.Picture]:
    """Anything but a cloud file, as a Pillow image or an array. A file's content is read only on demand."""
    if item is None:
        raise ValueError("the input is missing")
    if isinstance(item, Path) and suffix(item) == ".npy":
        yield _numeric(np.lib.format.open_memmap(item, mode="r"))
    elif isinstance(item, Path | bytes):
        with images.open_image(item) as image:
            yield image
    else:
        yield in_memory(item)


def in_memory(item: Any) -> images.Picture:
    """A Pillow image as it is; a tensor, an array or nested lists as an array."""
    if isinstance(item, Image.Image):
        return item
    if hasattr(item, "detach"):
        item = item.detach().cpu()
        item = item.float() if item.is_floating_point() and item.element_size() < 4 else item  # NumPy lacks bfloat16
    return _numeric(np.asarray(item))


def convert(item: Any, spec: InputSpec) -> np.ndarray:
    """An input in the form `spec`. The result depends on nothing but the input itself."""
    if isinstance(item, Path) and not 0 < (size := item.stat().st_size) <= MAX_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 30} GiB" if size else "the file is empty")
    if is_cloud_file(item):
        if spec.modality == "image":
            raise ValueError("it is not an image")
        return clouds.prepare_cloud(_read_cloud_file(item, spec.shape[0]), spec.shape[0], spec.up)
    with opened(item) as content:
        if spec.modality == "image":
            if isinstance(content, np.ndarray) and clouds.looks_like_cloud(content):
                raise ValueError(f"its shape {content.shape} is a point cloud's, not an image's")
            return images.prepare_image(content, spec.shape)
        if not isinstance(content, np.ndarray) or (content.ndim == 2 and min(content.shape) > 16):
            raise ValueError("it is an image, not a point cloud")
        return clouds.prepare_cloud(content, spec.shape[0], spec.up)


def convert_all(examples: Iterable[Example], spec: InputSpec, problems: list[str]) -> Iterator[np.ndarray]:
    """Convert in order. An example that fails yields nothing, and adds a line to `problems`."""
    attempt = partial(_attempt, partial(convert, spec=spec))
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


def as_float(array: np.ndarray) -> np.ndarray:
    """An 8-bit image as it is stored beside deeper ones."""
    return array / np.float32(255) if array.dtype == np.uint8 else array


def _attempt(function: Callable[[Any], Result], example: Example) -> Result | str:
    name, item = example
    try:
        return function(item)
    except UnidentifiedImageError:
        return f"{name}: it is not an image in a known format"
    except Exception as error:  # decoders raise errors of every type on damaged files
        return f"{name}: {getattr(error, 'strerror', None) or str(error) or 'it is damaged'}"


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


def _read_cloud_file(path: Path, count: int) -> np.ndarray:
    from wdc.data.point_tables import read_point_table

    return read_point_table(path) if suffix(path) in TEXT_SUFFIXES else clouds.read_geometry(path, count)
