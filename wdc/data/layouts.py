"""Recognise how the data at a path is laid out."""

import shutil
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

from wdc.data.arrays import read_arrays
from wdc.data.folders import read_class_folders
from wdc.data.source import TRAIN, Shard, Source, combine, listing, part_named
from wdc.data.walking import EXAMPLE_SUFFIXES, TEXT_SUFFIXES, suffix, walk
from wdc.errors import UserError

_TABLE_SUFFIXES = (".parquet", ".npz", ".h5", ".hdf5")
_PACKED_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz")


def unpacked(path: Path, scratch: Path) -> Path:
    """A folder with the content of a ZIP or tar archive; any other path as it is."""
    if not path.is_file() or suffix(path) not in _PACKED_SUFFIXES:
        return path
    folder = scratch / path.name
    try:
        if suffix(path) == ".zip":
            shutil.unpack_archive(path, folder, "zip")
        else:
            shutil.unpack_archive(path, folder, "tar", filter="data")
    except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, EOFError, RuntimeError) as error:
        raise UserError(f"Cannot unpack {path}: {error}") from error
    return folder


def read_path(path: Path, scratch: Path) -> Source:
    """The data set in a folder, or in one Parquet, NPZ or HDF5 file."""
    if not path.is_dir():
        if suffix(path) not in _TABLE_SUFFIXES:
            raise UserError(f"{path} is not a data set. Give a folder, an archive, or a Parquet, NPZ or HDF5 file.")
        return combine(_read_table(path, TRAIN, scratch))
    files = walk(path)
    tables = [file for file in files if suffix(file) in _TABLE_SUFFIXES]
    # Either kind may come with a few files of the other: a picture for the README, a table of metadata.
    if tables and len(tables) >= sum(suffix(file) in EXAMPLE_SUFFIXES - TEXT_SUFFIXES for file in files):
        return _read_tables(path, tables, scratch)
    return read_class_folders(path)


def _read_tables(root: Path, tables: list[Path], scratch: Path) -> Source:
    named = {file: part_named(str(file.relative_to(root))) for file in tables}
    # Beside a training split, a file that names no split is likely to be unlabelled, or a copy of everything.
    spare = [file for file, part in named.items() if part is None and TRAIN in named.values()]
    parts = {file: TRAIN if part is None else part for file, part in named.items() if file not in spare}
    for part in set(parts.values()):
        kinds = {str(file.with_name(f"*{suffix(file)}")) for file in parts if parts[file] == part}
        if len(kinds) > 1:
            raise UserError(listing(f"{root} holds more than one data set. Give just one of:", sorted(kinds)))
    notes = [f"Left out {file}: its name mentions neither train, val nor test." for file in spare]
    shards = []
    for file in sorted(parts, key=parts.__getitem__):
        for shard in _read_table(file, parts[file], scratch):
            if shard.part != TRAIN and shard.labels.size and (shard.labels == -1).all():
                notes.append(f"Left out {shard.name}: every label is -1, which means unlabelled.")
            else:
                shards.append(shard)
    if not shards:
        raise UserError(f"{root} holds no labelled examples.")
    return replace(combine(shards), notes=tuple(notes))


def _read_table(path: Path, part: int, scratch: Path) -> list[Shard]:
    if suffix(path) != ".parquet":
        return read_arrays(path, part, scratch)
    from wdc.data.parquet import read_parquet

    return [read_parquet(path, part)]
