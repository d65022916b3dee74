"""Each model's own accuracy as a perturbation grows. Each panel is one picture, so that narrow screens stack them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wdc.figures.canvas import COLOURS, canvas, colour, percent_ticks, short, to_svg
from wdc.report.cells import Cell, Estimate
from wdc.report.conditions import CLEAN, Condition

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
    clean = [condition for condition in conditions if condition.name == CLEAN and condition.kind == "clean"]
    found: dict[str, dict[Cell, Curve]] = defaultdict(dict)
    for condition in conditions:
        starts = sorted(clean, key=lambda start: start.published != condition.published)
        for cell, estimate in condition.estimates.items() if condition.kind == "level" else ():
            if cell in condition.asked_by:
                title = ", ".join(filter(None, [condition.name, "published" * condition.published, cell.column.data]))
                start = next(({0.0: c.estimates[cell]} for c in starts if cell in c.estimates), {})
                found[title].setdefault(cell, start)[condition.severities[0]] = estimate
    return {title: own for title, own in found.items() if any(len(curve) > 1 for curve in own.values())}


def severity_panels(conditions: Sequence[Condition]) -> list[Panels]:
    groups: dict[frozenset[Cell], dict[str, dict[Cell, Curve]]] = defaultdict(dict)
    for title, curves in list(severity_curves(conditions).items())[:MOST_PERTURBATIONS]:
        groups[frozenset(curves)][title] = curves
    everyone = list(dict.fromkeys(cell for panels in groups.values() for cell in next(iter(panels.values()))))
    return [_panels(own, everyone) for own in groups.values()]


def _panels(panels: dict[str, dict[Cell, Curve]], everyone: list[Cell]) -> Panels:
    def accuracies(cell: Cell) -> list[float]:
        return [estimate.mean for curves in panels.values() for estimate in curves[cell].values()]

    cells = list(next(iter(panels.values())))
    best = sorted(cells, key=lambda cell: -np.mean(accuracies(cell)))[:MOST_LINES]
    drawn = [cell for cell in cells if cell in best]
    # A model keeps its colour from panel to panel, as long as there are enough colours.
    styles = {cell: (everyone if len(everyone) <= MOST_LINES else drawn).index(cell) for cell in drawn}
    values = [value for cell in drawn for value in accuracies(cell)]
    pad = 0.06 * (max(values) - min(values)) + 0.01
    span = (max(-0.02, min(values) - pad), min(1.02, max(values) + pad))
    pictures = {
        title: _picture(title, {styles[cell]: curves[cell] for cell in drawn}, span) for title, curves in panels.items()
    }
    return Panels([(cell.trained, colour(styles[cell])) for cell in drawn], pictures, len(cells) - len(drawn))


def _picture(title: str, curves: dict[int, Curve], span: tuple[float, float]) -> bytes:
    with canvas(2.7, 2.05, fit=False) as figure:
        axes = figure.add_axes((0.18, 0.19, 0.78, 0.69), title=short(title, 32), ylim=span)
        for index, curve in curves.items():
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
