"""Tables and lists that name files: CSV, TSV, text, JSON, JSON lines or Parquet, with a label or a split for each."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from wdc.config import DataConfig
from wdc.data.examples import TRAIN
from wdc.data.formats.point_tables import NUMBER
from wdc.data.layouts.columns import (
    LABEL_COLUMNS,
    SAMPLE,
    SPLIT_COLUMNS,
    column_name,
    find_column,
    iter_cells,
    label_column,
    split_column,
)
from wdc.data.layouts.names import is_only_a_split, one_subset, split_of, words
from wdc.data.listing import EXAMPLE_SUFFIXES, Listing, parent, stem, suffix
from wdc.errors import UserError

TABLE_SUFFIXES = frozenset((".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet"))
_FILE_WORDS = {"file", "filename", "filepath", "filepaths", "fname", "path", "name", "id", "image", "img", "imageid"}


@dataclass(frozen=True)
class Table:
    """A table's rows, as the names of files with what it says of each. An empty label or None says nothing."""

    files: list[str]
    labels: list[str]
    parts: list[int | None]
    missing: list[str]
    """The names that fit no file."""
    doubt: str = ""
    """Why it gives no labels, although it may hold them."""


class FileIndex:
    """Finds the file that a table means by `cat/1.png`, `1.png`, `1` or a path on another machine."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = dict.fromkeys(files)
        self._tails: dict[int, dict[str, list[str]]] = {}

    def matches(self, name: str, folder: str = "", label: str = "") -> list[str]:
        """The files that fit a name in a table that lies in `folder`."""
        name = name.replace("\\", "/").removeprefix("./")
        if (beside := f"{folder}/{name}" if folder else name) in self._files:
            return [beside]
        if ".." in name and (beside := posixpath.normpath(beside)) in self._files:
            return [beside]
        if found := (label and self._ending(f"{label}/{name}")) or self._ending(name):
            return found
        steps = name.split("/")  # the table may start from a folder above, or from one that has been renamed
        rests = ("/".join(steps[skip:]) for skip in range(1, len(steps)))
        return next((found for rest in rests if (found := self._ending(rest, whole=True))), [])

    def _ending(self, name: str, whole: bool = False) -> list[str]:
        depth = name.count("/") + 1
        if depth not in self._tails:
            self._tails[depth] = defaultdict(list)
            for file in self._files:
                self._tails[depth]["/".join(stem(file).rsplit("/", depth)[-depth:])].append(file)
        ending = suffix(name)
        found = self._tails[depth].get(stem(name) if ending in EXAMPLE_SUFFIXES else name, [])
        if len(found) > 1:
            found = [file for file in found if suffix(file) == ending] or found
        return [file for file in found if file.count("/") < depth or depth > 1] if whole else found


def file_column(head: list[list[str]], index: FileIndex | None, folder: str = "") -> tuple[int, bool] | None:
    """Which column of a table's first rows names files, and whether the table has a header.

    Without an index, only a name with a known extension counts as a file.
    """
    # A cloud may have a title or a count above its points, and a column of row numbers.
    if not head or len(head[0]) < len(head[-1]) > 2 or {"x", "y", "z"} <= set(words(" ".join(head[0]))):
        return None
    scores = []
    for at, title in enumerate(head[0]):
        cells = {row[at] for row in head if at < len(row)}
        named = bool(_FILE_WORDS.intersection(words(title))) and suffix(title) not in EXAMPLE_SUFFIXES
        numbers = all(map(NUMBER.fullmatch, cells - {title}))
        if column_name(title) in LABEL_COLUMNS or (numbers and not named and (at or len(head[-1]) > 2)):
            continue
        typed = {cell for cell in cells if suffix(cell) in EXAMPLE_SUFFIXES}
        if hits := {cell for cell in cells if index.matches(cell, folder)} if index else typed:
            scores.append((bool(typed), named, len(hits), -at, title not in hits | typed))
    return (-max(scores)[3], max(scores)[4]) if scores else None


def read_table(name: str, path: Path, index: FileIndex, label: str | None, part: int | None) -> Table | None:
    """The table at `path`, if it names files of the index. `part` is the split of rows that give none."""
    cells = iter_cells(path)
    rows = list(islice(cells, SAMPLE))
    if not (found := file_column(rows, index, parent(name))):
        return None
    at, headed = found
    rows += cells
    header = rows.pop(0) if headed else []
    width = max(len(header), *map(len, rows))
    columns = [[row[column] if column < len(row) else "" for row in rows] for column in range(width)]
    split = find_column(header, SPLIT_COLUMNS)
    parts = [part] * len(rows) if split is None else split_column(name, header[split], columns[split])
    labels, doubt = _labels(name, header, columns, {at, split}, label)
    if not any(labels) and parts[0] is None:
        return Table([], [], [], [], doubt)
    files = [_one_file(name, index, *row) for row in zip(columns[at], labels, parts, strict=True)]
    return Table(files, labels, parts, [cell for cell, file in zip(columns[at], files, strict=True) if not file], doubt)


def _labels(
    name: str, header: list[str], columns: list[list[str]], taken: set[int | None], label: str | None
) -> tuple[list[str], str]:
    """Each row's label: from the column that is asked for or usual, from one-hot columns, or from the only one."""
    none = [""] * len(columns[0])
    # A column whose cells all differ is an index or a caption.
    rest = [at for at, cells in enumerate(columns) if at not in taken and len(set(cells)) < len(cells) and any(cells)]
    hot = [at for at in rest if header and set(columns[at]) <= {"0", "1", "0.0", "1.0"}]
    at = label_column(header, len(columns), label)
    if at is None and label is None and len(hot) == len(rest) > 1:
        ones = [[header[at] for at in hot if columns[at][row][0] == "1"] for row in range(len(none))]
        columns, at = [["|".join(names) for names in ones]], 0
    elif at is None and label is None and rest:
        first_is_text = not header and not any(cell.isdigit() for cell in columns[rest[0]])
        at = rest[0] if len(rest) == 1 or first_is_text else None
    if at is None:
        choices = ", ".join(header or map(str, range(1, len(columns) + 1)))
        return none, f"Set data.label to the column of {name} that holds the labels: {choices}." if rest else ""
    if several := next((cell for cell in columns[at] if "|" in cell), None):
        return none, f"{name} gives a file several labels ({several}), but each example needs exactly one."
    return ["" if cell == "-1" else cell.removesuffix(".0") for cell in columns[at]], ""


