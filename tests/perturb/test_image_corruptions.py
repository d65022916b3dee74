import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tests.perturb import one_image
from tests.perturb.samples import perturbed, pictures
from wdc.config.presets import COMMON, LEVELS, VALIDATION
from wdc.errors import UserError
from wdc.perturb import Draws

EVERY_KIND = COMMON["image"] + VALIDATION["image"]
# The mean difference from the other version, in 8-bit steps, when both are given the same random numbers.
SAME_PIXELS = {
    **dict.fromkeys(["defocus_blur", "gaussian_blur", "zoom_blur", "motion_blur", "contrast", "pixelate"], 0.01),
    **dict.fromkeys(["brightness", "saturate", "snow", "elastic_transform"], 0.2),
    "jpeg_compression": 1,
    "spatter": 1.5,
}
ALIKE = ["gaussian_noise", "shot_noise", "impulse_noise", "speckle_noise", "glass_blur", "fog", "spatter"]


class Replay:
    """The draws of one row, behind the methods of a NumPy generator."""

    def __init__(self, row):
        self.draws = Draws(torch.tensor([row]))

    def uniform(self, low, high, shape=()):
        return self.draws.uniform(*shape, low=low, high=high)[0].double().numpy()

    def normal(self, mean, deviation, shape):
        return mean + deviation * self.draws.normal(*shape)[0].double().numpy()


def as_arrays(images):
    return (images * 255).round().permute(0, 2, 3, 1).double().numpy() / 255


def one_by_one(name, images, level, generators):
    results = [getattr(one_image, name)(x, level, rng) for x, rng in zip(as_arrays(images), generators, strict=False)]
    return np.rint(255 * np.clip(results, 0, 1)) / 255


def test_every_kind_is_checked():
    assert {*SAME_PIXELS, *ALIKE, "frost"} == set(EVERY_KIND) and len(EVERY_KIND) == 19


@pytest.mark.parametrize("name", SAME_PIXELS)
def test_pixels_match_another_version(name):
    images = pictures(6)
    for level, severity in enumerate(LEVELS):
        expected = one_by_one(name, images, level, map(Replay, range(6)))
        assert 255 * np.abs(as_arrays(perturbed(images, name, severity)) - expected).mean() < SAME_PIXELS[name], level


@pytest.mark.parametrize("name", ALIKE)
def test_statistics_match_another_version(name):
    images, rng = pictures(64), np.random.default_rng(0)

    def statistics(found):
        change = found - as_arrays(images)
        return [np.abs(change).mean(), change.std(), found.mean(), *(np.diff(found, axis=k).std() for k in (1, 2))]

    for level, severity in enumerate(LEVELS):
        expected = one_by_one(name, images, level, map(Replay, range(64)) if name in SAME_PIXELS else [rng] * 64)
        tolerance = {"glass_blur": 0.15, "spatter": 0.15}.get(name, 0.07)
        assert statistics(as_arrays(perturbed(images, name, severity))) == pytest.approx(
            statistics(expected), tolerance
        )


@pytest.mark.parametrize("name", ["jpeg_compression", "pixelate"])
@pytest.mark.parametrize("shape", [(1, 8, 8), (1, 28, 28), (3, 37, 50), (3, 96, 64)])
def test_other_sizes_match_pillow(name, shape):
    images = pictures(4, *shape)
    difference = as_arrays(perturbed(images, name)) - one_by_one(name, images, 4, [None] * 4)
    assert 255 * np.abs(difference).mean() < SAME_PIXELS[name]


def test_frost_adds_a_pale_texture_of_its_own_to_each_image():
    images, textures = pictures(32), as_arrays(perturbed(torch.zeros(32, 3, 32, 32), "frost")) / 0.45
    assert 0.45 < textures.mean() < 0.7 and textures.std((1, 2)).min() > 0.05
    assert textures[..., 2].mean() > textures[..., 0].mean()
    for level, severity in enumerate(LEVELS):
        expected = one_by_one("frost", images, level, textures)
        assert as_arrays(perturbed(images, "frost", severity)) == pytest.approx(expected, abs=1.01 / 255)


def test_shot_noise_is_poisson_even_in_the_dark():
    counts = (perturbed(torch.full((40, 3, 32, 32), 5 / 255), "shot_noise") * 50).round().long()
    rate = 50 * 5 / 255
    expected = np.exp(-rate) * np.array([1, rate, rate**2 / 2, rate**3 / 6])
    assert (counts.flatten().bincount()[:4] / counts.numel()).tolist() == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(("height", "width"), [(32, 32), (9, 14), (67, 90)])
def test_glass_swaps_near_neighbours(height, width):
    places = torch.stack(torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")).repeat(6, 1, 1, 1)
    sources = (perturbed(places / 255, "glass_blur", 0.2) * 255).round().long()
    assert (sources - places).abs().max() == max(1, round(height / 32))
    for source in sources:
        assert torch.equal(source[:, source[0], source[1]], places[0])


@pytest.mark.parametrize("name", sorted(set(EVERY_KIND) - {"jpeg_compression", "pixelate"} - set(ALIKE[:4])))
def test_lengths_scale_with_the_image(name):
    small = F.interpolate(pictures(12, 3, 8, 8), 32, mode="bicubic").clamp(0, 1)
    large = F.interpolate(small, 96, mode="bicubic").clamp(0, 1)
    expected, found = ((perturbed(images, name) - images).abs().mean().item() for images in (small, large))
    assert found == pytest.approx(expected, rel=0.35)


@pytest.mark.parametrize("name", EVERY_KIND)
@pytest.mark.parametrize("shape", [(1, 8, 8), (2, 9, 31), (3, 50, 17), (5, 33, 33)], ids=str)
def test_any_size_and_channel_count_gives_8_bit_images(name, shape):
    images = torch.cat([pictures(1, *shape), torch.zeros(1, *shape), torch.ones(1, *shape), torch.randn(1, *shape)])
    if name == "saturate" and shape[0] != 3:
        with pytest.raises(UserError, match="needs red, green and blue"):
            perturbed(images, name)
        return
    for severity in (0.01, 0.7, 10):
        found = perturbed(images, name, severity)
        assert found.shape == images.shape
        assert torch.equal(found, found.clamp(0, 1).mul(255).round() / 255)


@pytest.mark.parametrize("name", EVERY_KIND)
def test_strength_starts_gently_and_goes_on_growing_beyond_the_last_level(name):
    images = pictures(16)
    sizes = [(perturbed(images, name, severity) - images).abs().mean() for severity in (0.02, 0.2, 1, 1.5, 3)]
    assert sizes[0] < sizes[1] and sizes[2] < sizes[3] < sizes[4]


def test_a_chain_applies_its_presets_in_order():
    images = pictures(6)
    expected = perturbed(perturbed(images, "fog", 0.6), "jpeg_compression", 0.6)
    assert torch.equal(perturbed(images, "fog+jpeg_compression", 0.6), expected)
    assert not torch.equal(perturbed(images, "jpeg_compression+fog", 0.6), expected)
