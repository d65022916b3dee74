"""A contact sheet of images or clouds, as a PNG."""

import io
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

_TILE, _GAP, _MARGIN = 96, 4, 130
_VIEW = np.array([[0.82, 0.57, 0.0], [0.2, -0.28, -0.94]])  # from above and to one side, with +Z up


def contact_sheet(rows: Mapping[str, Tensor]) -> bytes:
    """One row for each caption, showing its batch of images [B, C, H, W] or clouds [B, N, 3]."""
    step = _TILE + _GAP
    sheet = Image.new("RGB", (_MARGIN + step * max(map(len, rows.values())), _GAP + step * len(rows)), "white")
    for row, (caption, batch) in enumerate(rows.items()):
        top = _GAP + row * step
        ImageDraw.Draw(sheet).text((2 * _GAP, top + _TILE // 2 - 6), caption, fill="black", font_size=13)
        for column, item in enumerate(batch.cpu().numpy()):
            sheet.paste(_image(item) if item.ndim == 3 else _cloud(item), (_MARGIN + column * step, top))
    buffer = io.BytesIO()
    sheet.save(buffer, "png", compress_level=3)
    return buffer.getvalue()


def _image(values: np.ndarray) -> Image.Image:
    pixels = (values.clip(0, 1) * 255).round().astype(np.uint8)
    image = Image.fromarray(pixels[:3].transpose(1, 2, 0) if len(pixels) >= 3 else pixels[0])
    zoom = _TILE / max(image.size)
    size = (max(1, round(image.width * zoom)), max(1, round(image.height * zoom)))
    return image.resize(size, Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BOX)


def _cloud(points: np.ndarray) -> Image.Image:
    points = points - points.mean(0)
    points = points / max(np.linalg.norm(points, axis=1).max(), 1e-12)
    x, y = ((points @ _VIEW.T * 0.49 + 0.5) * (_TILE - 1)).round().astype(int).clip(0, _TILE - 1).T
    pixels = np.full((_TILE, _TILE, 3), 245, np.uint8)
    pixels[y, x] = (20, 60, 130)
    return Image.fromarray(pixels)
