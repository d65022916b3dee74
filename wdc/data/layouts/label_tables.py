"""Tables and lists that name files: CSV, TSV, text, JSON, JSON lines or Parquet, with a label or a split for each."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path

from wdc.config import DataConfig
from wdc.data.examples import TRAIN
from wdc.data.formats.point_tables import NUMBER
from wdc.data.layouts import cells
from wdc.data.layouts.names import one_subset, split_above, split_of, words
from wdc.data.listing import EXAMPLE_SUFFIXES, TABLE_SUFFIXES, parent, stem, suffix
from wdc.errors import UserError

_FILE_WORDS = {"file", "filename", "filepath", "filepaths", "fname", "path", "name", "id", "image", "img", "imageid"}
_FLAGS = {"0", "1", "False", "True", "FALSE", "TRUE"}


@dataclass(frozen=True)
class Table:
    """What a table says of each file. An empty label, or a split of None, says nothing."""

    rows: list[tuple[str, str, int | None]]
    missing: list[str]
    """The names that fit no file."""
    doubt: str
    """Why it gives no labels, although it may hold them."""


@dataclass
class FileIndex:
    """Finds the file that a table means by `cat/1.png`, `1.png`, `1` or a path on another machine."""

    files: Collection[str]

    def matches(self, name: str, home: str, label: str = "", part: int | None = None) -> list[str]:
        """The files that best fit a row of a table that lies in the folder `home`."""
        name = name.replace("\\", "/")
        if (beside := posixpath.normpath(f"{home}/{name}" if home else name)) in self.files:
            return [beside]
        bare = stem(name) if suffix(name) in EXAMPLE_SUFFIXES else name
        above, _, base = bare.rpartition("/")
        folder = above.rpartition("/")[2]
        found = self._endings.get(f"{folder or label}/{base}") or self._endings.get(base, [])
        if folder.strip("."):
            found = [file for file in found if "/" not in file or f"/{folder}/" in f"/{file}"]
        if len(found) < 2:
            return found

        def fit(file: str) -> tuple[int, bool, bool, bool]:
            shared = len(set(file.split("/")[:-1]) & set(above.split("/")))
            in_split = split_of(parent(file)) == (part or TRAIN)
            return shared, suffix(file) == suffix(name), file.startswith(f"{home}/"), in_split

        best = max(map(fit, found))
        return [file for file in found if fit(file) == best]

    @cached_property
    def _endings(self) -> dict[str, list[str]]:
        """The files by their bare name, with and without the folder that they lie in."""
        endings = defaultdict(list)
        for file in self.files:
            above, _, base = stem(file).rpartition("/")
            endings[base].append(file)
            if above:
                endings[f"{above.rpartition('/')[2]}/{base}"].append(file)
        return endings


def tables_among(files: dict[str, str], examples: list[str], config: DataConfig) -> dict[str, Table]:
    """The tables that name some of the examples. Where several list the same split, `data.subset` chooses."""
    texts = [name for name in files if suffix(name) in TABLE_SUFFIXES]
    crowds = Counter((parent(name), suffix(name)) for name in texts)
    index, tables = FileIndex(dict.fromkeys(examples)), {}
    for name in texts:
        title = posixpath.basename(stem(name))
        cloud = crowds[parent(name), suffix(name)] > 64 and re.search(r"\d", title)
        caption = suffix(name) == ".txt" and any(stem(name) + end in index.files for end in (".jpg", ".jpeg", ".png"))
        if cloud or caption or "submission" in title.lower():  # a sample submission's labels are made up
            continue
        part = split_above(name) if split_of(title) is None else split_of(title)
        if table := read_table(name, Path(files[name]), index, config.label, part):
            tables[name] = table
    spare = _spare_lists(tables, config.subset)
    return {name: table for name, table in tables.items() if name not in spare}


def read_table(name: str, path: Path, index: FileIndex, label: str | None, part: int | None) -> Table | None:
    """The table at `path`, if it names files of the index. `part` is the split of rows that give none."""
    rest, home = cells.iter_cells(path), parent(name)
    head = list(islice(rest, cells.SAMPLE))
    if not (found := file_column(head, index, home)):
        return None
    at, headed = found
    columns = list(zip_longest(*head, *rest, fillvalue=""))
    header = [column[0] for column in columns] if headed else []
    columns = [column[headed:] for column in columns]
    split = cells.find_column(header, cells.SPLIT_COLUMNS)
    parts = [part] * len(columns[at]) if split is None else cells.split_column(name, header[split], columns[split])
    labels, doubt = _labels(name, header, columns, at, split, label)
    table = Table([], [], doubt)
    for cell, own_label, own_part in zip(columns[at], labels, parts, strict=True):
        if own_label or own_part is not None:
            files = index.matches(cell, home, own_label, own_part)
            if len(files) > 1:
                raise UserError(f"{name} names {cell}, which may be {' or '.join(files[:3])}. Write each whole path.")
            if files:
                table.rows.append((files[0], own_label, own_part))
            else:
                table.missing.append(cell)
    return table


def file_column(head: list[list[str]], index: FileIndex | None, home: str = "") -> tuple[int, bool] | None:
    """Which column of a table's first rows names files, and whether the table has a header.

    Without an index, only a name with a known extension counts as a file.
    """
    # A cloud may have a title or a count above its points, and a column of row numbers.
    if not head or len(head[0]) < len(head[-1]) > 2 or {"x", "y", "z"} <= set(words(" ".join(head[0]))):
        return None
    ranks = {}
    for at, title in enumerate(head[0]):
        column = {row[at] for row in head if at < len(row)}
        titled = bool(_FILE_WORDS.intersection(words(title))) and suffix(title) not in EXAMPLE_SUFFIXES
        numbers = all(map(NUMBER.fullmatch, column - {title})) and (at or len(head[-1]) > 2)
        if cells.column_name(title) not in cells.LABEL_COLUMNS and (titled or not numbers):
            typed = {cell for cell in column if suffix(cell) in EXAMPLE_SUFFIXES}
            if hits := {cell for cell in column if index.matches(cell, home)} if index else typed:
                ranks[at, title not in hits | typed] = bool(typed), titled, len(hits)
    return max(ranks, key=ranks.__getitem__, default=None)


def _labels(
    name: str, header: list[str], columns: list[tuple[str, ...]], file: int, split: int | None, label: str | None
) -> tuple[list[str], str]:
    """Each row's label, or why there is none. They are in the column asked for, a usual one, or the only one."""
    none = [""] * len(columns[file])
    # A column whose cells all differ is an index or a caption, unless it follows the names in a plain list.
    rest = [
        at for at, column in enumerate(columns) if len(set(column)) < len(column) or (at == file + 1 and not header)
    ]
    rest = [at for at in rest if at not in (file, split) and any(columns[at])]
    at = cells.label_column(header, len(columns), label)
    if at is None and label is None and rest:
        if len(rest) == 1 or not (header or any(cell.isdigit() for cell in columns[rest[0]])):
            at = rest[0]
        elif header and all(set(cells.label_cells(columns[at])) <= _FLAGS for at in rest):
            hot = (tuple(header[at] for at in rest if columns[at][row][0] in "1T") for row in range(len(none)))
            columns, at = [tuple(map("|".join, hot))], 0
    if at is None:
        choices = ", ".join(header or map(str, range(1, len(columns) + 1)))
        return none, f"Set data.label to the column of {name} that holds the labels: {choices}." if rest else ""
    if several := next((cell for cell in columns[at] if "|" in cell), None):
        return none, f"{name} gives a file several labels ({several}), but each example needs exactly one."
    return cells.label_cells(columns[at]), ""


def _spare_lists(tables: dict[str, Table], subset: str | None) -> set[str]:
    """The lists of one split that are passed over: `trainval` beside `train`, and those of another subset."""
    splits = {name: {part for *_, part in table.rows} for name, table in tables.items()}
    lists = {name: part for name in tables if len(splits[name]) == 1 for part in splits[name] if part is not None}
    used = {name: part for name, part in lists.items() if not re.search("train.?val[^/]*$", name.lower())}
    used = used if TRAIN in used.values() else lists
    contents = {frozenset((file, part) for file, _, part in tables[name].rows) for name in used}
    overlap = sum(map(len, contents)) > len({file for rows in contents for file, _ in rows})
    return lists.keys() - (one_subset(used, subset) if overlap else used)
