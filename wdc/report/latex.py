"""A table as LaTeX that needs no package, cut into as many floats as it takes to fit an article's page."""

import math
import unicodedata
from collections.abc import Iterator, Sequence

from wdc.report.tables import Table

# In characters and lines of \footnotesize.
_WIDTH, _HEIGHT = 78, 36
_WIDEST_NAME, _WIDEST_TEXTS, _GAP = 30, 48, 2
_POINTS_PER_CHARACTER = 4.4
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # at the start of a row, these would be arguments of `\\`
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {
        "±": r"$\pm$",
        "×": r"$\times$",
        "†": r"$^\dagger$",
        "–": "--",
        "“": "``",
        "”": "''",
        "−": "$-$",
        "∞": r"$\infty$",
    }
)

Row = list[str] | None
"""None is a rule."""


def to_latex(table: Table) -> str:
    rows = [table.header, *(row for group in table.groups for row in group)]
    longest = [max(len(row[index]) for row in rows) for index in range(len(table.header))]
    widths = [min(length, _WIDEST_NAME, _WIDEST_TEXTS // table.texts) for length in longest[: table.texts]]
    forms = "".join(
        f"p{{{width * _POINTS_PER_CHARACTER:.0f}pt}}" if width < length else "l"
        for width, length in zip(widths, longest, strict=False)
    )

    def line(row: Row, shown: list[int]) -> str:
        if row is None:
            return r"\hline"
        wrapped = [r"\raggedright " * (index < table.texts and widths[index] < longest[index]) for index in shown]
        return " & ".join(start + _escaped(row[index]) for start, index in zip(wrapped, shown, strict=True)) + r" \\"

    def height(row: Row) -> int:
        return max(math.ceil(len(text) / width) for text, width in zip(row, widths, strict=False)) if row else 0

    body: list[Row] = [row for group in table.groups for row in (*group, None)]
    room = _WIDTH - sum(widths) - _GAP * len(widths)
    floats: list[str] = []
    for columns in _parts([length + _GAP for length in longest[table.texts :]], room):
        shown = [*range(table.texts), *(table.texts + index for index in columns)]
        for part in _parts(list(map(height, body)), _HEIGHT):
            caption = " ".join([f"{table.title}.", *(["Continued."] if floats else table.notes)])
            lines = [
                *(r"\begin{table}", r"\centering", rf"\caption{{{_escaped(caption)}}}"),
                r"\footnotesize\setlength{\tabcolsep}{3pt}",
                rf"\begin{{tabular}}{{{forms}{'r' * len(columns)}}}",
                *(line(row, shown) for row in (None, table.header, None, *(body[index] for index in part))),
                *(r"\end{tabular}", r"\end{table}", ""),
            ]
            floats.append("\n".join(lines))
    text = "\n".join(floats)
    return "".join(map(_stand_in, sorted(char for char in set(text) if not char.isascii()))) + text


def _stand_in(char: str) -> str:
    """A line that lets pdfLaTeX print a character that it lacks: as a Greek letter, or else as `?`."""
    name = unicodedata.name(char, "")
    letter = name.rpartition(" ")[2].lower().replace("lamda", "lambda")
    letter = letter.capitalize() if char.isupper() else letter
    shown = rf"\ensuremath{{\{letter}}}" if char in _GREEK else "?"
    return rf"\expandafter\providecommand\csname u8:\detokenize{{{char}}}\endcsname{{{shown}}}" + "\n"


def _parts(sizes: Sequence[int], room: int) -> Iterator[range]:
    """Consecutive runs of items that each fit in the room, or that hold a single item."""
    start = used = 0
    for index, size in enumerate(sizes):
        if size and used and used + size > room:
            yield range(start, index)
            start, used = index, 0
        used += size
    yield range(start, len(sizes))


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)
