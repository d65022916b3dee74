"""One example a file, labelled and split by its folders, by the tables beside it, or by both where they agree."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from wdc.config import DataConfig
from wdc.data.examples import TRAIN, Example, Examples, Shard, combine, findings
from wdc.data.formats.point_tables import starts_like_a_cloud
from wdc.data.layouts.folders import class_folders
from wdc.data.layouts.label_tables import TABLE_SUFFIXES, Table, tables_among
from wdc.data.layouts.names import is_only_a_split, split_of
from wdc.data.listing import IMAGE_SUFFIXES, TEXT_SUFFIXES, Listing, is_example, parent, stem, suffix
from wdc.errors import UserError

Places = dict[str, tuple[str, int]]
"""Each file's label and split."""
_DESCRIPTIONS = TABLE_SUFFIXES | {".md", ".xml", ".mat", ".yaml", ".yml", ".py", ".ipynb", ".pdf", ".html", ".log"}
_WAY_OUT = (
    "Put each class in a folder, or write a CSV table with the columns file, label and perhaps split, and give it as "
    "data.source. data.layout=folders takes the folders for classes as they stand. For a copy of a named data set, "
    "give its name as data.source and this path as data.archive."
)


def read_files(source: str, found: Listing, config: DataConfig, tables: dict[str, Table] | None = None) -> Examples:
    """The examples among the files found. `tables` are all that counts, if they are given."""
    literal, by_table = config.layout == "folders", tables is not None or config.layout == "table"
    names = list(found.files) if tables is not None else examples_among(found, literal)
    if tables is None:
        tables = {} if literal else tables_among(found, names, config)
        names = [name for name in names if name not in tables]
    folders = dict.fromkeys(map(parent, names))
    places: Places = {}
    problems: list[str] = []
    doubts = [table.doubt for table in tables.values() if table.doubt]
    try:
        classes = class_folders(folders, config.subset, literal)
        by_folder = {folder: classes.place(folder) for folder in folders}
        places = {name: place for name in names if (place := by_folder[parent(name)])}
        unread = {parent(name) for name in found.files if suffix(name) not in _DESCRIPTIONS} - folders.keys()
        problems += classes.problems(sorted({*found.empty, *unread} - {""}))
        loose = [name for name in names if name not in places and parent(name) in classes.homes]
        if len(loose) > len(places) and not literal:
            raise UserError(f"Most of its examples, such as {loose[0]}, lie in no class folder.")
    except UserError as error:
        places, problems = {}, []
        doubts.append(str(error) if names else "Its folders hold no images, meshes or point clouds of a known kind.")
    layout, used = "class folders", []
    if told := _told(names, places, tables, by_table):
        places, used, problems = told, [name for name in tables if tables[name].files], [] if by_table else problems
        problems += [f"{name}: there is no file {file}" for name in used for file in tables[name].missing]
        layout = f"files listed in {', '.join(used[:3])}{' and more' * (len(used) > 3)}"
    if not places or (config.label and not any(any(table.labels) for table in tables.values())):
        doubts = doubts or [f"No table that names its files has the column {config.label}."]
        raise UserError(
            findings(
                f"Cannot tell how {source} is labelled. {' '.join(doubts)}\n{_WAY_OUT} It holds:", _seen(found), 10
            )
        )
    links = found.unfollowed + _second_ways(found, places)
    for name in links:
        places.pop(name, None)
    # A description may lie beside the folders, but a table that was not used must be named.
    spare = [name for name in found.files if name not in places and name not in used and name not in links]
    top = posixpath.commonpath(folders)
    spare = [
        name for name in spare if parent(name) != top or is_example(name) or suffix(name) in TABLE_SUFFIXES - {".txt"}
    ]
    notes = _note("that is no example, or has no label", spare) + _note("that leads to another part of the data", links)
    return replace(_examples(source, found, places), layout=layout, problems=tuple(problems), notes=notes)


