"""Make the manual's pictures: `python -m tests.docs.pictures [FOLDER]`.

They come from following the tutorial. Give a folder in which that has been done to use its results.
"""

import io
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from matplotlib.patches import Ellipse
from PIL import Image
from sklearn.datasets import load_digits

from tests.browser import open_page
from tests.docs import tutorial
from wdc.figures.canvas import BLUE, GREEN, GREY, ORANGE, canvas

DOCS = tutorial.PAGE.parent
TARGETS = {"three": (35, ORANGE), "one": (95, GREY), "zero": (155, GREEN)}  # each ellipse's angle and colour
SPREAD = np.array([1.0, 0.25])


def covariance(angle):
    turn = np.deg2rad(angle)
    axes = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]]) * SPREAD
    return axes @ axes.T


def bures(first, second):
    return np.sqrt(np.trace(first + second) - 2 * np.sqrt(np.linalg.eigvals(first @ second).real).sum())


def idea():
    """A sketch: the points are drawn at random, and the distances are theirs."""
    generator = np.random.default_rng(0)
    digit = Image.fromarray((15 * load_digits().images[3]).astype("uint8")).resize((48, 48), Image.Resampling.BICUBIC)
    noisy = (np.asarray(digit.rotate(40)) + generator.normal(0, 35, (48, 48))).clip(0, 255)
    clean = generator.multivariate_normal([0, 0], covariance(38), 90)
    rows = {"clean": (digit, clean), "perturbed": (noisy, clean + generator.normal(0, 0.25, clean.shape))}
    with canvas(9, 4.2) as figure:
        grid = figure.subplots(2, 4, width_ratios=[0.8, 1, 1, 1.1])
        for (shown, cloud, both, bars), (name, (image, points)) in zip(grid, rows.items(), strict=True):
            shown.imshow(image, cmap="gray")
            shown.set(xticks=[], yticks=[], ylabel=name)
            for axes in (cloud, both):
                axes.plot(*points.T, ".", color=BLUE, alpha=0.7 if axes is cloud else 0.35)
                axes.set(xlim=(-2.7, 2.7), ylim=(-2.7, 2.7), aspect=1)
                axes.set_axis_off()
            for label, (angle, ink) in TARGETS.items():
                both.add_patch(Ellipse((0, 0), *4 * SPREAD, angle=angle, fill=False, color=ink, linewidth=1.6))
                end = 2.45 * np.array([np.cos(np.deg2rad(angle)), np.sin(np.deg2rad(angle))])
                both.text(*end, label, color=ink, ha="center", va="center", weight="bold")
            distances = [bures(np.cov(points.T), covariance(angle)) for angle, _ in TARGETS.values()]
            drawn = bars.barh(list(TARGETS), distances, 0.6, color=[ink for _, ink in TARGETS.values()])
            bars.bar_label(drawn, ["nearest" * int(each == min(distances)) for each in distances], padding=4)
            bars.set(xlim=(0, 1.1), xticks=[], yinverted=True)
            bars.spines["bottom"].set_visible(False)
        titles = ["an input", "becomes feature points,", "which are set against\neach class's target", "the distances"]
        for axes, title in zip(grid[0], titles, strict=True):
            axes.set_title(title, size=11)
        file = io.BytesIO()
        figure.savefig(file, dpi=100)
    return file.getvalue()


def between(page, first, last):
    """A screenshot from the top of one element to the bottom of another."""
    top, bottom = (page.locator(selector).first.bounding_box() for selector in (first, last))
    height = bottom["y"] + bottom["height"] - top["y"] + 16
    return page.screenshot(full_page=True, clip={"x": 8, "y": top["y"] - 8, "width": 1064, "height": height})


def save(name, picture):
    (DOCS / name).parent.mkdir(exist_ok=True)
    Image.open(io.BytesIO(picture)).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(
        DOCS / name, optimize=True
    )


def draw(folder):
    save("pictures/idea.png", idea())
    save("pictures/preview.png", (folder / "preview.png").read_bytes())
    with open_page(width=1080) as page:
        page.goto((folder / "report/index.html").resolve().as_uri())
        save("report.png", between(page, "h1", ".matrix"))
        save("pictures/matrix.png", between(page, ".matrix", ".matrix"))
        save("pictures/comparisons.png", between(page, ".stacked", ".stacked"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if not sys.argv[1:]:
            os.environ["WDC_HOME"] = f"{scratch}/results"
            with chdir(scratch):
                tutorial.follow()
        draw(Path(sys.argv[1] if sys.argv[1:] else scratch))
