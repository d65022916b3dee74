"""Pictures of one trial. Every complete trial gets the first, so they are laid out by hand, with few ticks."""

import math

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
        for row, bound in enumerate(details.bounds):
            line = (
                f"{bound.source}, {bound.kind}: {bound.status}\n"
                f"{bound.metric} = {bound.value:.4g}, beside {bound.measured_metric} = {bound.measured:.4g}"
            )
            figure.text(0.45, 0.95 - 0.1 * row, line, color=STATUS_COLOURS[bound.status], size=8, va="top")
        figure.text(0.01, 0.015, DELTA_CAVEAT, size=8, color=GREY)
        return to_svg(figure)


def curves_picture(trial: TrialRecord, details: Details) -> bytes:
    """The decay, the certified accuracy and Proposition 5's tail, as far as they were measured."""
    drawers = [_draw_decay]
    drawers += [_draw_certified] if details.curves.get("certified_accuracy") else []
    drawers += [_draw_tail] if details.curves.get("log_tail") else []
    with canvas(3.7 * len(drawers), 2.9, fit=False) as figure:
        spacing = {"left": 0.2 / len(drawers), "right": 0.98, "bottom": 0.16, "top": 0.95, "wspace": 0.28}
        for axes, draw in zip(
            figure.subplots(1, len(drawers), squeeze=False, gridspec_kw=spacing)[0], drawers, strict=True
        ):
            draw(axes, trial, details)
        return to_svg(figure)


def measures_picture(details: Details) -> bytes:
    """Label measures as points, inside the one- and two-deviation ellipses of their targets."""
    angles = np.linspace(0, 2 * np.pi, 65)
    circle = np.stack([np.cos(angles), np.sin(angles)])
    count = len(details.measures)
    with canvas(1.85 * count, 2.1, fit=False) as figure:
        for index, measure in enumerate(details.measures):
            points = np.array(measure["points"]).reshape(-1, 2)
            variances, directions = np.linalg.eigh(measure["target"])
            ellipse = (directions * np.sqrt(variances.clip(0))) @ circle
            reach = 1.05 * max(np.abs(points).max(initial=1e-9), 2 * np.abs(ellipse).max())
            axes = figure.add_axes((index / count, 0, 1 / count, 0.88), xlim=(-reach, reach), ylim=(-reach, reach))
            axes.set_axis_off()
            axes.plot(*points.T, ".", color=BLUE, alpha=0.6, markeredgewidth=0, markersize=6)
            axes.plot(*ellipse, *(2 * ellipse), color=ORANGE, linewidth=1.2)
            figure.text((index + 0.5) / count, 0.9, short(details.class_names[measure["label"]], 20), ha="center")
        return to_svg(figure)


def _draw_decay(axes: Axes, trial: TrialRecord, details: Details) -> None:
    axes.plot(*series(trial, "bound/radius"), color=BLUE, label="√δ_k, guaranteed")
    axes.plot(*series(trial, "val/w2"), color=ORANGE, label="Bures distance, measured")
    if details.decay_floor:
        axes.axhline(math.sqrt(details.decay_floor), color=GREY, linestyle=":", label="floor of both")
    log_scale(axes, "y")
    low, high = axes.get_ylim()
    axes.set_ylim(low, high * (high / low) ** 0.35)  # the reference dives out of view, and would flatten the rest
    axes.plot(*series(trial, "bound/decay"), color=GREY, linestyle="--", linewidth=1, label="Proposition 3, reference")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set_xlabel("epoch", labelpad=0)
    axes.legend(loc="upper right")


def _draw_certified(axes: Axes, trial: TrialRecord, details: Details) -> None:
    axes.plot(*zip(*details.curves["certified_accuracy"], strict=True), color=GREEN)
    axes.set(xlabel="radius in feature space", ylabel="certified accuracy, guaranteed", ylim=(0, 1.02))
    percent_ticks(axes.yaxis)


def _draw_tail(axes: Axes, trial: TrialRecord, details: Details) -> None:
    axes.plot(*zip(*details.curves["log_tail"], strict=True), "o--", color=GREY, label="Proposition 5, reference")
    seen = [(level, math.log(share)) for level, share in details.curves.get("measured_tail", []) if share > 0]
    axes.plot([level for level, _ in seen], [log for _, log in seen], "o-", color=ORANGE, label="measured, if above 0")
    axes.axhline(0, color="black", linewidth=0.6, label="vacuous from here up")
    symmetric_log_scale(axes)
    axes.set(xlabel="level a", ylabel="log of the tail's probability")
    axes.legend(loc="best")
