"""Images of any size, colour mode and bit depth, as [channels, height, width]."""

from collections import Counter
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
_DEEP_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
_SLACK = 0.01  # of the full range: resampling overshoots it a little
AUTOMATIC_SIDE = 64

Picture = Image.Image | np.ndarray


def open_image(file: Path | bytes) -> Image.Image:
    """Read only the header; the format comes from the content, since extensions are often wrong."""
    return Image.open(BytesIO(file) if isinstance(file, bytes) else file, formats=_FORMATS)


def image_shape(picture: Picture) -> tuple[int, int, int]:
    """Channels (1 or 3), height and width of the upright image, without decoding it."""
    if isinstance(picture, np.ndarray):
        height, width, channels = _channels_last(picture).shape
        return 1 if channels < 3 else 3, height, width
    width, height = picture.size
    # A TIFF's size is upright already, and asking a PNG without EXIF data for it would decode the pixels.
    turned = "exif" in picture.info and picture.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (1 if _is_grey(picture) else 3, *((width, height) if turned else (height, width)))


def is_deep(picture: Picture) -> bool:
    """Whether 8 bits would lose some of the image's levels."""
    if isinstance(picture, np.ndarray):
        return picture.dtype.kind == "f" or picture.dtype.str[1:] == "u2"
    return picture.mode in _DEEP_MODES


def choose_shape(shapes: Counter[tuple[int, ...]], side: int | None) -> tuple[int, int, int]:
    """One shape for images whose own shapes have these counts."""
    channels = max(shape[0] for shape in shapes)
    sizes = {shape[1:] for shape in shapes}
    height, width = min(sizes)
    if side is None and len(sizes) == 1 and min(height, width) >= 8 and height * width <= AUTOMATIC_SIDE**2:
        return channels, height, width
    if side is None:
        typical = np.median(np.repeat([np.sqrt(h * w) for _, h, w in shapes], list(shapes.values())))
        side = int(np.clip(8 * round(typical / 8), 16, AUTOMATIC_SIDE))
    return channels, side, side


def prepare_image(picture: Picture, shape: tuple[int, ...]) -> np.ndarray:
    """The whole image stretched to `shape`: uint8 if it has 8 bits, otherwise float32 in [0, 1]."""
    channels, height, width = shape
    pixels = _array_pixels(picture) if isinstance(picture, np.ndarray) else image_pixels(picture)
    if pixels.shape[:2] != (height, width):
        pixels = _resize(pixels, height, width)
    if pixels.shape[2] > channels:
        grey = pixels @ _LUMA[:, None]
        pixels = grey.round().astype(np.uint8) if pixels.dtype == np.uint8 else grey.clip(0, 1)
    return np.ascontiguousarray(np.broadcast_to(pixels.transpose(2, 0, 1), shape))


def float_range(pixels: np.ndarray) -> int:
    """The value of white in a floating-point image: 1 or 255."""
    return 1 if pixels.max() <= 1 + _SLACK else 255


def image_pixels(image: Image.Image) -> np.ndarray:
    """[height, width, 1 or 3], upright and opaque."""
    image.load()
    if ExifTags.Base.Orientation in image.getexif():
        image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        return _array_pixels(np.asarray(image))
    if image.mode in _DEEP_MODES:
        return _array_pixels(_within(np.asarray(image), 65535).astype(np.uint16))
    mode = ("L" if _is_grey(image) else "RGB") + ("A" if image.has_transparency_data else "")
    pixels = np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))
    return _on_white(pixels)


def _is_grey(image: Image.Image) -> bool:
    if image.mode in ("P", "PA"):
        return not np.ptp(np.reshape(image.getpalette() or [], (-1, 3)), axis=1).any()
    return Image.getmodebase(image.mode) == "L"


def _array_pixels(array: np.ndarray) -> np.ndarray:
    pixels = _channels_last(array)
    if pixels.dtype.kind == "f":
        white = float_range(pixels)
        pixels = (_within(pixels, white, _SLACK * pixels.max()).astype(np.float32) / white).clip(0, 1)
    elif is_deep(pixels):
        pixels = pixels.astype(np.float32) / 65535
    elif pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    elif pixels.dtype != np.uint8:
        pixels = _within(pixels, 255).astype(np.uint8)
    return _on_white(pixels)


def _within(pixels: np.ndarray, white: int, slack: float = 0) -> np.ndarray:
    if not np.isfinite(pixels).all():
        raise ValueError("it has NaN or infinite pixels")
    if pixels.min() < -slack or pixels.max() > white + slack:
        raise ValueError(
            f"its pixels run from {pixels.min():g} to {pixels.max():g}; "
            "give them unnormalised, as 0 to 255, as floats from 0 to 1, or as uint16"
        )
    return pixels


def _channels_last(array: np.ndarray) -> np.ndarray:
    if array.size and array.ndim == 2:
        return array[:, :, None]
    if array.size and array.ndim == 3 and min(array.shape[0], array.shape[2]) <= 4:
        return array if array.shape[2] <= 4 else array.transpose(1, 2, 0)
    raise ValueError(f"an image is [height, width], with up to 4 channels first or last, but this is {array.shape}")


def _on_white(pixels: np.ndarray) -> np.ndarray:
    """Remove an alpha channel as a viewer does: the colours under transparent pixels are arbitrary."""
    if pixels.shape[2] in (1, 3):
        return pixels
    white = 255 if pixels.dtype == np.uint8 else 1
    alpha = pixels[..., -1:] / np.float32(white)
    blend = pixels[..., :-1] * alpha + white * (1 - alpha)
    return blend.round().astype(np.uint8) if pixels.dtype == np.uint8 else blend


def _resize(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Plane by plane, which Pillow can do at any depth. Its filter widens to avoid aliasing."""
    planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in pixels.transpose(2, 0, 1))
    resized = (plane.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3) for plane in planes)
    return np.dstack([np.asarray(plane) for plane in resized])
