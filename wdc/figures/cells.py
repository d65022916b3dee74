"""Pictures of the best trial of each cell."""

import math
from collections.abc import Mapping
from itertools import islice

from matplotlib.ticker import MaxNLocator

from wdc.figures.canvas import BLUE, COLOURS, ORANGE, canvas, colour, percent_ticks, short, to_svg
from wdc.figures.labels import cell_title
from wdc.figures.trial import series
from wdc.records import TrialRecord

_DASHES = ("-", "--", ":")
_MOST_CELLS = len(COLOURS) * len(_DASHES)


def accuracy_picture(best: Mapping[str, TrialRecord]) -> bytes:
    """Validation and test accuracy by cell."""
    shown = dict(islice(best.items(), _MOST_CELLS))
    with canvas(8, 1.3 + 0.25 * len(shown)) as figure:
        axes = figure.add_subplot(title=_title(best))
        for metric, style, ink in (("val/accuracy", "o", BLUE), ("test/accuracy", "x", ORANGE)):
            values = [trial.metrics.get(metric, math.nan) for trial in shown.values()]
            axes.plot(values, range(len(shown)), style, color=ink, markersize=6, label=metric)
        axes.set_yticks(range(len(shown)), [_label(*item) for item in shown.items()])
        axes.set_ylim(len(shown) - 0.5, -0.5)
        axes.grid(axis="y", alpha=0.3)
        percent_ticks(axes.xaxis)
        figure.legend(loc="outside lower center", ncols=2)
        return to_svg(figure)


def learning_picture(best: Mapping[str, TrialRecord]) -> bytes:
    """Validation accuracy over the epochs."""
    shown = dict(islice(best.items(), _MOST_CELLS))
    with canvas(9, max(3.2, 0.5 + 0.18 * len(shown))) as figure:
        axes = figure.add_subplot(title=_title(best), xlabel="epoch", ylabel="validation accuracy")
        lines = [
            axes.plot(*series(trial, "val/accuracy"), _DASHES[index // len(COLOURS)], color=colour(index))[0]
            for index, trial in enumerate(shown.values())
        ]
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        percent_ticks(axes.yaxis)
        figure.legend(lines, [_label(*item) for item in shown.items()], loc="outside right center")
        return to_svg(figure)


def _label(cell: str, trial: TrialRecord) -> str:
    return cell_title(short(cell, 48), trial.params)


def _title(best: Mapping[str, TrialRecord]) -> str:
    cells = f"the first {_MOST_CELLS} of {len(best)} cells" if len(best) > _MOST_CELLS else "each cell"
    return f"The best trial of {cells}"
