"""From a path to its table of examples: tell array files from single files, and open what is packed."""

import posixpath
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from wdc.config import DataConfig
from wdc.data.examples import TRAIN, Examples, Shard, combine
from wdc.data.layouts.arrays import holds_one_input, read_arrays
from wdc.data.layouts.cells import SAMPLE, iter_cells
from wdc.data.layouts.files import read_files
from wdc.data.layouts.label_tables import FileIndex, file_column, read_table
from wdc.data.layouts.names import one_subset, part_named, split_of
from wdc.data.layouts.packed import PACKED_FOLDER, unpacked
from wdc.data.layouts.pixel_tables import holds_pixels, read_pixels
from wdc.data.listing import EXAMPLE_SUFFIXES, TABLE_SUFFIXES, TEXT_SUFFIXES, Listing, is_example, suffix
from wdc.errors import UserError

_ARRAY_SUFFIXES = (".parquet", ".npz", ".h5", ".hdf5")
_SINGLE_SUFFIXES = EXAMPLE_SUFFIXES - TEXT_SUFFIXES - {".npz"}
_UNLABELLED = {"-1", "-1.0", ""}
_NOT_IN_FORMAT_1 = (".heic", ".heif", ".glb", ".las", ".laz", ".pcd")


def find_examples(path: Path, config: DataConfig, scratch: Path, as_format_1: bool = False) -> Examples:
    """The data set in a folder, a file of arrays or a table of files.

    `as_format_1` finds what a format 1 model was trained on: every folder and array file as it stands, and no table.
    """
    if not path.is_dir():
        if suffix(path) in _ARRAY_SUFFIXES or _is_pixel_table(str(path)):
            return _from_arrays({path.name: str(path)}, {path.name: TRAIN}, config, scratch)
        return _from_table(path, config)
    found = Listing().add(path)
    if as_format_1:
        found = Listing({name: file for name, file in found.files.items() if suffix(name) not in _NOT_IN_FORMAT_1})
    else:
        _open_archives(found, scratch)
    arrays = _array_files(found.files, scratch)
    # Either kind may come with a few files of the other: a picture for the README, a table of metadata.
    mostly_arrays = arrays and len(arrays) >= sum(suffix(name) in _SINGLE_SUFFIXES for name in found.files)
    if as_format_1:
        config = config.model_copy(update={"layout": "arrays" if mostly_arrays else "folders"})
    if config.layout == "arrays" or (not config.layout and mostly_arrays):
        named = {name: part_named(name) for name in arrays}
        # Beside a training split, a file that names no split is likely to be unlabelled, or a copy of everything.
        parts = {name: part or TRAIN for name, part in named.items() if part is not None or TRAIN not in named.values()}
        if not config.layout:
            parts = {name: parts[name] for name in one_subset(parts, config.subset, "arrays")}
        return _from_arrays(arrays, parts, config, scratch)
    if as_format_1 or (arrays and not mostly_arrays):
        found.files = {name: file for name, file in found.files.items() if suffix(name) != ".npz"}
    return read_files(found, config)


def _open_archives(found: Listing, scratch: Path) -> None:
    """List the content of archives in their place, if they are splits or the folder holds little else."""
    if not (packed := {name: match[1] for name in found.files if (match := PACKED_FOLDER.match(name))}):
        return
    rest = [name for name in found.files if "/" in name or suffix(name) not in TEXT_SUFFIXES]
    others = sum(is_example(name) or suffix(name) in _ARRAY_SUFFIXES for name in rest)
    for name, folder in packed.items():
        wanted = others <= len(packed) or split_of(posixpath.basename(folder)) is not None
        if wanted and not any(other.startswith(f"{folder}/") for other in found.files):
            content = unpacked(Path(found.files.pop(name)), scratch)
            inner = content / posixpath.basename(folder)
            found.add(inner if inner.is_dir() and list(content.glob("[!._]*")) == [inner] else content, f"{folder}/")
    found.files = dict(sorted(found.files.items(), key=lambda item: item[0].split("/")))


def _array_files(files: dict[str, str], scratch: Path) -> dict[str, str]:
    """The files that each hold many labelled inputs."""
    arrays = {name: file for name, file in files.items() if suffix(name) in _ARRAY_SUFFIXES}
    npz = [Path(file) for name, file in arrays.items() if suffix(name) == ".npz"]
    if all(holds_one_input(file, scratch) for file in npz[:: len(npz) // 4 + 1]):
        arrays = {name: file for name, file in arrays.items() if suffix(name) != ".npz"}
    tables = {name: file for name, file in files.items() if suffix(name) in (".csv", ".tsv")}
    return arrays or {name: file for name, file in tables.items() if len(tables) <= 64 and _is_pixel_table(file)}


def _is_pixel_table(file: str) -> bool:
    head = list(islice(iter_cells(Path(file)), 5)) if suffix(file) in (".csv", ".tsv") else []
    return bool(head) and holds_pixels(head[-1]) and not file_column(head, None)


def _from_arrays(files: dict[str, str], parts: dict[str, int], config: DataConfig, scratch: Path) -> Examples:
    notes = [f"Left out {name}: it is in no split of the data set that is used." for name in files if name not in parts]
    shards = []
    for name in sorted(parts, key=parts.__getitem__):
        every = _shards(Path(files[name]), parts[name], config.label, scratch)
        labelled = [each for each in every if each.part == TRAIN or set(map(str, np.unique(each.labels))) - _UNLABELLED]
        if len(labelled) < max(len(every), 1):
            notes.append(f"Left out unlabelled rows of {name}: they have no labels, or every label is -1.")
        shards += labelled
    if not shards:
        raise UserError(f"{config.source} holds no labelled examples in Parquet, NPZ, HDF5 or CSV files.")
    return replace(combine(shards), layout=f"rows of {min(parts)}{' and more' * (len(parts) > 1)}", notes=tuple(notes))


def _shards(path: Path, part: int, label: str | None, scratch: Path) -> list[Shard]:
    if suffix(path) == ".parquet":
        from wdc.data.layouts.parquet import read_parquet

        return [read_parquet(path, part, label)]
    return read_pixels(path, part, label) if suffix(path) in TEXT_SUFFIXES else read_arrays(path, part, label, scratch)


def _from_table(path: Path, config: DataConfig) -> Examples:
    """The files that one table names. Its folder is searched only if the names are not paths from there."""
    if suffix(path) not in TABLE_SUFFIXES:
        raise UserError(f"{path} is not a data set. Give a folder, an archive, a table, or Parquet, NPZ or HDF5.")
    names = []
    if column := file_column(list(islice(iter_cells(path), SAMPLE)), None):
        at, headed = column
        names = [posixpath.normpath(row[at].replace("\\", "/")) for row in iter_cells(path) if row[at:]][headed:]
    if any((path.parent / name).is_file() for name in names[:SAMPLE]):
        files = {name: posixpath.join(path.parent, name) for name in sorted(names, key=lambda name: name.split("/"))}
    else:
        files = {name: file for name, file in Listing().add(path.parent).files.items() if is_example(name)}
    if not (table := read_table(path.name, path, FileIndex(files), config.label, None)):
        raise UserError(f"No column of {path} names files. Give their paths, starting from the table's folder.")
    if listed := {file for file, *_ in table.rows}:
        files = {name: file for name, file in files.items() if name in listed}
    return replace(read_files(Listing(files), config, {path.name: table}), outside=tuple(files.values()))
