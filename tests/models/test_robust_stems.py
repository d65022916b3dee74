"""The stems for unforeseen corruptions ignore what they are meant to, and a symmetric model ignores a mirror."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import wdc
from tests.training.toy import QUICK, random_data, trained, trial
from wdc.models.patches import Patches
from wdc.models.stems import Bands, Standardise
from wdc.perturb.augment import mirrored


def shells(count=1024, seed=0):
    """Points on the surfaces of four ellipsoids."""
    torch.manual_seed(seed)
    return F.normalize(torch.randn(4, count, 3), dim=2) * (1 + torch.rand(4, 1, 3))


def patches(clouds):
    return Patches().eval()(Standardise()(clouds))


def places(clouds):
    return patches(clouds)[..., :3] / 1.7


def test_patches_ignore_the_order_the_place_and_the_size_of_a_cloud():
    clouds = shells()
    torch.testing.assert_close(patches(8 * clouds[:, torch.randperm(1024)] + 2), patches(clouds), atol=2e-3, rtol=0)


def test_a_patch_has_the_moments_of_the_points_around_it():
    grid = torch.cartesian_prod(*[torch.arange(-1.5, 2)] * 3)  # one point in a cell, so that all weigh the same
    cloud = Standardise()(grid[None] * torch.tensor([1.0, 1.1, 1.2]) @ torch.linalg.qr(shells(3)[0]).Q)
    stem = Patches().eval()
    centres, sums = stem._moments(cloud.mT.contiguous().repeat(1, 1, 16), 8)
    points = cloud[0].double().numpy()
    for centre, found in zip(centres[0].T.numpy(), stem._describe(centres, sums)[0].numpy(), strict=True):
        weights = np.maximum(0, 1 - np.square(points - centre).sum(1)) ** 2
        covariance = 9 * np.cov(points.T, aweights=weights, bias=True)
        np.testing.assert_allclose(found[5:8], 6 * (np.average(points, 0, weights) - centre), atol=1e-3)
        np.testing.assert_allclose(found[8:11], 4 * covariance.diagonal() - 2, atol=1e-3)
        np.testing.assert_allclose(found[11:14], 5 * covariance[[0, 1, 2], [2, 0, 1]], atol=1e-3)
        assert found[14] == pytest.approx(3 * np.linalg.norm(covariance) - 3, abs=1e-3)
        assert found[15] == pytest.approx(4 * np.cbrt(np.linalg.det(covariance) + 1e-3) - 1.5, abs=1e-3)


def test_patches_spread_over_the_surface_and_not_over_the_points():
    clouds = shells(4096)
    crowded = clouds.gather(1, torch.multinomial(1 + 2.0 * (clouds[..., 0] > 0), 1024)[..., None].expand(-1, -1, 3))
    assert (crowded[..., 0] > 0).float().mean() > 0.7
    along = places(crowded)[..., 0]
    assert (2 * along > along.amin(1, True) + along.amax(1, True)).float().mean() < 0.67


def test_stray_points_get_few_patches():
    clouds = F.normalize(shells(), dim=2)
    clouds[:, :50] *= 1.6 + 0.3 * torch.rand(4, 50, 1)
    assert (places(clouds).norm(dim=2) > 1.3).float().mean() < 0.025  # half of their share of the points


@pytest.mark.parametrize("training", [False, True])
def test_degenerate_clouds_give_finite_patches(training):
    flat, far = shells() * torch.tensor([1.0, 0, 0]), shells()
    far[:, 0] = 1e6
    for clouds in (flat, far, torch.ones(2, 16, 3), shells(2)):
        assert Patches().train(training)(Standardise()(clouds)).isfinite().all()


def test_bands_hardly_change_with_contrast_and_keep_most_of_a_blurred_image():
    torch.manual_seed(0)
    images = 2 * F.interpolate(torch.randn(4, 3, 12, 12), 32, mode="bilinear") + torch.randn(4, 3, 32, 32) / 4
    images, stem = images - images.mean((2, 3), keepdim=True), Bands(3, 1)
    assert (stem(images * 0.3) - stem(images)).norm() < 0.02 * stem(images).norm()
    blurred = F.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
    assert stem(blurred).square().mean() > 0.8 * stem(images).square().mean()
    assert F.cosine_similarity(stem(blurred).flatten(1), stem(images).flatten(1)).min() > 0.8


@pytest.mark.parametrize(
    ("shape", "stride", "expected"),
    [((3, 32, 32), 1, (16, 16, 16)), ((1, 7, 1), 1, (10, 4, 1)), ((5, 90, 45), 2, (22, 23, 12))],
)
def test_bands_take_images_of_any_form_even_blank_ones(shape, stride, expected):
    bands = Bands(shape[0], stride)(torch.zeros(2, *shape))
    assert bands.shape[1:] == expected
    assert bands.isfinite().all()


@pytest.mark.parametrize(
    ("shape", "settings", "stem"),
    [
        ((3, 16, 16), {}, "bands"),
        ((3, 16, 16), {"perturb.preset": "crop24"}, "polar"),
        ((3, 2, 2), {}, "plain"),
        ((48, 3), {}, "patches"),
    ],
)
def test_the_strong_augmentation_brings_its_stem_unless_the_perturbation_has_its_own(shape, settings, stem):
    robust = {"train.augment": "robust", "perturb.preset": "none"}
    assert trial(QUICK, robust, settings, data=random_data(shape)).config.model.stem == stem


@pytest.mark.parametrize("shape", [(3, 16, 16), (48, 3)])
def test_they_train_in_bfloat16_as_in_float32(shape):
    settings, data = QUICK | {"train.augment": "robust", "perturb.preset": "none"}, random_data(shape)
    exact, rounded = (trained(settings, {"train.precision": each}, data=data) for each in ("float32", "bfloat16"))
    assert rounded.history[-1].metrics["train/loss"] == pytest.approx(exact.history[-1].metrics["train/loss"], rel=0.1)


@pytest.mark.parametrize("kind", ["deepwdc", "softmax"])
@pytest.mark.parametrize("shape", [(3, 16, 16), (48, 3)])
def test_a_stored_symmetric_model_gives_an_input_and_its_mirror_image_one_answer(shape, kind, tmp_path):
    settings = {"train.augment": "robust", "train.mirror": True, "perturb.preset": "none", "model.kind": kind}
    for name, content in trained(QUICK, settings, data=random_data(shape)).finish(evaluate=False).files.items():
        (tmp_path / name.removeprefix("model/")).write_bytes(content)
    model, inputs = wdc.load(tmp_path).module, torch.rand(6, 1, *shape)
    answers = [model(each).logits for each in (inputs, mirrored(inputs, images=len(shape) == 3))]
    torch.testing.assert_close(*answers, atol=1e-4, rtol=1e-4)
    model.symmetric = False
    assert not torch.allclose(model(inputs).logits, answers[0], atol=1e-4)
