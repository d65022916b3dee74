"""Pictures of one trial. Every complete trial gets the first, so they are laid out by hand, with few ticks."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from wdc.figures.canvas import (
    BLUE,
    GREEN,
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
from wdc.figures.claims import claim_of, measured_text
from wdc.figures.labels import DELTA_CAVEAT
from wdc.records import Details, TrialRecord


def series(trial: TrialRecord, metric: str) -> tuple[list[int], list[float]]:
    """The epochs at which a metric has a finite value, and the values."""
    records = [record for record in trial.epochs if math.isfinite(record.metrics.get(metric, math.nan))]
    return [record.epoch for record in records], [record.metrics[metric] for record in records]


def bounds_picture(trial: TrialRecord, details: Details) -> bytes:
    """The decay over the epochs, and each bound's verdict."""
    with canvas(9 if details.bounds else 4.6, 3.2, fit=False) as figure:
        axes = figure.add_axes((0.06, 0.17, 0.35, 0.78) if details.bounds else (0.14, 0.17, 0.8, 0.78))
        _draw_decay(axes, trial, details)
        for row, bound in enumerate(sorted(details.bounds, key=lambda bound: bound.kind)):
            line = (
                f"{claim_of(bound).name} ({bound.kind}): {bound.status}\n"
                f"{bound.metric} = {bound.value:.3g}; measured: {measured_text(bound, trial.metrics)}"
            )
            height = 0.97 - 0.92 * row / len(details.bounds)
            figure.text(0.45, height, line, color=STATUS_COLOURS[bound.status], size=8, va="top")
        figure.text(0.01, 0.015, DELTA_CAVEAT, size=8, color=GREY)
        return to_svg(figure)


def curve_pictures(trial: TrialRecord, details: Details) -> dict[str, bytes]:
    """The decay and the certified accuracy, as far as they were measured, by their descriptions."""
    drawers = {"The distance to the target over the epochs": _draw_decay}
    if details.curves.get("certified_accuracy"):
        drawers["Certified accuracy against the radius in feature space"] = _draw_certified
    return {description: _panel(draw, trial, details) for description, draw in drawers.items()}


def tail_picture(trial: TrialRecord, details: Details) -> bytes | None:
    """The reference bound on the share of feature points that move far, beside the measured share."""
    return _panel(_draw_tail, trial, details) if details.curves.get("log_tail") else None


def measure_picture(measure: Mapping[str, Any], name: str) -> bytes:
    """A label measure as points, inside its target's ellipses at one and two standard deviations.

    A target of rank 1 has no width, so there the points are counted along its axis, under its density.
    """
    points = np.array(measure["points"]).reshape(-1, 2)
    variances, directions = np.linalg.eigh(measure["target"])
    with canvas(1.7, 1.9, fit=False) as figure:
        axes = figure.add_axes((0, 0.02, 1, 0.85))
        axes.set_axis_off()
        if variances[0] < 1e-5 * variances[1]:
            along = points @ directions[:, 1] / math.sqrt(variances[1])
            reach = max(3.0, np.abs(along).max(initial=0))
            axes.stairs(*np.histogram(along, 15, (-reach, reach), density=True), fill=True, color=BLUE, alpha=0.6)
            line = np.linspace(-reach, reach, 81)
            axes.plot(line, np.exp(-(line**2) / 2) / math.sqrt(2 * math.pi), color=ORANGE, linewidth=1.2)
        else:
            angles = np.linspace(0, 2 * np.pi, 65)
            ellipse = (directions * np.sqrt(variances)) @ np.stack([np.cos(angles), np.sin(angles)])
            reach = 1.05 * max(np.abs(points).max(initial=0), 2 * np.abs(ellipse).max())
            axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
            axes.plot(*points.T, ".", color=BLUE, alpha=0.6, markeredgewidth=0, markersize=6)
            axes.plot(*ellipse, *(2 * ellipse), color=ORANGE, linewidth=1.2)
        figure.text(0.5, 0.9, short(name, 20), ha="center")
        return to_svg(figure)


def _panel(draw: Callable[[Axes, TrialRecord, Details], None], trial: TrialRecord, details: Details) -> bytes:
    with canvas(3.5, 2.7, fit=False) as figure:
        draw(figure.add_axes((0.2, 0.16, 0.77, 0.8)), trial, details)
        return to_svg(figure)


def _draw_decay(axes: Axes, trial: TrialRecord, details: Details) -> None:
    axes.plot(*series(trial, "bound/radius"), color=BLUE, label="√δ_k, guaranteed")
    axes.plot(*series(trial, "val/w2"), color=ORANGE, label="Bures distance, measured")
    if details.decay_floor:
        axes.axhline(math.sqrt(details.decay_floor), color=GREY, linestyle=":", label="floor of both")
    log_scale(axes, "y")
    low, high = axes.get_ylim()
    axes.set_ylim(low, high * (high / low) ** 0.35)  # the reference dives out of view, and would flatten the rest
    axes.plot(*series(trial, "bound/decay"), color=GREY, linestyle="--", linewidth=1, label="ideal decay, reference")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set_xlabel("epoch", labelpad=0)
    axes.legend(loc="upper right")


def _draw_certified(axes: Axes, trial: TrialRecord, details: Details) -> None:
    axes.plot(*zip(*details.curves["certified_accuracy"], strict=True), color=GREEN)
    axes.set(xlabel="radius in feature space", ylabel="certified accuracy, guaranteed", ylim=(0, 1.02))
    percent_ticks(axes.yaxis)


def _draw_tail(axes: Axes, trial: TrialRecord, details: Details) -> None:
    axes.plot(*zip(*details.curves["log_tail"], strict=True), "o--", color=GREY, label="the bound, reference")
    seen = [(level, math.log(share)) for level, share in details.curves.get("measured_tail", []) if share > 0]
    axes.plot(
        [level for level, _ in seen], [log for _, log in seen], "o-", color=ORANGE, label="measured, where any was seen"
    )
    axes.axhline(0, color="black", linewidth=0.6, label="vacuous from here up")
    symmetric_log_scale(axes)
    axes.set(xlabel="size of a move", ylabel="log of the share that moves so far")
    axes.legend(loc="best")
