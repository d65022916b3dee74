"""A table as plain text. The page, Markdown and LaTeX each escape the same cells in their own way."""

from dataclasses import dataclass, field

from wdc.report.cells import Estimate

MISSING = "–"
SEEDS_NOTE = "± is the standard error over seeds, where there are several."


@dataclass(frozen=True)
class Table:
    """Groups of rows, with a rule between groups. The first `texts` cells of a row name it."""

    title: str
    header: list[str]
    groups: list[list[list[str]]]
    notes: list[str] = field(default_factory=list)
    texts: int = 1
    shades: list[list[float | None]] = field(default_factory=list)
    """The accuracies behind the first group's entries, if the page is to colour them."""


def percent(estimate: Estimate | None) -> str:
    """For example `93.1 ± 0.4`."""
    if estimate is None:
        return MISSING
    return f"{100 * estimate.mean:.1f}" + ("" if estimate.error is None else f" ± {100 * estimate.error:.1f}")


def number(value: object) -> str:
    """A setting or a metric, with three significant digits if it is a small fraction."""
    if not isinstance(value, float):
        return MISSING if value is None else str(value)
    return f"{value:.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"
