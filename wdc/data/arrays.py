"""NPZ and HDF5 files: named arrays of inputs and labels, read a slice at a time."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wdc.data.source import INPUT_NAMES, LABEL_NAMES, PART_NAMES, Example, Shard, part_named, words
from wdc.data.walking import suffix
from wdc.errors import UserError

_NAME_ARRAYS = ("class_names", "classes", "label_names")
_NAME_FILES = ("shape_names.txt", "class_names.txt", "classes.txt")
_POSITIONAL = {"arr_0": "x", "arr_1": "y"}  # np.savez(file, x, y)
_SLICE_BYTES = 2**24


def read_arrays(path: Path, part: int, scratch: Path) -> list[Shard]:
    """A shard for each pair such as `x_train` and `y_train`. Arrays that name no split belong to `part`."""
    try:
        arrays = _open_npz(path, scratch) if suffix(path) == ".npz" else _open_hdf5(path)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"Cannot read {path}: {error}") from error
    roles: dict[int, dict[str, str]] = {}
    for name in arrays:
        role = "_".join(word for word in words(_POSITIONAL.get(name, name)) if word not in PART_NAMES)
        if role in INPUT_NAMES + LABEL_NAMES:
            roles.setdefault(part if (own := part_named(name)) is None else own, {})[role] = name
    class_names = _class_names(path, arrays)
    return [_shard(path, split, found, arrays, class_names) for split, found in sorted(roles.items()) or [(part, {})]]


def rows_of(name: str, array: Any) -> Iterator[Example]:
    """The rows of an array or an HDF5 data set, which is slow to read one row at a time."""
    step = max(1, _SLICE_BYTES * len(array) // max(array.nbytes, 1))
    for start in range(0, len(array), step):
        for row, item in enumerate(np.asarray(array[start : start + step]), start):
            yield f"{name}, row {row}", item


def _shard(path: Path, part: int, roles: dict[str, str], arrays: Mapping[str, Any], names: Sequence[str]) -> Shard:
    x, y = (next((roles[role] for role in usual if role in roles), None) for usual in (INPUT_NAMES, LABEL_NAMES))
    if x is None or y is None:
        raise UserError(
            f"{path} needs inputs and labels in pairs, named like x and y, or train_images and train_labels. "
            f"It has {', '.join(arrays) or 'no arrays'}."
        )
    for name in (x, y):
        if isinstance(arrays[name], ValueError):
            raise UserError(f"{path}: cannot read {name}, and pickled objects are never loaded: {arrays[name]}")
    if arrays[x].ndim not in (3, 4) or arrays[y].shape[:1] != arrays[x].shape[:1]:
        raise UserError(
            f"{path}: {x} is {arrays[x].shape} and {y} is {arrays[y].shape}. Expected n labels, and images "
            "[n, height, width], with or without channels, or clouds [n, points, 3]."
        )
    return Shard(f"{path}: {y}", part, np.asarray(arrays[y]), partial(rows_of, f"{path}: {x}", arrays[x]), names)


def _open_npz(path: Path, scratch: Path) -> dict[str, Any]:
    """Unpack the arrays and map them: `np.load` would hold each one in memory whole."""
    arrays: dict[str, Any] = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as packed, tempfile.NamedTemporaryFile(dir=scratch, delete=False) as file:
                shutil.copyfileobj(packed, file)
            try:
                arrays[member.removesuffix(".npy")] = np.lib.format.open_memmap(file.name, mode="r")
            except ValueError as error:  # harmless, unless the array is needed
                arrays[member.removesuffix(".npy")] = error
    return arrays


def _open_hdf5(path: Path) -> dict[str, Any]:
    """The file closes when its last data set is dropped."""
    import h5py

    file = h5py.File(path, "r", locking=False)
    names: list[str] = []
    file.visit(names.append)
    return {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}


def _class_names(path: Path, arrays: Mapping[str, Any]) -> list[str]:
    if name := next((name for name in _NAME_ARRAYS if name in arrays), None):
        if isinstance(arrays[name], ValueError):
            raise UserError(f"{path}: {name} holds pickled objects, which are never loaded. Save it with dtype=str.")
        return np.ravel(arrays[name]).tolist()
    for file in map(path.with_name, _NAME_FILES):
        if file.is_file():
            return [
                line for line in file.read_text(encoding="utf-8-sig", errors="replace").splitlines() if line.strip()
            ]
    return []
