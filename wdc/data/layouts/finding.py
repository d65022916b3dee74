"""From a path to its table of examples: tell array files from single files, and open what is packed."""

import posixpath
from dataclasses import replace
from pathlib import Path

from wdc.config import DataConfig
from wdc.data.examples import TRAIN, Examples, Shard, combine
from wdc.data.layouts.arrays import holds_one_input, read_arrays
from wdc.data.layouts.columns import SAMPLE, read_cells
from wdc.data.layouts.files import read_files
from wdc.data.layouts.label_tables import TABLE_SUFFIXES, FileIndex, file_column, read_table
from wdc.data.layouts.names import one_subset, part_named, split_of
from wdc.data.layouts.packed import PACKED_SUFFIXES, unpacked
from wdc.data.layouts.pixel_tables import holds_pixels, read_pixels
from wdc.data.listing import EXAMPLE_SUFFIXES, TEXT_SUFFIXES, Listing, is_example, stem, suffix
from wdc.errors import UserError

_ARRAY_SUFFIXES = (".parquet", ".npz", ".h5", ".hdf5")
_SINGLE_SUFFIXES = EXAMPLE_SUFFIXES - TEXT_SUFFIXES - {".npz"}
_NOT_IN_FORMAT_1 = (".heic", ".heif", ".glb", ".las", ".laz", ".pcd")


def find_examples(path: Path, config: DataConfig, scratch: Path, as_format_1: bool = False) -> Examples:
    """The data set in a folder, a file of arrays or a table of files.

    `as_format_1` finds what a format 1 model was trained on: every folder and array file as it stands, and no table.
    """
    if not path.is_dir():
        if suffix(path) in _ARRAY_SUFFIXES or _is_pixel_table(path):
            return _from_arrays(path, Listing({path.name: str(path)}), {path.name: TRAIN}, config, scratch)
        return _from_table(path, config)
    found = Listing().add(path)
    if as_format_1:
        found = Listing({name: file for name, file in found.files.items() if suffix(name) not in _NOT_IN_FORMAT_1})
    else:
        _open_archives(found, scratch)
    arrays = _array_files(found, scratch)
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
        return _from_arrays(path, Listing({name: found.files[name] for name in arrays}), parts, config, scratch)
    if as_format_1 or (arrays and not mostly_arrays):
        found.files = {name: file for name, file in found.files.items() if suffix(name) != ".npz"}
    return read_files(config.source, found, config)


def _open_archives(found: Listing, scratch: Path) -> None:
    """List the content of archives in their place, if they are splits or the folder holds little else."""
    packed = [
        name
        for name in found.files
        if suffix(name) in (".zip", ".tar", ".tgz") or (suffix(name) in PACKED_SUFFIXES and ".tar." in name)
    ]
    if not packed:
        return
    others = sum(
        suffix(name) in _SINGLE_SUFFIXES or suffix(name) in _ARRAY_SUFFIXES or ("/" in name and is_example(name))
        for name in found.files
    )
    for name in packed:
        folder = stem(name).removesuffix(".tar")
        wanted = others <= len(packed) or split_of(posixpath.basename(folder)) is not None
        if wanted and not any(other.startswith(f"{folder}/") or other == folder for other in found.files):
            content = unpacked(Path(found.files.pop(name)), scratch)
            inner = list(content.glob("[!._]*"))
            doubled = len(inner) == 1 and inner[0].name == posixpath.basename(folder)
            found.add(inner[0] if doubled and inner[0].is_dir() else content, f"{folder}/")
    found.files = dict(sorted(found.files.items(), key=lambda item: item[0].split("/")))


def _array_files(found: Listing, scratch: Path) -> list[str]:
    """The files that each hold many labelled inputs."""
    arrays = [name for name in found.files if suffix(name) in _ARRAY_SUFFIXES]
    npz = [name for name in arrays if suffix(name) == ".npz"]
    if len(npz) > 4 and all(holds_one_input(Path(found.files[name]), scratch) for name in npz[:: len(npz) // 4]):
        arrays = [name for name in arrays if suffix(name) != ".npz"]
    tables = [name for name in found.files if suffix(name) in (".csv", ".tsv")]
    if not arrays and len(tables) <= 64:
        return [name for name in tables if _is_pixel_table(Path(found.files[name]))]
    return arrays


def _is_pixel_table(path: Path) -> bool:
    return suffix(path) in (".csv", ".tsv") and holds_pixels(path) and not file_column(read_cells(path, SAMPLE), None)


def _from_arrays(source: Path, found: Listing, parts: dict[str, int], config: DataConfig, scratch: Path) -> Examples:
    notes = [
        f"Left out {name}: it is in no split of the data set that is used." for name in found.files if name not in parts
    ]
    shards = []
    for name in sorted(parts, key=parts.__getitem__):
        every = _shards(Path(found.files[name]), parts[name], config.label, scratch)
        labelled = [
            shard for shard in every if shard.part == TRAIN or not shard.labels.size or (shard.labels != -1).any()
        ]
        if len(labelled) < max(len(every), 1):
            notes.append(f"Left out unlabelled rows of {name}: they have no labels, or every label is -1.")
        shards += labelled
    if not shards:
        raise UserError(f"{source} holds no labelled examples in Parquet, NPZ, HDF5 or CSV files.")
    return replace(combine(shards), layout=f"rows of {min(parts)}{' and more' * (len(parts) > 1)}", notes=tuple(notes))


def _shards(path: Path, part: int, label: str | None, scratch: Path) -> list[Shard]:
    if suffix(path) == ".parquet":
        from wdc.data.layouts.parquet import read_parquet

        return [read_parquet(path, part, label)]
    return read_pixels(path, part, label) if suffix(path) in TEXT_SUFFIXES else read_arrays(path, part, label, scratch)


def _from_table(path: Path, config: DataConfig) -> Examples:
    """The files that one table names. Its folder is searched only if the names are not paths from there."""
    if suffix(path) not in TABLE_SUFFIXES:
        raise UserError(
            f"{path} is not a data set. Give a folder, an archive, a table, or a Parquet, NPZ or HDF5 file."
        )
    rows = read_cells(path)
    column = file_column(rows[:SAMPLE], None)
    names = (
        [row[column[0]].replace("\\", "/").removeprefix("./") for row in rows[column[1] :] if column[0] < len(row)]
        if column
        else []
    )
    if any((path.parent / name).is_file() for name in names[:SAMPLE]):
        files = {name: posixpath.join(path.parent, name) for name in sorted(names, key=lambda name: name.split("/"))}
        found = Listing(files)
    else:
        found = Listing({name: file for name, file in Listing().add(path.parent).files.items() if is_example(name)})
    table = read_table(path.name, path, FileIndex(found.files), config.label, None)
    if not table:
        raise UserError(f"No column of {path} names files. Give their paths, starting from the table's folder.")
    if table.files:
        listed = set(table.files)
        found = Listing({name: file for name, file in found.files.items() if name in listed})
    return replace(read_files(config.source, found, config, {path.name: table}), outside=tuple(found.files.values()))
