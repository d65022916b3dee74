"""The images that Pillow would narrow or refuse: more than 8 bits, signs, floats or extra bands."""

from io import BytesIO
from pathlib import Path

import numpy as np

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG2000_STARTS = (b"\0\0\0\x0cjP  ", b"\xffO\xffQ")
_MAX_VALUES = 2**29
# For each orientation of a TIFF: whether its rows are columns, and then the direction of the rows and the columns.
_ORIENTATIONS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


def read_deep(file: Path | bytes, start: bytes) -> np.ndarray | None:
    """[height, width, bands] of a file that begins with `start`, or None if Pillow reads all of it."""
    if start.startswith(_TIFF_STARTS):
        return _read_tiff(file)
    if start.startswith(b"\x89PNG") and start[24:25] == b"\x10" and start[25] != 0:  # 16 bits, and not plain grey
        from imagecodecs import png_decode

        return _opaque(png_decode(file if isinstance(file, bytes) else file.read_bytes()))
    if start.startswith(_JPEG2000_STARTS):
        from imagecodecs import jpeg2k_decode

        pixels = jpeg2k_decode(file if isinstance(file, bytes) else file.read_bytes())
        return pixels if pixels.ndim == 3 and pixels.dtype != np.uint8 else None
    if is_heic(start):
        import pi_heif

        image = pi_heif.open_heif(file, convert_hdr_to_8bit=False)
        return _opaque(np.atleast_3d(np.asarray(image))) if image.info["bit_depth"] > 8 else None
    return None


def is_heic(start: bytes) -> bool:
    return start[4:8] == b"ftyp" and start[8:11] in (b"hei", b"hev", b"mif", b"msf") and b"avif" not in start


def on_white(pixels: np.ndarray, premultiplied: bool = False) -> np.ndarray:
    """Remove the last band as a viewer removes alpha: the colours under transparent pixels are arbitrary."""
    white = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    alpha = pixels[..., -1:] / np.float32(white)
    blend = pixels[..., :-1] * (1 if premultiplied else alpha) + white * (1 - alpha)
    return blend if pixels.dtype.kind == "f" else blend.round().clip(max=white).astype(pixels.dtype)


def _opaque(pixels: np.ndarray) -> np.ndarray:
    return on_white(pixels) if pixels.shape[2] in (2, 4) else pixels


def _read_tiff(file: Path | bytes) -> np.ndarray | None:
    from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile

    with TiffFile(BytesIO(file) if isinstance(file, bytes) else file) as tiff:
        series, page = tiff.series[0], tiff.series[0].keyframe
        grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        alike = [page for page in tiff.pages if page.shape == series.shape] if len(tiff.series) > 1 else []
        stacked = grey and (series.size > page.size or len(alike) > 1)
        alpha = [kind for kind in page.extrasamples if kind != EXTRASAMPLE.UNSPECIFIED]
        bands = page.samplesperpixel - len(alpha) > (1 if grey else 3)
        shallow = page.dtype in (np.uint8, bool) and not stacked and not bands
        if shallow or not (
            grey or page.photometric == PHOTOMETRIC.RGB or (page.bitspersample == 16 and page.samplesperpixel > 1)
        ):
            return None
        if series.size * max(len(alike), 1) > _MAX_VALUES:
            raise ValueError(f"it has more than the limit of {_MAX_VALUES:,} values")
        if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
            raise ValueError("the file is cut short")
        if grey and len(alike) > 1:
            pixels, axes = np.stack([page.asarray() for page in alike]), f"I{page.axes}"
        else:
            pixels, axes = (series.asarray(), series.axes) if stacked else (page.asarray(), page.axes)
        swap, down, across = _ORIENTATIONS.get(page.tags.valueof("Orientation"), (0, 1, 1))
    pixels = np.moveaxis(pixels, [axes.index(axis) for axis in ("XY" if swap else "YX")], [0, 1])[::down, ::across]
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        top = 2**page.bitspersample - 1 if pixels.dtype.kind == "u" else int(pixels.dtype.kind == "f")
        pixels = ~pixels if pixels.dtype == bool else top - pixels
    if alpha and page.extrasamples[-1] == alpha[0] and not stacked:
        return on_white(pixels, premultiplied=alpha[0] == EXTRASAMPLE.ASSOCALPHA)
    return pixels
