from collections import Counter

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from torchvision.transforms.v2.functional import resize

from wdc.data import InputSpec, prepare, read_inputs
from wdc.data.forms import choose_shape
from wdc.errors import UserError

SPEC = InputSpec("image", (3, 10, 14))


@pytest.fixture
def pixels(rng):
    return rng.integers(0, 256, (10, 14, 3), dtype=np.uint8)


def unit(array):
    return array / 255 if array.dtype == np.uint8 else array


@pytest.mark.parametrize(
    "form",
    [
        Image.fromarray,
        lambda p: Image.fromarray(p).convert("RGBA"),
        lambda p: Image.fromarray(p).convert("CMYK"),
        lambda p: p,
        lambda p: p.astype(np.int64),
        lambda p: p.astype(np.float32),
        lambda p: p.astype(">u2") * np.uint16(257),
        lambda p: p / 255,
        lambda p: torch.from_numpy(p).permute(2, 0, 1).div(255).requires_grad_(),
    ],
)
def test_every_form_of_an_image_gives_its_pixels(pixels, form):
    assert np.allclose(unit(prepare(form(pixels), SPEC)), pixels.transpose(2, 0, 1) / 255, atol=1e-6)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB"])
def test_grey_modes_stay_grey(load, tmp_path, pixels, mode):
    pictures = [Image.fromarray(pixels[..., 0] > 30 * index).convert("L") for index in range(6)]
    for index, picture in enumerate(pictures):
        (folder := tmp_path / "data" / "ab"[index // 3]).mkdir(parents=True, exist_ok=True)
        picture.convert(mode).save(folder / f"{index}.png")
    data = load(tmp_path / "data")
    assert data.spec.shape == (3 if mode == "RGB" else 1, 10, 14)
    assert (data.train.store == np.array(pictures)[:, None, None]).all()


@pytest.mark.parametrize("extension", ["png", "tif", "webp", "jpg"])
def test_exif_rotation_is_applied(load, write_images, extension):
    root = write_images({"a": 3, "b": 3}, shape=(16, 32, 3))
    upright = np.zeros((16, 32, 3), dtype=np.uint8)
    upright[:8, :16] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(upright)).save(root / "b" / f"turned.{extension}", exif=exif, lossless=True)
    data = load(root)
    assert data.spec.shape == (3, 16, 32)
    assert np.abs(data.train.store[-1, 0] - upright.transpose(2, 0, 1).astype(int)).max() <= 2


def test_transparent_pixels_are_white_whatever_lies_under_them(pixels):
    alpha = np.where(pixels[..., :1] > 127, 255, 0).astype(np.uint8)
    expected = np.where(alpha, pixels, 255).transpose(2, 0, 1)
    assert (prepare(Image.fromarray(np.dstack([pixels, alpha])), SPEC) == expected).all()


def test_resizing_matches_torchvision(rng):
    large = rng.random((3, 37, 50), dtype=np.float32)
    assert np.allclose(prepare(large, SPEC), resize(torch.from_numpy(large), [10, 14]), atol=1e-5)


def test_prediction_prepares_files_exactly_as_the_cache_does(load, write_images, rng):
    write_images({"a": 3}, shape=(200, 150, 3))
    root = write_images({"b": 3}, shape=(20, 31))
    for deep in (False, True):
        if deep:
            Image.fromarray(np.full((9, 9), 60000, dtype=np.uint16)).save(root / "b" / "deep.png")
        data = load(root)
        ((files, inputs),) = read_inputs([root], data.spec)
        assert inputs.dtype == data.train.store.dtype == (np.float32 if deep else np.uint8)
        assert np.array_equal(inputs, data.train.store[:, 0])
        with Image.open(files[-1]) as image:
            assert np.array_equal(prepare(image, data.spec), inputs[-1])
    assert np.allclose(inputs[-1], 1), "the brightest deep pixel is white"


def test_prediction_names_every_bad_path(write_images):
    root = write_images({"a": 1, "empty": 0})
    (root / "a" / "bad.png").write_text("?")
    with pytest.raises(UserError, match=r"(?s)empty: .*no image.*bad.png.*gone.png: No such file"):
        list(read_inputs([root / "empty", root / "a", root / "gone.png"], SPEC))


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (np.linspace(-2, 2, 100).reshape(10, 10), "unnormalised"),
        (np.full((10, 10), np.nan), "NaN"),
        (np.full((10, 10), 300), "0 to 255"),
        (np.zeros((2, 3, 10, 10)), "height, width"),
        (np.zeros((100, 3)), "point cloud"),
        ("photo.png", "not numbers"),
    ],
)
def test_what_is_no_image_is_refused(item, message):
    with pytest.raises(UserError, match=message):
        prepare(item, SPEC)


@pytest.mark.parametrize(
    ("shapes", "side", "expected"),
    [
        ([(1, 28, 28)], None, (1, 28, 28)),
        ([(1, 24, 40), (3, 24, 40)], None, (3, 24, 40)),
        ([(3, 3000, 4000)], None, (3, 64, 64)),
        ([(1, 30, 33), (1, 35, 31), (1, 900, 900)], None, (1, 32, 32)),
        ([(1, 4, 4)], None, (1, 16, 16)),
        ([(3, 32, 32)], 128, (3, 128, 128)),
    ],
)
def test_the_automatic_size(shapes, side, expected):
    assert choose_shape(Counter(shapes), side, 64) == expected
