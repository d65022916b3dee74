"""One example a file, labelled and split by its folders, by the tables beside it, or by both where they agree."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from wdc.config import DataConfig
from wdc.data.examples import TRAIN, Example, Examples, Places, Shard, combine, findings
from wdc.data.layouts.folders import places_by_folder
from wdc.data.layouts.label_tables import Table, tables_among
from wdc.data.layouts.names import split_above
from wdc.data.listing import (
    CLOUD_SUFFIXES,
    IMAGE_SUFFIXES,
    TEXT_SUFFIXES,
    Listing,
    is_document,
    is_example,
    parent,
    stem,
    suffix,
)
from wdc.errors import UserError

_IMAGES = re.compile(r"(.*/|)(images?|img)(/|$)", re.IGNORECASE)
_MASKS = re.compile(r"(.*/|)(masks?|labels|annotations)(/|$)", re.IGNORECASE)
_WAY_OUT = (
    "Put each class in a folder, or write a CSV table with the columns file, label and perhaps split, and give it as "
    "data.source. data.layout=folders takes the folders for classes as they stand. For a copy of a named data set, "
    "give its name as data.source and this path as data.archive."
)


def read_files(found: Listing, config: DataConfig, tables: dict[str, Table] | None = None) -> Examples:
    """The examples among the files found. `tables` are all that counts, if they are given."""
    literal, by_table = config.layout == "folders", tables is not None or config.layout == "table"
    names = list(found.files) if tables else _without_companions(found, literal)
    if tables is None:
        tables = {} if literal else tables_among(found.files, names, config)
        names = [name for name in names if name not in tables]
    layout, doubts = "class folders", [table.doubt for table in tables.values() if table.doubt]
    try:
        places, problems = places_by_folder(names, found, config.subset, literal)
    except UserError as error:
        places, problems, doubts = {}, [], [*doubts, str(error)]
    used = {name: table for name, table in tables.items() if table.rows or table.missing}
    if told := _places_by_table(names, places, used, by_table):
        places, layout = told, f"files listed in {', '.join(list(used)[:3])}{' and more' * (len(used) > 3)}"
        problems = [] if by_table else problems
    problems += [f"{name}: there is no file {file}" for name in used for file in used[name].missing if told]
    if config.label and not any(label for table in used.values() for _, label, _ in table.rows):
        places, doubts = {}, doubts or [f"No table that names its files has the column {config.label}."]
    if not places:
        heading = f"Cannot tell how {config.source} is labelled. {' '.join(doubts)}\n{_WAY_OUT} It holds:"
        raise UserError(findings(heading, _by_folder(list(found.files)) or ["nothing"], 10))

    links = dict.fromkeys(found.unfollowed + _second_ways(found, places))
    parts: dict[int, dict[str, str]] = defaultdict(dict)
    for name, (label, part) in places.items():
        if name not in links:
            parts[part][found.files[name]] = label
    spare = [name for name in found.files if not (name in places or (told and name in used) or is_document(name))]
    notes = tuple(
        findings(f"Left out {what} ({len(left):,}):", _by_folder(left), 8)
        for what, left in (("what is no example, or has no label", spare), ("links into the data", list(links)))
        if left
    )
    shards = [
        Shard(config.source, part, np.array(list(labels.values())), partial(_named, list(labels)))
        for part, labels in sorted(parts.items())
    ]
    return replace(combine(shards), layout=layout, problems=tuple(problems), notes=notes)


def _without_companions(found: Listing, literal: bool) -> list[str]:
    """The files that are examples, and not their textures, captions, previews or masks."""
    names = [name for name in found.files if is_example(name)]
    pictures, texts = ([name for name in names if suffix(name) in kind] for kind in (IMAGE_SUFFIXES, TEXT_SUFFIXES))
    spare: set[str] = set()
    if 0 < len(pictures) < len(names):
        captions = set(texts) if texts and not _holds_points(found.files[texts[len(texts) // 2]]) else set()
        shapes = [name for name in names if suffix(name) in CLOUD_SUFFIXES and name not in captions]
        shown = {posixpath.basename(stem(name)) for name in shapes}
        previews = {name for name in pictures if posixpath.basename(stem(name)) in shown}
        if {".obj", ".mtl"} <= set(map(suffix, found.files)):
            spare = set(pictures)
        elif not literal and 2 * len(previews) >= len(pictures):
            spare = previews
        elif len(pictures) >= len(texts) or (captions and not literal):
            spare = set(texts)
    folders = set() if literal else set(map(parent, names))
    beside_images = {match[1] for folder in folders if (match := _IMAGES.match(folder))}
    masks = {folder for folder in folders if (match := _MASKS.match(folder)) and match[1] in beside_images}
    return [name for name in names if name not in spare and not (masks and parent(name) in masks)]


def _holds_points(file: str) -> bool:
    """Whether a text file starts with many lines of numbers, unlike a caption or a few boxes."""
    with Path(file).open(errors="replace") as text:
        points = [line for line in text.readlines(2**13) if re.fullmatch(r"[-+\d.,;eE\s]{6,}", line)]
    return suffix(file) in (".pts", ".xyz") or len(points) >= 16


def _places_by_table(names: list[str], places: Places, tables: dict[str, Table], by_table: bool) -> Places:
    """The places that the tables give, with the folders' help. There are none if the tables add nothing."""
    labels, parts = _merged(tables)
    pairs = {(labels[file], places[file][0]) for file in labels if file in places}
    agreed = len(pairs) == len(dict(pairs)) == len({folder for _, folder in pairs})
    chunks = len({re.sub(r"\d+", "", folder) for _, folder in pairs}) < 2
    if not (agreed or chunks or by_table):
        raise UserError(
            f"The labels in {', '.join(tables)} differ from the folders that the files lie in. "
            "Choose data.layout=table or data.layout=folders."
        )
    # Where the two agree, the folders name the classes, unless they are only numbered and the tables have words.
    worded = chunks and labels.keys() >= places.keys() and not any(label.isdigit() for label, _ in pairs)
    renamed = dict(pairs) if agreed and not (by_table or worded) else {}
    classed = places if agreed else {}
    told: Places = {}
    for name in labels.keys() | (parts.keys() & classed.keys()):
        label, part = places.get(name) or ("", split_above(name) or TRAIN)
        told[name] = renamed.get(labels[name], labels[name]) if name in labels else label, parts.get(name, part)
    if not by_table:
        if told.items() <= places.items():
            return {}
        # The folders may give a split that no table covers. Within one that is covered, no file may be forgotten.
        covered, folders = {part for _, part in told.values()}, set(map(parent, told))
        rest = [name for name in names if name not in labels and name not in parts]
        told |= {name: classed[name] for name in rest if name in classed and classed[name][1] not in covered}
        if unlisted := [name for name in rest if name not in told and (name in classed or parent(name) in folders)]:
            advice = "data.layout=table leaves the others out, and data.layout=folders ignores the tables"
            raise UserError(findings(f"{', '.join(tables)} list only some files. {advice}. Not listed:", unlisted, 5))
    return {name: told[name] for name in names if name in told}


