"""Grey images as the rows of a CSV file: a column for each pixel as in MNIST, or all in one cell as in FER2013."""

import math
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from wdc.data.examples import Shard
from wdc.data.formats.point_tables import NUMBER, is_data
from wdc.data.layouts import cells
from wdc.data.layouts.arrays import rows_of
from wdc.errors import UserError

_FEWEST_PIXELS = 49


def holds_pixels(row: list[str]) -> bool:
    """Whether a row is too long to be a point."""
    return sum(bool(NUMBER.fullmatch(piece)) for cell in row for piece in cell.split()) >= _FEWEST_PIXELS


def read_pixels(path: Path, part: int, label: str | None) -> list[Shard]:
    """A shard for each split of the table. There is none if it holds pixels alone."""
    rows = cells.iter_cells(path)
    first = next(rows)
    header = [] if is_data(first) and sum(not NUMBER.fullmatch(cell) for cell in first if cell) < 2 else first
    split, at = cells.find_column(header, cells.SPLIT_COLUMNS), cells.label_column(header, len(first), label)
    places = [place for place, title in enumerate(first) if title.lower() not in ("", "id", "index", "unnamed: 0")]
    places = [place for place in places if place not in (split, at)]
    if at is None and label is None and len(places) == math.isqrt(len(places)) ** 2:
        return []
    lines, labels, splits = [], [], []
    try:
        for row in rows if header else chain([first], rows):
            lines.append(" ".join([row[place] for place in places]))
            labels.append("" if at is None else row[at])
            splits.append("" if split is None else row[split])
        pixels = np.loadtxt(lines, ndmin=2, dtype=np.float32, comments=None)
    except (ValueError, IndexError) as error:
        raise UserError(f"Cannot read the pixels in {path}: a row is cut short, or holds more than numbers.") from error
    if at is None:
        at = _label_end(path, pixels, label is None and not header)
        names, pixels = pixels[:, at], np.delete(pixels, at, axis=1)
    else:
        names = np.array(cells.label_cells(labels))
    if (side := math.isqrt(pixels.shape[1])) ** 2 != pixels.shape[1]:
        raise UserError(
            f"{path} has {pixels.shape[1]:,} pixels a row, which is no square grey image. "
            "Save the images in their shape, as NPZ."
        )
    if (pixels == pixels.round()).all() and pixels.min() >= 0 and pixels.max() <= 255:
        pixels = pixels.astype(np.uint8)
    parts = np.array([part] * len(names) if split is None else cells.split_column(str(path), header[split], splits))
    images = {int(own): pixels[parts == own].reshape(-1, side, side) for own in np.unique(parts)}
    return [Shard(str(path), own, names[parts == own], partial(rows_of, str(path), images[own])) for own in images]


def _label_end(path: Path, table: np.ndarray, untitled: bool) -> int:
    """Without a header the labels stand first or last, and take far fewer values than a corner that is not blank."""
    (fewer, end), (more, other) = sorted((len(np.unique(table[:, end])), end) for end in (0, -1))
    if untitled and (fewer == 1 < more or 1 < fewer < more / 2):
        return other if fewer == 1 else end
    raise UserError(f"{path}: set data.label to the title or the number of the column that holds the labels.")
