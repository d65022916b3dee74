"""Class folders: `CLASS/…`, `SPLIT/CLASS/…` or, as ModelNet has it, `CLASS/SPLIT/…`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from wdc.data.source import PART_NAMES, TRAIN, Example, Shard, Source, class_name, combine, listing, part_named
from wdc.data.walking import EXAMPLE_SUFFIXES, IMAGE_SUFFIXES, TEXT_SUFFIXES, children, is_example, suffix, walk
from wdc.errors import UserError


def read_class_folders(root: Path) -> Source:
    """Every example below `root`, labelled by its class folder."""
    while len(inner := _folders(root)) == 1 and _folders(inner[0]) and not _is_split(inner[0]):
        root = inner[0]  # the wrapper that unpacking an archive leaves
    splits = _split_folders(root)
    contents = {folder: walk(folder) for parent in splits or [root] for folder in _folders(parent)}
    if not contents:
        raise UserError(
            f"Found no class folders in {root}. Expected CLASS/FILE or train/CLASS/FILE, or Parquet, NPZ or HDF5 "
            "files. For a copy of a named data set, give its name as data.source and this path as data.archive."
        )
    wanted = _wanted_suffixes([file for files in contents.values() for file in files])
    examples = {
        folder: [file for file in files if is_example(file) and suffix(file) in wanted]
        for folder, files in contents.items()
    }
    parts: dict[int, dict[Path, str]] = defaultdict(dict)
    for folder, files in examples.items():
        for file in files:
            below = PART_NAMES.get(file.parts[len(folder.parts)].lower(), TRAIN)
            parts[splits.get(folder.parent, below)][file] = folder.name
    if not parts:
        raise UserError(f"The folders in {root} hold no images, meshes or point clouds of a known kind.")
    shards = [
        Shard(str(root), part, np.array(list(labels.values())), partial(_named, list(labels)))
        for part, labels in sorted(parts.items())
    ]
    used = {file for labels in parts.values() for file in labels}
    return replace(combine(shards), problems=tuple(_class_problems(examples, splits)), notes=_left_out(root, used))


def _folders(parent: Path) -> list[Path]:
    return [parent / entry.name for entry in children(parent) if entry.is_dir()]


def _is_split(folder: Path) -> bool:
    return folder.name.lower() in PART_NAMES


def _split_folders(root: Path) -> dict[Path, int]:
    """The folders that are splits. A class may be called `train` too, but it stands among other classes."""
    folders = _folders(root)
    named = {folder: part for folder in folders if (part := part_named(folder.name)) is not None}
    exact = {folder: part for folder, part in named.items() if _is_split(folder)}
    if len(named) == len(folders) and len(set(named.values())) > 1:
        return named
    if len(exact) > 1 or len(exact) == len(folders):
        return exact
    for folder in exact:
        inner = _folders(folder)
        if len(inner) > 1 and not all(map(_is_split, inner)):
            raise UserError(
                f"{folder} looks like a split, but the folders beside it do not. Name them val or test, or give "
                "that folder as data.source. If it is a class, move its files out of their subfolders."
            )
    return {}


def _wanted_suffixes(files: list[Path]) -> frozenset[str]:
    """Pictures beside OBJ meshes are their textures, and text files beside as many pictures are captions."""
    suffixes = [suffix(file) for file in files]
    if ".obj" in suffixes and ".mtl" in suffixes:
        return EXAMPLE_SUFFIXES - IMAGE_SUFFIXES
    pictures, texts = (sum(found in kind for found in suffixes) for kind in (IMAGE_SUFFIXES, TEXT_SUFFIXES))
    return EXAMPLE_SUFFIXES - TEXT_SUFFIXES if pictures >= texts else EXAMPLE_SUFFIXES


def _named(files: list[Path]) -> Iterator[Example]:
    return ((str(file), file) for file in files)


def _class_problems(examples: dict[Path, list[Path]], splits: dict[Path, int]) -> Iterator[str]:
    filled = {class_name(folder.name) for folder, files in examples.items() if files}
    trained = {class_name(folder.name) for folder in examples if splits.get(folder.parent, TRAIN) == TRAIN}
    spellings = {name.casefold(): name for name in trained}
    for folder, files in examples.items():
        name = class_name(folder.name)
        if not files and (name not in filled or splits.get(folder.parent) == TRAIN):
            yield f"{folder}: the class has no examples"
        elif name not in trained and name.casefold() in spellings:
            yield f"{folder}: the training split spells this class {spellings[name.casefold()]}"


def _left_out(root: Path, used: set[Path]) -> tuple[str, ...]:
    """A note of the files that were passed over, apart from a description beside the folders."""
    files = [
        str(file.relative_to(root))
        for file in walk(root)
        if file not in used and (file.parent != root or suffix(file) in EXAMPLE_SUFFIXES - TEXT_SUFFIXES)
    ]
    heading = f"Left out {len(files):,} of the files in {root.name}, as not examples or in no class folder:"
    return (listing(heading, files, most=5),) if files else ()
