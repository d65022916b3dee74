"""Each model's own accuracy as a perturbation grows. Each panel is one picture, so that narrow screens stack them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wdc.figures.canvas import COLOURS, canvas, colour, percent_ticks, short, to_svg
from wdc.report.cells import Cell, Estimate
from wdc.report.conditions import Condition

MOST_LINES = len(COLOURS)
MOST_PERTURBATIONS = 24
_MARKERS = "osD^v<>phX"

Curve = dict[float, Estimate]


class Panels(NamedTuple):
    """The pictures of the perturbations that the same models were tested under, by title, and their legend."""

    legend: list[tuple[str, str]]
    pictures: dict[str, bytes]
    left_out: int


def severity_curves(conditions: Sequence[Condition]) -> dict[str, dict[Cell, Curve]]:
    """By perturbation, each cell's accuracy at each severity. Clean inputs are severity 0."""
    clean = {cell: estimate for c in conditions if c.kind == "clean" for cell, estimate in c.estimates.items()}
    found: dict[str, dict[Cell, Curve]] = defaultdict(dict)
    for condition in conditions:
        for cell, estimate in condition.estimates.items() if condition.kind == "level" else ():
            title = ", ".join(filter(None, [condition.name, "published" * condition.published, cell.column.data]))
            curve = found[title].setdefault(cell, {0.0: clean[cell]} if cell in clean else {})
            curve[condition.severities[0]] = estimate
    return {title: own for title, own in found.items() if any(len(curve) > 1 for curve in own.values())}


def severity_panels(conditions: Sequence[Condition]) -> list[Panels]:
    groups: dict[frozenset[Cell], dict[str, dict[Cell, Curve]]] = defaultdict(dict)
    for title, curves in list(severity_curves(conditions).items())[:MOST_PERTURBATIONS]:
        groups[frozenset(curves)][title] = curves
    return [_panels(own) for own in groups.values()]


def _panels(panels: dict[str, dict[Cell, Curve]]) -> Panels:
    def accuracies(cell: Cell) -> list[float]:
        return [estimate.mean for curves in panels.values() for estimate in curves[cell].values()]

    cells = sorted(next(iter(panels.values())), key=lambda cell: -np.mean(accuracies(cell)))
    drawn = cells[:MOST_LINES]
    values = [value for cell in drawn for value in accuracies(cell)]
    pad = 0.06 * (max(values) - min(values)) + 0.01
    span = (max(-0.02, min(values) - pad), min(1.02, max(values) + pad))
    pictures = {title: _picture(title, [curves[cell] for cell in drawn], span) for title, curves in panels.items()}
    return Panels(
        [(cell.trained, colour(index)) for index, cell in enumerate(drawn)], pictures, len(cells) - len(drawn)
    )


def _picture(title: str, curves: list[Curve], span: tuple[float, float]) -> bytes:
    with canvas(2.7, 2.05, fit=False) as figure:
        axes = figure.add_axes((0.18, 0.19, 0.78, 0.69), title=short(title, 32), ylim=span)
        for index, curve in enumerate(curves):
            x, y, error = np.array([(at, curve[at].mean, curve[at].error or 0) for at in sorted(curve)]).T
            axes.plot(x, y, marker=_MARKERS[index], color=colour(index), linewidth=1.3, markersize=3.5)
            if error.any():
                axes.fill_between(x, y - error, y + error, color=colour(index), alpha=0.18, linewidth=0)
        axes.set_xlabel("severity", labelpad=1)
        axes.locator_params(nbins=5)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(axis="y", alpha=0.25)
        percent_ticks(axes.yaxis)
        return to_svg(figure)
