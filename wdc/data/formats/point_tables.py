"""Point clouds as text: XYZ, TXT, CSV, TSV and PTS. NumPy reads the numbers, once their columns are chosen."""

import csv
import re
from pathlib import Path

import numpy as np

from wdc.data.formats.clouds import check_count
from wdc.data.listing import suffix

NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_PREFIX = r"(?:points?|pos|position|coords?|coordinates|vertex)[\W_]*"
_AXIS = re.compile(rf"(?:{_PREFIX})?([xyz])(?:[\W_]+(?!norm)\w+)?|{_PREFIX}([012])", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(//|%|#(?!N/A|[A-Z/0]+[!?]))")  # but #DIV/0! is a spreadsheet's broken cell


def read_point_table(path: Path, wanted: str | None) -> np.ndarray:
    """[points, 3]: the columns `wanted`, or those headed x, y and z, or else the first three after any index."""
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("−", "-")
    if "\0" in text:
        raise ValueError("it is not UTF-8 text; save it as UTF-8")
    lines = {at: line for at, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;"')}
    counts = {at: int(line) for at, line in lines.items() if line.strip().isdecimal()} if suffix(path) == ".pts" else {}
    rows = {at: line for at, line in lines.items() if at not in counts and not _COMMENT.match(line)}
    mark = _delimiter(list(rows.values())[len(rows) // 2] if rows else "")
    if (first := next((at for at, line in rows.items() if is_data(_cells(line, mark))), None)) is None:
        raise ValueError("it has no line with three numbers, x, y and z")
    rows = {at: line for at, line in rows.items() if at >= first}
    check_count(sum(counts.values()), len(rows), "points")
    widest = _cells(max(rows.values(), key=lambda line: line.count(mark or "\0")).rstrip(",;\t "), mark)
    header = _header([line for at, line in lines.items() if at < first], len(widest), mark)
    if columns := _named_columns(header, wanted):
        return _numbers(rows, mark, columns)
    sample = [_cells(line, mark) for line in list(rows.values())[:: len(rows) // 4 + 1]]
    numeric = {at for cells in sample for at, cell in enumerate(cells) if NUMBER.fullmatch(cell)}
    columns = [at for at in sorted(numeric) if header[at : at + 1] != [""]]
    if len(columns) < 3 or (header and len(columns) > 3):
        advice = f"; set data.columns to those of {', '.join(header)} that hold them" * (len(columns) > 3)
        raise ValueError(f"it has {len(columns)} columns of numbers, and no header names x, y and z{advice}")
    if mark == "," and len(columns) >= 5 and not any("." in line or '"' in line for line in rows.values()):
        raise ValueError("its commas may be decimal marks or separators; add a header that names x, y and z")
    values = _numbers(rows, mark, columns[:4])
    whole, distinct = (values == np.round(values)).all(axis=0), len(np.unique(values[:, 0])) == len(values)
    indexed = values.shape[1] == 4 and whole[0] and distinct and (not whole[1] or (np.diff(values[:, 0]) == 1).all())
    return values[:, 1:] if indexed else values[:, :3]


def is_data(cells: list[str]) -> bool:
    """Mostly numbers, unlike a title or a count of points, and not the 0, 1, 2 that pandas heads columns with."""
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    return numbers != list(map(str, range(len(numbers)))) and (len(numbers) >= 3 or 2 * len(numbers) > len(cells) > 1)


def _delimiter(line: str) -> str | None:
    """None means any white space. A comma comes last, because beside another delimiter it is a decimal mark."""
    if mark := re.search("[;|]", line):
        return mark[0]
    if re.search(r"[^\s,]\t[^\s,]", line) and not re.search(r"\d +[-+.\d]|\t\t", line):
        return "\t"
    return "," if "," in line and not re.search(r"\d\s+[-+.\d]", line) else None


def _cells(line: str, mark: str | None) -> list[str]:
    cells = next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) if mark else line.split()
    return [cell.strip().strip('"') for cell in cells]


def _header(lines: list[str], width: int, mark: str | None) -> list[str]:
    """The titles of the columns: the last line above the points that names the axes, or that is as wide as they are."""
    titles: list[str] = []
    for line in reversed(lines):
        cells = [cell for cell in _cells(line.lstrip("#/% "), mark) if mark or not cell.startswith(("(", "["))]
        if len(cells) == width - 1 and mark != ",":  # R's write.table puts no title above its row names
            cells.insert(0, "")
        if _named_columns(cells, None):
            if len(cells) < width:
                raise ValueError("its rows are wider than its header; put semicolons between decimal commas")
            return cells
        if len(cells) >= width and all(cells[1:width]) and not any(cells[width:]) and (mark or line[0] not in "#/%"):
            titles = titles or cells[:width]
    return titles


def _named_columns(header: list[str], wanted: str | None) -> list[int] | None:
    if wanted:
        if unknown := [name for name in wanted.split(",") if name not in header and not name.isdecimal()]:
            raise ValueError(f"it has no column {unknown[0]}, which data.columns names")
        return [int(name) - 1 if name.isdecimal() else header.index(name) for name in wanted.split(",")]
    found = [_AXIS.fullmatch(cell.rstrip(")]")) for cell in header]
    axes = [match and (match[1] or "xyz"[int(match[2])]).lower() for match in found]
    return [axes.index(axis) for axis in "xyz"] if set("xyz") <= set(axes) else None


def _numbers(rows: dict[int, str], mark: str | None, columns: list[int]) -> np.ndarray:
    # Beside decimal points, a comma may group thousands, so it is not read at all.
    pointed = any(re.search(r"(?<![\d.])\d*\.\d+(?![\d.])", line) for line in rows.values())
    convert = None if pointed else lambda cell: float(cell.replace(",", "."))
    at = 0
    lines = (rows[at := number] for number in rows)  # NumPy stops at a fault, so `at` is then its line
    try:
        return np.loadtxt(
            lines, converters=convert, delimiter=mark, usecols=columns, quotechar='"', comments=None, ndmin=2
        )
    except ValueError as error:
        if cell := re.search("'.*'", str(error)):
            raise ValueError(f"line {at}: {cell[0]} is not a plain number, such as -1234.5") from None
        raise ValueError(f"line {at} ends before column {max(columns) + 1}") from None
