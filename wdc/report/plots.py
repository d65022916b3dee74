"""Plots over a whole sweep. They are SVG."""

import itertools
import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wdc.figures.canvas import (
    BLUE,
    GREY,
    ORANGE,
    STATUS_COLOURS,
    canvas,
    log_scale,
    percent_ticks,
    short,
    symmetric_log_scale,
    to_svg,
)
from wdc.figures.claims import claim_of
from wdc.records import Bound
from wdc.report.cells import Cell
from wdc.report.importance import Effect, is_continuous
from wdc.report.tables import number
from wdc.sweep import Objective, SweepTrial

MOST_PANELS = 12
_RASTER_FROM = 300  # points, beyond which vector marks make the page large and slow
_WIDTH = 3.5  # inches, which fit a phone

Pictures = dict[str, bytes]
"""By their descriptions. Each panel is a picture of its own, so that a narrow screen stacks them."""


class Judged(NamedTuple):
    """A trial's bound, and whether what it speaks of was never seen."""

    bound: Bound
    saw_none: bool


def bounds_plots(bounds: Iterable[list[Judged]]) -> Pictures:
    """Each bound against its measured quantity, with a point per trial."""
    return {f"{claim_of(own[0].bound).name}: the bound against what was measured": _bound(own) for own in bounds}


def delta_plots(trials: Sequence[SweepTrial]) -> Pictures:
    """δ_k of every complete trial that has one, against the distance that it bounds and against accuracy."""
    names = ("val/delta_k", "val/w2", "val/accuracy")
    values = np.array([[trial.metrics.get(name, math.nan) for name in names] for trial in trials]).reshape(-1, 3)
    delta, distance, accuracy = values[np.isfinite(values).all(1) & (values[:, :2] > 0).all(1)].T
    if not len(delta):
        return {}
    with _panel(xlabel="δ_k", ylabel="mean Bures distance") as (figure, axes):
        _scatter(axes, delta, distance, BLUE)
        reach = np.geomspace(min(delta.min(), distance.max() ** 2), delta.max(), 20)
        axes.plot(reach, np.sqrt(reach), color=GREY, linewidth=1, label="√δ_k, guaranteed")
        axes.legend(loc="upper left")
        log_scale(axes, "y")
        log_scale(axes, "x")
        bounded = to_svg(figure)
    with _panel(xlabel="δ_k", ylabel="validation accuracy") as (figure, axes):
        _scatter(axes, delta, accuracy, BLUE)
        percent_ticks(axes.yaxis)
        log_scale(axes, "x")
        return {"The Bures distance against δ_k": bounded, "Accuracy against δ_k": to_svg(figure)}


def importance_plots(effects: list[Effect], objective: str) -> Pictures:
    """The share of the objective's variance that each setting explains by itself, and then each setting's effect."""
    if not effects:
        return {}
    with canvas(_WIDTH, 0.6 + 0.27 * len(effects)) as figure:
        axes = figure.add_subplot(xlabel="variance explained", xlim=(0, max(0.1, 1.25 * effects[0].share)))
        bars = axes.barh([effect.setting for effect in effects], [effect.share for effect in effects], color=BLUE)
        axes.bar_label(bars, fmt="{:.0%}", padding=3)
        axes.locator_params(axis="x", nbins=4)
        percent_ticks(axes.xaxis)
        axes.invert_yaxis()
        shares = {"Importance of each searched setting": to_svg(figure)}
    return shares | {f"{objective} against {e.setting}": _effect(e, objective) for e in effects[:MOST_PANELS]}


def pareto_plots(cells: list[Cell], fronts: dict[str, list[SweepTrial]], goals: Sequence[Objective]) -> Pictures:
    """Each cell's complete trials on the first two objectives, with the front joined up."""
    shown = [cell for cell in cells if cell.name in fronts][:MOST_PANELS]
    return {f"The trials of {cell.title} on two objectives": _front(cell, fronts[cell.name], goals) for cell in shown}


@contextmanager
def _panel(**labels: str) -> Iterator[tuple[Figure, Axes]]:
    with canvas(_WIDTH, 2.5, fit=False) as figure:
        axes = figure.add_axes((0.21, 0.18, 0.75, 0.71))
        axes.set(**labels)
        axes.locator_params(nbins=5)
        yield figure, axes


