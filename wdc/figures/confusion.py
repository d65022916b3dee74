"""The confusion matrix. Every complete trial gets one, and Matplotlib would take twenty times as long over it."""

import base64
import io
from xml.etree import ElementTree

import numpy as np
from matplotlib import colormaps
from PIL import Image

from wdc.figures.canvas import short
from wdc.records import Details

_MOST_NAMED = 40
_MOST_COUNTED = 12
_SVG = {"xmlns": "http://www.w3.org/2000/svg", "font-family": "DejaVu Sans, sans-serif", "text-anchor": "middle"}


def confusion_picture(details: Details) -> bytes:
    """The matrix as SVG, coloured by the share of each true class. Small ones show their counts."""
    counts, classes = np.array(details.confusion), len(details.class_names)
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    names = [short(name, 16) for name in details.class_names] if classes <= _MOST_NAMED else []
    longest = max(map(len, names), default=0)
    side, left, top = 230 if classes <= _MOST_COUNTED else 400, 32 + 6 * longest, 7  # in points
    whole, cell = left + side + top, side / classes
    svg = ElementTree.Element("svg", _SVG, width=f"{whole}pt", height=f"{whole}pt", viewBox=f"0 0 {whole} {whole}")

    def write(text: str, x: float, y: float, size: int, turned: bool = False, style: str = "fill: black") -> None:
        place = f"translate({x:.1f} {y:.1f}) rotate({-90 * turned})"
        label = ElementTree.SubElement(svg, "text", transform=place, dy="0.35em", style=f"font-size: {size}px; {style}")
        label.text = text

    ElementTree.SubElement(svg, "rect", width="100%", height="100%", fill="white")
    ElementTree.SubElement(svg, "image", x=str(left), y=str(top), width=str(side), height=str(side), href=_png(shares))
    for index, name in enumerate(names):
        middle, turned = (index + 0.5) * cell, longest > 3 or classes > _MOST_COUNTED
        write(name, left - 4, top + middle, 8, style="text-anchor: end")
        if turned:
            write(name, left + middle, top + side + 4, 8, turned, "text-anchor: end")
        else:
            write(name, left + middle, top + side + 8, 8)
    for row, column in np.argwhere(counts) if classes <= _MOST_COUNTED else []:
        ink = "fill: white" if shares[row, column] > 0.36 else "fill: black"
        write(str(counts[row, column]), left + (column + 0.5) * cell, top + (row + 0.5) * cell, 7, style=ink)
    write("predicted class", left + side / 2, whole - 9, 9)
    write("true class, on test data", 9, top + side / 2, 9, turned=True)
    return ElementTree.tostring(svg, "utf-8")


def _png(shares: np.ndarray) -> str:
    """As a data URI. It is enlarged, since a browser would blur one pixel a class."""
    colours = colormaps["Blues"](np.linspace(0, 1, 256), bytes=True)[:, :3]
    image = Image.fromarray((255 * np.sqrt(shares)).astype(np.uint8))  # the root lets rare errors show too
    image.putpalette(colours.tobytes())
    side, file = len(shares) * max(1, 600 // len(shares)), io.BytesIO()
    image.resize((side, side), Image.Resampling.NEAREST).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