def examples_among(found: Listing, literal: bool = False) -> list[str]:
    """The files that are examples, and not their textures, captions, previews or masks."""
    names = [name for name in found.files if is_example(name)]
    kinds = Counter(map(suffix, names))
    pictures, texts = ([name for name in names if suffix(name) in kind] for kind in (IMAGE_SUFFIXES, TEXT_SUFFIXES))
    spare: list[str] = []
    if kinds[".obj"] and any(suffix(name) == ".mtl" for name in found.files):
        spare = pictures
    elif pictures and len(pictures) < len(names):
        shapes = [name for name in names if suffix(name) not in IMAGE_SUFFIXES | {".npy", ".npz"}]
        middle = texts[len(texts) // 2] if texts else None
        captions = (
            middle and suffix(middle) not in (".pts", ".xyz") and not starts_like_a_cloud(Path(found.files[middle]), 16)
        )
        shown = {posixpath.basename(stem(name)) for name in shapes if not (captions and suffix(name) in TEXT_SUFFIXES)}
        spare = [] if literal else [name for name in pictures if posixpath.basename(stem(name)) in shown]
        if 2 * len(spare) < len(pictures):
            spare = texts if len(pictures) >= len(texts) or (captions and not literal) else []
    folders = set(map(parent, names))
    masks = {
        folder
        for folder in folders
        if not literal and re.search(r"(^|/)(masks?|labels|annotations)$", folder, re.IGNORECASE)
        if any(posixpath.join(parent(folder), beside) in folders for beside in ("images", "Images", "image", "img"))
    }
    dropped = set(spare)
    return [name for name in names if name not in dropped and not (masks and parent(name) in masks)]


def _told(names: list[str], places: Places, tables: dict[str, Table], by_table: bool) -> Places:
    """The places that the tables give, with the folders' help. There are none if the tables add nothing."""
    labels: dict[str, str] = {}
    parts: dict[str, int] = {}
    for title, table in tables.items():
        for file, label, part in zip(table.files, table.labels, table.parts, strict=True):
            if file and label and labels.setdefault(file, label) != label:
                raise UserError(
                    f"{title} labels {file} as {label}, but it is also labelled {labels[file]}. "
                    "Give one table, with one label a file, as data.source."
                )
            if file and part is not None and parts.setdefault(file, part) != part:
                raise UserError(f"{title} puts {file} in a second split. A file can be in one only.")
    pairs = {(labels[file], places[file][0]) for file in labels if file in places}
    agreed = len(pairs) == len(dict(pairs)) == len({folder for _, folder in pairs})
    if not agreed and not by_table and len({re.sub(r"\d+", "", folder) for _, folder in pairs}) > 1:
        raise UserError(
            f"The labels in {', '.join(name for name in tables if any(tables[name].labels))} differ from the folders "
            "that the files lie in. Choose data.layout=table or data.layout=folders."
        )
    renamed = dict(pairs) if agreed and not by_table else {}  # where they agree, the folders have the better names
    listed = labels.keys() | parts.keys()
    folder_part = cache(
        lambda folder: (
            next((split_of(step) for step in reversed(folder.split("/")) if is_only_a_split(step)), 0) or TRAIN
        )
    )
    told: Places = {}
    for name in names:
        if name in listed and (name in labels or (name in places and agreed)):
            label, part = places.get(name) or ("", folder_part(parent(name)))
            told[name] = renamed.get(labels[name], labels[name]) if name in labels else label, parts.get(name, part)
    if not by_table and all(places.get(name) == place for name, place in told.items()):
        return {}
    covered, folders = {part for _, part in told.values()}, set(map(parent, told))
    rest = [] if by_table else [name for name in names if name not in listed]
    told |= {name: places[name] for name in rest if name in places and places[name][1] not in covered and agreed}
    if unlisted := [
        name for name in rest if name not in told and (parent(name) in folders or (name in places and agreed))
    ]:
        advice = "data.layout=table leaves the others out" + ", and data.layout=folders ignores the tables" * bool(
            places
        )
        raise UserError(
            findings(f"{', '.join(tables)} list only some of the files. {advice}. Not listed:", unlisted, 5)
        )
    return {name: told[name] for name in names if name in told}


def _second_ways(found: Listing, places: Places) -> list[str]:
    """The links to files that the data holds with another label or in another split, or leaves unlabelled."""
    if not found.linked:
        return []
    real = cache(os.path.realpath)
    ways: dict[str, list[str]] = defaultdict(list)
    for name in places:
        folder, _, base = (path := found.files[name]).rpartition("/")
        ways[os.path.realpath(path) if name in found.linked else f"{real(folder)}/{base}"].append(name)
    seconds = []
    for names in ways.values():
        first = min(names, key=lambda name: (name in found.linked, -places[name][1]))
        seconds += [name for name in names if places[name] != places[first]]
    return seconds


def _examples(source: str, found: Listing, places: Places) -> Examples:
    parts: dict[int, dict[str, str]] = defaultdict(dict)
    for name, (label, part) in places.items():
        parts[part][found.files[name]] = label
    return combine(
        [
            Shard(source, part, np.array(list(parts[part].values())), partial(_named, list(parts[part])))
            for part in sorted(parts)
        ]
    )


def _named(files: list[str]) -> Iterator[Example]:
    return ((file, Path(file)) for file in files)


def _note(reason: str, names: list[str]) -> tuple[str, ...]:
    """What was left out, a line for each folder that has more than a few such files."""
    folders: dict[str, list[str]] = defaultdict(list)
    for name in names:
        folders["/".join(name.split("/")[:-1][:2])].append(name)
    lines = [
        line
        for folder, files in folders.items()
        for line in (files if len(files) < 4 else [f"{folder or '.'}/: {len(files):,} files, such as {files[0]}"])
    ]
    return (findings(f"Left out {len(names):,} of the files or links, each one {reason}:", lines, 8),) if names else ()


def _seen(found: Listing) -> list[str]:
    counts = Counter(
        name.partition("/")[0] + "/" * ("/" in name)
        if "/" in name or not is_example(name) or suffix(name) in TABLE_SUFFIXES
        else f"*{suffix(name)}"
        for name in found.files
    )
    return [f"{name}: {count:,} files" if count > 1 else name for name, count in counts.items()] or ["nothing"]