def _bound(judged: list[Judged]) -> bytes:
    first = judged[0].bound
    with _panel(title=claim_of(first).name, xlabel="measured", ylabel="bound") as (figure, axes):
        for (status, ink), unseen in itertools.product(STATUS_COLOURS.items(), (False, True)):
            if own := [(b.measured, b.value) for b, none in judged if (b.status, none) == (status, unseen)]:
                label = f"{status}, none seen" if unseen else status
                axes.plot(*zip(*own, strict=True), "<" if unseen else "o", color=ink, alpha=0.75, label=label)
        if first.measured_metric.endswith("flips"):  # a count, which is not on the radius's scale
            axes.set(xlabel="predictions that changed", ylabel="radius in feature space")
            axes.set_xticks(sorted({0, max(bound.measured for bound, _ in judged)}))
        else:
            _draw_equality(axes, [bound for bound, _ in judged])
        if all(none for _, none in judged):
            axes.set(xticks=[], xlabel="measured: none seen")
        axes.legend(loc="best", frameon=True)
        return to_svg(figure)


def _effect(effect: Effect, objective: str) -> bytes:
    """Each trial's lead over its cell against a setting, with the mean at each value if there are few."""
    setting, values, leads, _ = effect
    with _panel(xlabel=setting, title=f"{objective} less the cell's mean") as (figure, axes):
        axes.axhline(0, color=GREY, linewidth=0.6)
        if is_continuous(values):
            _scatter(axes, values, leads, BLUE)
            if max(values) > 10 * min(values) > 0:
                log_scale(axes, "x")
            return to_svg(figure)
        levels = sorted(set(values), key=lambda value: (0, value) if isinstance(value, Real) else (1, str(value)))
        _scatter(axes, [levels.index(value) for value in values], leads, BLUE)
        means = [statistics.fmean(y for x, y in zip(values, leads, strict=True) if x == level) for level in levels]
        axes.plot(means, "_", color=ORANGE, markersize=18, markeredgewidth=2)
        axes.set_xticks(range(len(levels)), [short(number(level), 12) for level in levels], size=8)
        axes.set_xlim(-0.5, len(levels) - 0.5)
        return to_svg(figure)


def _front(cell: Cell, front: list[SweepTrial], goals: Sequence[Objective]) -> bytes:
    y, x = goals[:2]
    labels = {"xlabel": f"{x.name} ({x.direction})", "ylabel": f"{y.name} ({y.direction})"}
    with _panel(title=short(cell.title, 38), **labels) as (figure, axes):
        rivals = [trial for trial in cell.trials if trial.state == "complete" and not trial.repeat_of]
        _scatter(axes, [x.value(trial) for trial in rivals], [y.value(trial) for trial in rivals], GREY)
        front = sorted(front, key=x.value)
        style = "o-" if len(goals) == 2 else "o"  # a front of more objectives is no line in this plane
        axes.plot([x.value(trial) for trial in front], [y.value(trial) for trial in front], style, color=ORANGE)
        for trial in front if len(front) <= 8 else []:
            place = (x.value(trial), y.value(trial))
            axes.annotate(f"#{trial.number}", place, (4, -10), textcoords="offset points", size=7.5)
        axes.margins(0.12)
        return to_svg(figure)


def _scatter(axes: Axes, x: Sequence[float] | np.ndarray, y: Sequence[float] | np.ndarray, ink: str) -> None:
    many = len(x) > _RASTER_FROM
    axes.plot(x, y, "o", color=ink, alpha=0.25 if many else 0.65, markeredgewidth=0, rasterized=many)


def _draw_equality(axes: Axes, bounds: list[Bound]) -> None:
    """The line on which a bound would be tight, and a scale that keeps it in view however loose the bounds are."""
    ends = [min(bound.measured for bound in bounds), max(bound.measured for bound in bounds)]
    pad = 0.05 * (ends[1] - ends[0]) or 0.01 * abs(ends[0]) or 0.01
    line = np.linspace(ends[0] - pad, ends[1] + pad, 20)
    axes.plot(line, line, color="black", linewidth=0.7, label="bound = measured")
    values = [*ends, *(bound.value for bound in bounds)]
    if min(values) > 0:
        log_scale(axes, "y")
    elif max(map(abs, values)) > 20:
        symmetric_log_scale(axes)
