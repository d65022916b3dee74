"""The images that Pillow would narrow or refuse: more than 8 bits, signs, floats, extra bands or newer codecs."""

import re
from typing import BinaryIO

import numpy as np

_MAX_VALUES = 2**29
_DEEP_PPM = re.compile(rb"P6\s+(\d+)\s+(\d+)\s+(\d{4,5})\s")


def read_deep(file: BinaryIO, start: bytes) -> np.ndarray | None:
    """[height, width, bands] of a file that begins with `start`, or None if Pillow reads all of it."""
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return _read_tiff(file)
    if start.startswith(b"\x89PNG") and start[24:25] == b"\x10" and start[25] != 0:  # 16 bits, and not plain grey
        from imagecodecs import png_decode

        return _opaque(png_decode(file.read()))
    if start.startswith((b"\0\0\0\x0cjP  ", b"\xffO\xffQ")):
        from imagecodecs import jpeg2k_decode

        pixels = jpeg2k_decode(file.read())
        return pixels if pixels.ndim == 3 and pixels.dtype != np.uint8 else None
    if is_heic(start):
        from pi_heif import open_heif

        image = open_heif(file, convert_hdr_to_8bit=False)
        return _opaque(np.atleast_3d(np.asarray(image))) if image.info["bit_depth"] > 8 else None
    if ppm := _DEEP_PPM.match(start):
        return np.frombuffer(file.read(), ">u2", offset=ppm.end()).reshape(int(ppm[2]), int(ppm[1]), 3)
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


def _read_tiff(file: BinaryIO) -> np.ndarray | None:
    """The bands are a pixel's samples, or the pages of a grey stack."""
    from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

    with TiffFile(file) as tiff:
        series, page = tiff.series[0], tiff.series[0].keyframe
        grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        # A stack that was written page by page is a series for each page.
        loose = [page for page in tiff.pages if page.shape == series.shape] if grey and len(tiff.series) > 1 else []
        stacked = len(loose) > 1 or (grey and series.size > page.size)
        alpha = [kind for kind in page.extrasamples if kind != EXTRASAMPLE.UNSPECIFIED]
        bands = page.samplesperpixel - len(alpha) > (1 if grey else 3 + (page.photometric == PHOTOMETRIC.SEPARATED))
        shallow = page.dtype in (np.uint8, bool) and page.bitspersample in ((1, 2, 4, 8) if page.ndim == 2 else (8,))
        if (
            shallow and page.compression <= COMPRESSION.DEFLATE and not (stacked or bands)
        ):  # later codecs are tifffile's
            return None
        if series.size * max(len(loose), 1) > _MAX_VALUES:
            raise ValueError(f"it has more than the limit of {_MAX_VALUES:,} values")
        if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
            raise ValueError("the file is cut short")
        if len(loose) > 1:
            pixels, axes = np.stack([page.asarray() for page in loose]), f"I{page.axes}"
        else:
            pixels, axes = (series.asarray(), series.axes) if stacked else (page.asarray(), page.axes)
        turn, colours = page.tags.valueof("Orientation", 1), page.tags.valueof("ColorMap")
    pixels = np.moveaxis(pixels, [axes.index(axis) for axis in ("XY" if turn > 4 else "YX")], [0, 1])
    pixels = pixels[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return np.transpose(colours)[pixels[..., 0].astype(int)]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        top = 2**page.bitspersample - 1 if pixels.dtype.kind == "u" else int(pixels.dtype.kind == "f")
        pixels = ~pixels if pixels.dtype == bool else top - pixels
    if alpha and page.extrasamples[-1] == alpha[0] and not stacked:
        return on_white(pixels, premultiplied=alpha[0] == EXTRASAMPLE.ASSOCALPHA)
    return pixels