def _merged(tables: dict[str, Table]) -> tuple[dict[str, str], dict[str, int]]:
    """Each file's one label, and its one split."""
    labels: dict[str, str] = {}
    parts: dict[str, int] = {}
    for name, table in tables.items():
        for file, label, part in table.rows:
            if label and labels.setdefault(file, label) != label:
                raise UserError(
                    f"{name} labels {file} as {label}, but it is also labelled {labels[file]}. "
                    "Give one table, with one label a file, as data.source."
                )
            if part is not None and parts.setdefault(file, part) != part:
                raise UserError(f"{name} puts {file} in a second split. A file can be in one only.")
    return labels, parts


def _second_ways(found: Listing, places: Places) -> list[str]:
    """The links to files that the data also holds with another label or in another split."""
    real_folder = cache(os.path.realpath)
    ways: dict[str, list[str]] = defaultdict(list)
    for name in places if found.linked else ():
        folder, _, base = (path := found.files[name]).rpartition("/")
        ways[os.path.realpath(path) if name in found.linked else f"{real_folder(folder)}/{base}"].append(name)
    seconds = []
    for names in ways.values():
        first = min(names, key=lambda name: (name in found.linked, -places[name][1]))
        seconds += [name for name in names if places[name] != places[first]]
    return seconds


def _named(files: list[str]) -> Iterator[Example]:
    return ((file, Path(file)) for file in files)


def _by_folder(names: list[str]) -> list[str]:
    """A line for each file, or for each folder that has more than a few of them."""
    folders, lines = defaultdict(list), []
    for name in names:
        folders["/".join(name.split("/")[:-1][:2]) or "."].append(name)
    for folder, files in folders.items():
        lines += files if len(files) < 4 else [f"{folder}/: {len(files):,} files, such as {files[0]}"]
    return lines
