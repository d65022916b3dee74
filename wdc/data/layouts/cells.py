"""A table's cells, and the columns that hold its labels and its splits."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

from wdc.data.examples import LABEL_NAMES, TEST, TRAIN, VAL
from wdc.data.layouts.names import split_of, words
from wdc.data.listing import EXAMPLE_SUFFIXES, suffix
from wdc.errors import UserError

LABEL_COLUMNS = (
    *LABEL_NAMES,
    *("class_name", "classname", "label_name", "class_label", "class_id", "classid", "label_id", "category_id"),
    *("species", "breed", "diagnosis", "dx", "emotion", "finding_labels"),
)
_FLAGGED = {"is_valid": (TRAIN, VAL), "is_test": (TRAIN, TEST), "is_train": (TEST, TRAIN)}
SPLIT_COLUMNS = ("split", "set", "subset", "partition", "usage", "data_set", "phase", *_FLAGGED)
SAMPLE = 30
_WHOLE = re.compile(r"\d+\.0+|\d(\.\d+)?[eE]\+0\d")
_MISSING = re.compile(r"-1(\.0)?|NaN|nan|NA|#?N/A|n/a|NULL|#[A-Z/0]+[!?]")
_NAME_FIRST = re.compile(
    rf"((?!\d+ \S+/).+?\.(?:{'|'.join(end[1:] for end in EXAMPLE_SUFFIXES)}))($|\s.*)", re.IGNORECASE
)


def iter_cells(path: Path) -> Iterator[list[str]]:
    """A table's rows as text, without titles, comments and empty rows."""
    try:
        if suffix(path) in (".parquet", ".json", ".jsonl", ".ndjson"):
            yield from _record_cells(_records(path))
            return
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            filled = (line for line in file if line.strip(' \t\n,;"') and not line.startswith("# "))
            head = list(islice(filled, SAMPLE))
            mark = max("\t;,|", key=lambda mark: min((line.count(mark) for line in head[-3:]), default=0))
            if all(mark in line for line in head[-3:]):
                cells = csv.reader(chain(head, filled), delimiter=mark, skipinitialspace=True)
                rows = ([cell.strip() for cell in row] for row in cells)
                yield from dropwhile(lambda row: sum(map(bool, row)) < 2, rows)
            else:  # a list, in which a name with an extension may hold spaces
                for line in chain(head, filled):
                    named = _NAME_FIRST.fullmatch(line.strip())
                    yield [named[1], *named[2].split()] if named else line.split()
    except (OSError, ValueError, csv.Error) as error:
        raise UserError(f"Cannot read the table {path}: {error}") from error


def column_name(title: str) -> str:
    return "_".join(words(title))


def find_column(header: Sequence[str], usual: Sequence[str]) -> int | None:
    """The column with the first of the usual names that the header has."""
    names = [column_name(title) for title in header]
    return next((names.index(name) for name in usual if name in names), None)


def label_column(header: Sequence[str], width: int, label: str | None) -> int | None:
    """The column that `data.label` gives by title or by number, or else the one with a usual title."""
    if label is None:
        return find_column(header, LABEL_COLUMNS)
    if label in header:
        return header.index(label)
    return int(label) - 1 if label.isdecimal() and 1 <= int(label) <= width else None


def label_cells(cells: Sequence[str]) -> list[str]:
    """A column with its whole numbers written plainly, and with nothing where a program marked a value as missing."""
    meanings = {cell: f"{float(cell):.15g}" if _WHOLE.fullmatch(cell) else cell for cell in set(cells)}
    meanings |= dict.fromkeys(filter(_MISSING.fullmatch, meanings), "")
    return [meanings[cell] for cell in cells]


def split_column(name: str, title: str, cells: Sequence[str]) -> list[int | None]:
    """A column of splits, or of flags such as fastai's `is_valid`."""
    no, yes = _FLAGGED.get(column_name(title), (None, None))
    flags = {"false": no, "0": no, "true": yes, "1": yes}
    meanings = {cell: flags.get(cell.lower(), split_of(cell)) for cell in set(cells)}
    if unknown := sorted(cell for cell, part in meanings.items() if part is None):
        raise UserError(f"{name}: the column {title} holds {unknown[0]!r}. Write train, val or test in every row.")
    return [meanings[cell] for cell in cells]


def _records(path: Path) -> list[Any]:
    if suffix(path) == ".parquet":
        import pyarrow.parquet as pq

        return pq.read_table(path).to_pylist()
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        if suffix(path) != ".json":
            return [json.loads(line) for line in file if line.strip()]
        return json.loads("[" + file.read()) if file.read(1) == "[" else []


def _record_cells(records: list[Any]) -> list[list[str]]:
    def text(value: Any) -> str:
        return "|".join(map(text, value)) if isinstance(value, list) else "" if value is None else str(value).strip()

    if not all(isinstance(record, dict) for record in records):
        return [list(map(text, record if isinstance(record, list) else [record])) for record in records]
    header = list(dict.fromkeys(key for record in records for key in record))
    return [header, *([text(record.get(key)) for key in header] for record in records)] if header else []
