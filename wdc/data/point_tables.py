"""Point clouds as text: XYZ, TXT, CSV, TSV and PTS, as scanners, scripts and spreadsheets write them."""

import csv
import re
import unicodedata
from itertools import islice
from pathlib import Path

import numpy as np

_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_AXIS = re.compile(r"(?:(?:points?|pos|position|coords?|vertex)[\W_]*)?([xyz])(?:[\W_]+(?!norm)\w+)?", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(//|%|#(?!N/A|[A-Z/0]+[!?]))")  # but #DIV/0! is a spreadsheet's broken cell


def read_point_table(path: Path) -> np.ndarray:
    """[points, 3]: the columns headed x, y and z, or else the first three coordinates after any index."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError("it is not UTF-8 text; save it as UTF-8")
    lines = {at: line for at, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;"')}
    content = {at: line for at, line in lines.items() if not _COMMENT.match(line)}
    delimiter = _delimiter(list(content.values())[len(content) // 2] if content else "")
    first = next((at for at, line in content.items() if _is_point(_cells(line, delimiter))), None)
    if first is None:
        raise ValueError("it has no line with three numbers, x, y and z")
    rows = {at: line for at, line in content.items() if at >= first}
    headings = [_cells(line.lstrip("#/% "), delimiter) for at, line in lines.items() if at < first]
    fullest = max(rows.values(), key=lambda line: line.count(delimiter)) if delimiter else rows[first]
    width = len(_cells(fullest.rstrip(",;\t "), delimiter))
    for heading in reversed(headings):
        if columns := _named_columns(heading, width, delimiter):
            return _numbers(rows, delimiter, columns)
    return _unnamed_coordinates(rows, delimiter)


def _delimiter(line: str) -> str | None:
    """None means any white space. A comma comes last, because beside another delimiter it is a decimal mark."""
    for mark in ";|":
        if mark in line:
            return mark
    if re.search(r"[^\s,]\t[^\s,]", line) and not re.search(r"\d +[-+.\d]|\t\t", line):
        return "\t"
    return "," if "," in line and not re.search(r"\d\s+[-+.\d]", line) else None


def _cells(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return [cell.strip('"') for cell in line.split()]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _is_point(cells: list[str]) -> bool:
    """Mostly numbers, unlike a title or a count of points, and not the 0, 1, 2 that pandas heads columns with."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if numbers == [str(column) for column in range(len(numbers))]:
        return False
    return len(numbers) >= 3 or 2 * len(numbers) > len(cells) > 1


def _named_columns(heading: list[str], width: int, delimiter: str | None) -> list[int] | None:
    if delimiter is None:  # a unit stands apart from its name there
        heading = [cell for cell in heading if not cell.startswith(("(", "["))]
    axes = [match[1].lower() if (match := _AXIS.fullmatch(cell.rstrip(")]"))) else "" for cell in heading]
    if not set("xyz") <= set(axes):
        return None
    if len(heading) == width - 1 and delimiter != ",":  # R's write.table puts no heading above its row names
        return [axes.index(axis) + 1 for axis in "xyz"]
    if len(heading) < width:
        raise ValueError(
            f"its header has {len(heading)} columns but its points have up to {width}; "
            "if the numbers have decimal commas, separate them with semicolons"
        )
    return [axes.index(axis) for axis in "xyz"]


def _unnamed_coordinates(rows: dict[int, str], delimiter: str | None) -> np.ndarray:
    sample = [_cells(line, delimiter) for line in islice(rows.values(), 20)]
    columns = sorted({at for cells in sample for at, cell in enumerate(cells) if _NUMBER.fullmatch(cell)})
    if len(columns) < 3:
        raise ValueError(f"it has {len(columns)} columns of numbers, but a point needs x, y and z")
    values = _numbers(rows, delimiter, columns[:4])
    if delimiter == "," and len(columns) >= 5 and not any("." in line or '"' in line for line in rows.values()):
        raise ValueError("its commas may be decimal marks or separators; add a header that names x, y and z")
    whole = (values == np.round(values)).all(axis=0)
    distinct = len(np.unique(values[:, 0])) == len(values)
    indexed = values.shape[1] == 4 and whole[0] and distinct and (not whole[1] or (np.diff(values[:, 0]) == 1).all())
    return values[:, 1:] if indexed else values[:, :3]


def _numbers(rows: dict[int, str], delimiter: str | None, columns: list[int]) -> np.ndarray:
    try:
        lines = list(rows.values())
        return np.loadtxt(lines, delimiter=delimiter, usecols=columns, quotechar='"', comments=None, ndmin=2)
    except ValueError:  # decimal commas, or a fault whose line the user needs to know
        table = {at: _picked(at, _cells(line, delimiter), columns) for at, line in rows.items()}
    # Beside decimal points, a comma may group thousands, so it is not read at all.
    mark = "." if any("." in cell for cells in table.values() for cell in cells) else ","
    return np.array([[_number(at, cell, mark) for cell in cells] for at, cells in table.items()])


def _picked(line: int, cells: list[str], columns: list[int]) -> list[str]:
    if len(cells) <= max(columns):
        raise ValueError(f"line {line} ends after column {len(cells)}, but {max(columns) + 1} are needed")
    return [cells[column] for column in columns]


def _number(line: int, cell: str, decimal_mark: str) -> float:
    try:
        return float(unicodedata.normalize("NFKC", cell).replace("−", "-").replace(decimal_mark, "."))
    except ValueError:
        raise ValueError(f"line {line}: {cell!r} is not a plain number, such as -1234.5") from None
