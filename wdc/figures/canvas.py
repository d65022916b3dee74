"""One look for every figure. Nothing here uses pyplot, so it needs no display and works in any thread."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#00875f", "#c8362b", "#7b828a"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#882255", GREY)
STATUS_COLOURS = {"holds": GREEN, "vacuous": GREY, "violated": RED}

_STYLE = {
    "text.parse_math": False,  # a `$` in a user's name is a dollar sign
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "wdc",
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 4,
}

warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font", UserWarning, r"wdc\.figures")


@contextmanager
def canvas(width: float, height: float, fit: bool = True) -> Iterator[Figure]:
    """A figure, in inches. `fit` makes room for labels of any length, which doubles the cost of drawing."""
    with matplotlib.style.context(_STYLE, after_reset=True):
        yield Figure((width, height), layout="constrained" if fit else None)


def to_svg(figure: Figure) -> bytes:
    """The figure as SVG, which costs a third of a PNG. Call it inside `canvas`: ticks are styled as they are drawn."""
    file = io.BytesIO()
    figure.savefig(file, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
    return file.getvalue()


def log_scale(axes: Axes, which: Literal["x", "y"]) -> None:
    """A logarithmic axis with a few plain numbers. Call it after plotting: the ticks suit the data's range."""
    axes.set(**{f"{which}scale": "log"})
    axis: Axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    ratio = high / low
    axis.set_major_locator(
        MaxNLocator(4) if ratio < 10 else LogLocator(subs=(1, 3) if ratio < 300 else (1,), numticks=7)
    )
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(NullLocator())


def symmetric_log_scale(axes: Axes) -> None:
    """A vertical axis for values of either sign and any size. Call it after plotting."""
    axes.set_yscale("symlog")
    axes.margins(y=0.1)
    axes.locator_params(axis="y", numticks=7)
    axes.yaxis.set_major_formatter("{x:g}")


def percent_ticks(axis: Axis) -> None:
    """Label fractions as percentages, with no more decimals than each needs."""
    axis.set_major_formatter(lambda value, _: f"{round(100 * value, 4):g}%")


def short(name: str, most: int = 36) -> str:
    """A user's name as one printable line that leaves room for the plot. Names often differ only at their ends."""
    name = "".join(char if char.isprintable() else " " for char in name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]
