"""NPZ and HDF5 files: named arrays of inputs and labels, read a slice at a time."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from wdc.data.examples import INPUT_NAMES, LABEL_NAMES, Example, Shard, check_limits, check_room
from wdc.data.layouts.names import PART_NAMES, part_named, words
from wdc.data.listing import MAX_FILE_BYTES, suffix
from wdc.errors import UserError

_NAME_ARRAYS = ("class_names", "classes", "label_names")
_NAME_FILES = ("shape_names.txt", "class_names.txt", "classes.txt")
_POSITIONAL = {"arr_0": "x", "arr_1": "y"}  # np.savez(file, x, y)
_SLICE_BYTES = 2**24
_FAULTS = (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class _Array:
    """An array that is known by its header until it is loaded."""

    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], Any]


def read_arrays(path: Path, part: int, label: str | None, scratch: Path) -> list[Shard]:
    """A shard for each pair such as `x_train` and `y_train`. Arrays that name no split belong to `part`."""
    arrays = _open(path, scratch)
    usual = (_role(label),) if label else LABEL_NAMES
    roles: dict[int, dict[str, str]] = {}
    for name in arrays:
        if _role(name) in INPUT_NAMES + usual:
            roles.setdefault(part if (own := part_named(name)) is None else own, {})[_role(name)] = name
    class_names = _class_names(path, arrays)
    shards = []
    for split, found in sorted(roles.items()) or [(part, {})]:
        x, y = (next((found[role] for role in names if role in found), None) for names in (INPUT_NAMES, usual))
        if x is None or y is None:
            raise UserError(
                f"{path} needs inputs and labels in pairs, named like x and y, or train_images and train_labels. "
                f"It has {', '.join(arrays) or 'no arrays'}. data.label names another array of labels."
            )
        shards.append(_shard(path, split, x, y, arrays, class_names))
    return shards


def holds_one_input(path: Path, scratch: Path) -> bool:
    """Whether an NPZ file is one cloud or image, and not a stack of inputs with a label for each."""
    shapes = {_role(name): array.shape for name, array in _open(path, scratch).items()}
    stacks = {shape[0] for shape in shapes.values() if len(shape) > 2}
    return not any(shapes[role][0] in stacks for role in LABEL_NAMES if shapes.get(role))


def rows_of(name: str, array: Any) -> Iterator[Example]:
    """The rows of an array or an HDF5 data set, which is slow to read one row at a time."""
    step = max(1, _SLICE_BYTES * len(array) // max(array.nbytes, 1))
    for start in range(0, len(array), step):
        for row, item in enumerate(np.asarray(array[start : start + step]), start):
            yield f"{name}, row {row}", item


def _role(name: str) -> str:
    return "_".join(word for word in words(_POSITIONAL.get(name, name)) if word not in PART_NAMES)


def _shard(path: Path, part: int, x: str, y: str, arrays: Mapping[str, _Array], names: Sequence[str]) -> Shard:
    inputs, labels = arrays[x], arrays[y]
    if len(inputs.shape) not in (3, 4) or labels.shape[:1] != inputs.shape[:1]:
        raise UserError(
            f"{path}: {x} is {inputs.shape} and {y} is {labels.shape}. Expected n labels, and images "
            "[n, height, width], with or without channels, or clouds [n, points, 3]."
        )
    check_limits(inputs.shape[0])
    if prod(inputs.shape[1:]) * inputs.dtype.itemsize > MAX_FILE_BYTES:
        raise UserError(f"{path}: each row of {x} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB.")
    return Shard(f"{path}: {y}", part, np.asarray(labels.load()), lambda: rows_of(f"{path}: {x}", inputs.load()), names)


def _open(path: Path, scratch: Path) -> dict[str, _Array]:
    try:
        return _open_npz(path, scratch) if suffix(path) == ".npz" else _open_hdf5(path)
    except _FAULTS as error:
        raise UserError(f"Cannot read {path}: {error}") from error


def _open_npz(path: Path, scratch: Path) -> dict[str, _Array]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        for member in (member for member in archive.infolist() if member.filename.endswith(".npy")):
            with archive.open(member) as file:
                short = np.lib.format.read_magic(file) == (1, 0)
                header = (np.lib.format.read_array_header_1_0 if short else np.lib.format.read_array_header_2_0)(file)
            arrays[member.filename[:-4]] = _Array(header[0], header[2], cache(partial(_unpack, path, member, scratch)))
    return arrays


def _unpack(path: Path, member: zipfile.ZipInfo, scratch: Path) -> np.ndarray:
    """Unpack an array and map it: `np.load` would hold it in memory whole."""
    check_room(path, member.file_size, shutil.disk_usage(scratch).free)
    try:
        with zipfile.ZipFile(path) as archive, tempfile.NamedTemporaryFile(dir=scratch, delete=False) as file:
            shutil.copyfileobj(archive.open(member), file)
        return np.lib.format.open_memmap(file.name, mode="r")
    except _FAULTS as error:
        advice = " Pickled objects are never loaded: save text with dtype=str." if "objects" in str(error) else ""
        raise UserError(f"Cannot read {member.filename[:-4]} in {path}: {error}{advice}") from error


def _open_hdf5(path: Path) -> dict[str, _Array]:
    """The file closes when its last data set is dropped."""
    import h5py

    file = h5py.File(path, "r", locking=False)
    names: list[str] = []
    file.visit(names.append)
    found = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
    return {name: _Array(array.shape, array.dtype, partial(found.__getitem__, name)) for name, array in found.items()}


def _class_names(path: Path, arrays: Mapping[str, _Array]) -> list[str]:
    if name := next((name for name in _NAME_ARRAYS if name in arrays), None):
        return np.ravel(arrays[name].load()).tolist()
    for file in map(path.with_name, _NAME_FILES):
        if file.is_file():
            return list(filter(str.strip, file.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()))
    return []
