"""Images of any size, colour mode and range, as [channels, height, width]."""

from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from wdc.data.formats.deep_images import on_white
from wdc.data.types import InputSpec

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
_DEEP_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
SLACK = 0.01
"""The share of the full range by which resampling may overshoot it."""


def open_image(file: BinaryIO, heic: bool) -> Image.Image:
    """Read only the header; the format comes from the content, since extensions are often wrong."""
    if heic:
        from pi_heif import register_heif_opener

        register_heif_opener()
    return Image.open(file, formats=("HEIF",) if heic else _FORMATS)


def header_shape(image: Image.Image) -> tuple[int, int, int] | None:
    """Height, width and channels of an upright 8-bit image, without decoding it. A deeper one has none."""
    if image.mode in _DEEP_MODES:
        return None
    width, height = image.size
    # A TIFF's size is upright already, and asking a PNG without EXIF data for it would decode the pixels.
    turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (*((width, height) if turned else (height, width)), 1 if _is_grey(image) else 3)


def image_pixels(image: Image.Image) -> np.ndarray:
    """[height, width, 1 or 3], upright and opaque."""
    image.load()
    if ExifTags.Base.Orientation in image.getexif():
        image = ImageOps.exif_transpose(image)
    if image.mode in _DEEP_MODES:
        pixels = np.atleast_3d(np.asarray(image))
        sixteen_bits = image.mode != "F" and pixels.min() >= 0 and pixels.max() <= 65535
        return pixels.astype(np.uint16) if sixteen_bits else pixels
    mode = ("L" if _is_grey(image) else "RGB") + ("A" if image.has_transparency_data else "")
    pixels = np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))
    return on_white(pixels) if mode.endswith("A") else pixels


def channels_last(array: np.ndarray) -> np.ndarray:
    """An array as [height, width, channels]. Past four, the channels are the odd side out, or the shortest."""
    if not array.size or array.ndim not in (2, 3):
        raise ValueError(f"an image is [height, width], with any channels first or last, but this is {array.shape}")
    first, middle, last = (array := np.atleast_3d(array)).shape
    if min(first, last) > 4 and middle in (first, last):
        return array if first == middle else array.transpose(1, 2, 0)
    return array if last <= max(first, 4) else array.transpose(1, 2, 0)


def fit_image(pixels: np.ndarray, spec: InputSpec) -> np.ndarray:
    """The whole image stretched to the form: uint8 if it has 8 bits and no scale, otherwise float32 in [0, 1]."""
    channels, height, width = spec.shape
    own_scale = spec.scale and (pixels.dtype != np.uint8 or spec.scale[1] <= 255)
    pixels = _scaled(pixels, *spec.scale) if spec.scale and own_scale else _scaled_by_type(pixels)
    if not spec.lossless and channels != pixels.shape[2] in (2, 4):
        pixels = on_white(pixels)
    if channels != pixels.shape[2] and {channels, pixels.shape[2]} != {1, 3}:
        raise ValueError(f"it has {pixels.shape[2]} channels, but the data has {channels}")
    if pixels.shape[:2] != (height, width):
        pixels = _resize(pixels, height, width)
    if pixels.shape[2] > channels:
        grey = pixels @ _LUMA[:, None]
        pixels = grey.round().astype(np.uint8) if pixels.dtype == np.uint8 else grey.clip(0, 1)
    return np.ascontiguousarray(np.broadcast_to(pixels.transpose(2, 0, 1), spec.shape))


def _is_grey(image: Image.Image) -> bool:
    if image.mode in ("P", "PA"):
        return not np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).any()
    return Image.getmodebase(image.mode) == "L"


def _scaled(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    """A new input may pass the ends of the scale, but one that lies far outside it was measured in other units."""
    scaled = np.subtract(pixels, black, dtype=np.float64).astype(np.float32) / np.float32(white - black)
    if not -1 <= scaled.mean() <= 2:
        raise ValueError(f"{_span(pixels)}, but the model was trained on {black:g} to {white:g}")
    return scaled.clip(0, 1)


def _scaled_by_type(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.str[1:] == "u2":
        return pixels.astype(np.float32) / 65535
    slack = SLACK * pixels.max() if pixels.dtype.kind == "f" else 0
    if pixels.min() < -slack or pixels.max() > 255 + slack:
        raise ValueError(f"{_span(pixels)}; give them unnormalised, as 0 to 255, as floats from 0 to 1, or as uint16")
    if pixels.dtype.kind == "f":
        return _scaled(pixels, 0, 1 if pixels.max() <= 1 + SLACK else 255)
    return pixels.astype(np.uint8)


def _span(pixels: np.ndarray) -> str:
    return f"its pixels run from {pixels.min():g} to {pixels.max():g}"


def _resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Plane by plane, which Pillow can do at any depth. Its filter widens to avoid aliasing."""
    planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in pixels.transpose(2, 0, 1))
    resized = (plane.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3) for plane in planes)
    return np.dstack([np.asarray(plane) for plane in resized])
