"""Plots over a whole sweep. Each gives SVG, or None if there is nothing to show yet."""

import math
import statistics
from collections.abc import Sequence
from numbers import Real

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from wdc.figures.canvas import (
    BLUE,
    GREY,
    ORANGE,
    STATUS_COLOURS,
    canvas,
    log_scale,
    panels,
    percent_ticks,
    short,
    symmetric_log_scale,
    to_svg,
)
from wdc.records import Bound
from wdc.report.cells import Cell
from wdc.report.importance import Effect, is_continuous
from wdc.report.tables import number
from wdc.sweep import Objective, SweepTrial

MOST_PANELS = 12
_RASTER_FROM = 300  # points, beyond which vector marks make the page large and slow


def bounds_plot(bounds: dict[str, list[Bound]]) -> bytes | None:
    """Each bound against its measured quantity, with a point per trial."""
    if not bounds:
        return None
    with panels(len(bounds), columns=2 if len(bounds) == 4 else 3, height=2.5) as (figure, all_axes):
        handles = {}
        for axes, own in zip(all_axes, bounds.values(), strict=True):
            for status, ink in STATUS_COLOURS.items():
                if points := [(bound.measured, bound.value) for bound in own if bound.status == status]:
                    (handles[status],) = axes.plot(*zip(*points, strict=True), "o", color=ink, alpha=0.75)
            first = own[0]
            axes.set(title=first.source, xlabel=first.measured_metric, ylabel=first.metric)
            if first.measured_metric.endswith("flips"):  # a count, which is not on the radius's scale
                axes.set_ylabel("radius in feature space")
                axes.set_xticks(sorted({0, max(bound.measured for bound in own)}))
            else:
                handles["bound = measured"] = _draw_equality(axes, own)
        labels = sorted(handles, key=lambda label: label not in STATUS_COLOURS)
        figure.legend([handles[label] for label in labels], labels, loc="outside upper center", ncols=4)
        return to_svg(figure)


def delta_plot(trials: Sequence[SweepTrial]) -> bytes | None:
    """δ_k of every complete trial that has one, against the distance that it bounds and against accuracy."""
    names = ("val/delta_k", "val/w2", "val/accuracy")
    values = np.array([[trial.metrics.get(name, math.nan) for name in names] for trial in trials]).reshape(-1, 3)
    delta, distance, accuracy = values[np.isfinite(values).all(1) & (values[:, :2] > 0).all(1)].T
    if not len(delta):
        return None
    with panels(2) as (figure, (left, right)):
        _scatter(left, delta, distance, BLUE)
        reach = np.geomspace(min(delta.min(), distance.max() ** 2), delta.max(), 20)
        left.plot(reach, np.sqrt(reach), color=GREY, linewidth=1, label="√δ_k, guaranteed")
        left.set(xlabel="δ_k", ylabel="mean Bures distance (val/w2)")
        left.legend(loc="upper left")
        log_scale(left, "y")
        _scatter(right, delta, accuracy, BLUE)
        right.set(xlabel="δ_k", ylabel="validation accuracy")
        percent_ticks(right.yaxis)
        for axes in (left, right):
            log_scale(axes, "x")
        return to_svg(figure)


def importance_plot(effects: list[Effect]) -> bytes | None:
    """The share of the objective's variance that each setting explains by itself."""
    if not effects:
        return None
    with canvas(6, 0.6 + 0.27 * len(effects)) as figure:
        axes = figure.add_subplot(xlabel="variance explained", xlim=(0, max(0.1, 1.1 * effects[0].share)))
        bars = axes.barh([effect.setting for effect in effects], [effect.share for effect in effects], color=BLUE)
        axes.bar_label(bars, fmt="{:.0%}", padding=3)
        percent_ticks(axes.xaxis)
        axes.invert_yaxis()
        return to_svg(figure)


def effects_plot(effects: list[Effect], objective: str) -> bytes | None:
    """Each trial's lead over its cell against each setting, with the mean at each value if there are few."""
    if not effects:
        return None
    with panels(min(len(effects), MOST_PANELS), height=2.2) as (figure, all_axes):
        for axes, (setting, values, leads, _) in zip(all_axes, effects, strict=False):
            axes.axhline(0, color=GREY, linewidth=0.6)
            axes.set_xlabel(setting)
            if is_continuous(values):
                _scatter(axes, values, leads, BLUE)
                if max(values) > 10 * min(values) > 0:
                    log_scale(axes, "x")
                continue
            levels = sorted(set(values), key=lambda value: (0, value) if isinstance(value, Real) else (1, str(value)))
            _scatter(axes, [levels.index(value) for value in values], leads, BLUE)
            means = [statistics.fmean(y for x, y in zip(values, leads, strict=True) if x == level) for level in levels]
            axes.plot(means, "_", color=ORANGE, markersize=18, markeredgewidth=2)
            axes.set_xticks(range(len(levels)), [short(number(level), 12) for level in levels])
            axes.set_xlim(-0.5, len(levels) - 0.5)
        figure.supylabel(f"{objective} − cell mean", size=9)
        return to_svg(figure)


def pareto_plot(cells: list[Cell], fronts: dict[str, list[SweepTrial]], goals: Sequence[Objective]) -> bytes | None:
    """Each cell's complete trials on the first two objectives, with the front joined up."""
    shown = [cell for cell in cells if cell.name in fronts][:MOST_PANELS]
    if not shown:
        return None
    y, x = goals[:2]
    with panels(len(shown), columns=2 if len(shown) == 4 else 3, height=2.3) as (figure, all_axes):
        for axes, cell in zip(all_axes, shown, strict=True):
            rivals = [trial for trial in cell.trials if trial.state == "complete" and not trial.repeat_of]
            _scatter(axes, [x.value(trial) for trial in rivals], [y.value(trial) for trial in rivals], GREY)
            front = sorted(fronts[cell.name], key=x.value)
            style = "o-" if len(goals) == 2 else "o"  # a front of more objectives is no line in this plane
            axes.plot([x.value(trial) for trial in front], [y.value(trial) for trial in front], style, color=ORANGE)
            for trial in front if len(front) <= 8 else []:
                place = (x.value(trial), y.value(trial))
                axes.annotate(f"#{trial.number}", place, (4, -10), textcoords="offset points", size=7.5)
            axes.margins(0.12)
            axes.locator_params(nbins=5)
            axes.set_title(short(cell.title, 44))
        figure.supxlabel(f"{x.name} ({x.direction})", size=9)
        figure.supylabel(f"{y.name} ({y.direction})", size=9)
        return to_svg(figure)


def _scatter(axes: Axes, x: Sequence[float] | np.ndarray, y: Sequence[float] | np.ndarray, ink: str) -> None:
    many = len(x) > _RASTER_FROM
    axes.plot(x, y, "o", color=ink, alpha=0.25 if many else 0.65, markeredgewidth=0, rasterized=many)


def _draw_equality(axes: Axes, bounds: list[Bound]) -> Line2D:
    """The line on which a bound would be tight, and a scale that keeps it in view however loose the bounds are."""
    ends = [min(bound.measured for bound in bounds), max(bound.measured for bound in bounds)]
    pad = 0.05 * (ends[1] - ends[0]) or 0.01 * abs(ends[0]) or 0.01
    line = np.linspace(ends[0] - pad, ends[1] + pad, 20)
    (handle,) = axes.plot(line, line, color="black", linewidth=0.7)
    values = [*ends, *(bound.value for bound in bounds)]
    if min(values) > 0:
        log_scale(axes, "y")
    elif max(map(abs, values)) > 20:
        symmetric_log_scale(axes)
    return handle