def _one_file(table: str, index: FileIndex, name: str, label: str, part: int | None) -> str:
    found = index.matches(name, parent(table), label)
    if len(found) > 1 and parent(table):
        found = [file for file in found if file.startswith(f"{parent(table)}/")] or found
    if len(found) > 1:
        found = [file for file in found if split_of(parent(file)) == (part or TRAIN)] or found
    if len(found) > 1:
        raise UserError(f"{table} names {name}, which may be {' or '.join(found[:3])}. Write each file's whole path.")
    return found[0] if found else ""


def tables_among(found: Listing, examples: list[str], config: DataConfig) -> dict[str, Table]:
    """The tables that name some of the examples. Where several list the same split, `data.subset` chooses."""
    texts = [name for name in found.files if suffix(name) in TABLE_SUFFIXES]
    others = {stem(name) for name in examples if suffix(name) not in TABLE_SUFFIXES} if texts else set()
    crowds = Counter((parent(name), suffix(name)) for name in texts)
    index, tables = FileIndex(examples), {}
    for name in texts:
        title, path = posixpath.basename(stem(name)), Path(found.files[name])
        # Among many files of its kind, one with a number in its name is a cloud. A submission's labels are made up.
        if (
            stem(name) in others
            or "submission" in title.lower()
            or (crowds[parent(name), suffix(name)] > 64 and re.search(r"\d", title))
        ):
            continue
        named = (step for step in reversed(parent(name).split("/")) if is_only_a_split(step))
        part = split_of(title if split_of(title) is not None else next(named, ""))
        if table := read_table(name, path, index, config.label, part):
            tables[name] = table
    lists = {name: table.parts[0] for name, table in tables.items() if len(set(table.parts)) == 1}
    lists = {name: part for name, part in lists.items() if part is not None}
    unions = [name for name in lists if re.search("train.?val", posixpath.basename(name).lower())]
    spare = set(unions) if any(lists[name] == TRAIN for name in lists if name not in unions) else set()
    contents = {(part, frozenset(tables[name].files)) for name, part in lists.items() if name not in spare}
    if sum(len(files) for _, files in contents) > len({(part, file) for part, files in contents for file in files}):
        rivals = {name: part for name, part in lists.items() if name not in spare and part is not None}
        spare |= rivals.keys() - one_subset(rivals, config.subset)
    return {name: table for name, table in tables.items() if name not in spare}
