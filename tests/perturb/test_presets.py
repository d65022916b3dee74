import random

import numpy as np
import pytest
import ray.cloudpickle as cloudpickle
import torch
import torchvision.transforms.v2.functional as oracle
from scipy.spatial.transform import Rotation

from tests.perturb.samples import draws, perturbation, perturbed
from wdc.config import PerturbConfig
from wdc.config.presets import NAMES, PAPER
from wdc.errors import UserError
from wdc.perturb import Draws, Perturbation, perturbation_norms
from wdc.perturb.augment import augment, mirror
from wdc.perturb.clouds import rotate
from wdc.perturb.corruptions import KINDS
from wdc.perturb.images import shuffle, warp
from wdc.perturb.presets import PRESETS, parameters_at

BILINEAR = oracle.InterpolationMode.BILINEAR
EVERY_PRESET = [(modality, preset) for modality in NAMES for preset in ("none", *NAMES[modality])]
NOT_RANDOM = [
    "defocus_blur",
    "zoom_blur",
    "gaussian_blur",
    "brightness",
    "contrast",
    "saturate",
    "pixelate",
    "jpeg_compression",
]


def batch(modality, count=6):
    torch.manual_seed(0)
    return torch.rand(count, 3, 18, 23) if modality == "image" else torch.randn(count, 200, 3) / 3


@pytest.mark.parametrize(("modality", "preset"), EVERY_PRESET)
def test_severity_zero_is_the_identity(modality, preset):
    assert torch.equal(perturbation(modality, preset=preset, severity=0)(batch(modality), draws()), batch(modality))


@pytest.mark.parametrize(("modality", "preset"), [pair for pair in EVERY_PRESET if pair[1] != "none"])
@pytest.mark.parametrize("severity", [0.5, 1, 10])
def test_each_input_has_its_own_draw_whatever_the_batch(modality, preset, severity):
    perturb, same = perturbation(modality, preset=preset, severity=severity), batch(modality)[[0] * 6]
    together = perturb(same, draws())
    assert together.isfinite().all()
    different = len(together.unique(dim=0))  # a short streak has few directions in whole pixels
    assert different == 1 if preset in NOT_RANDOM else different >= (4 if preset == "motion_blur" else 6)
    torch.testing.assert_close(perturb(same[:1], Draws(torch.tensor([4])))[0], together[4], rtol=1e-4, atol=1e-4)
    assert torch.equal(same, batch(modality)[[0] * 6])


@pytest.mark.parametrize(("modality", "preset"), EVERY_PRESET)
def test_no_preset_reads_a_value_back_from_the_device(modality, preset):
    """Meta tensors have no values, so any `item`, any mask and any CPU tensor among them raises."""
    perturb = Perturbation.for_training(PerturbConfig(preset=preset, train_milder=0.5), modality)
    assert perturb(batch(modality).to("meta"), Draws(torch.arange(6, device="meta"))).is_meta


def test_every_name_has_one_definition():
    assert {modality: ("none", *PAPER[modality]) for modality in PAPER} == {m: tuple(PRESETS[m]) for m in PRESETS}
    assert set(KINDS) == {name for modality in NAMES for name in NAMES[modality] if name not in PAPER[modality]}


@pytest.mark.parametrize(("modality", "preset"), [(modality, name) for modality in PAPER for name in PAPER[modality]])
def test_parameters_approach_their_limits_smoothly(modality, preset):
    severities = np.arange(0, 1001) / 100
    found = [vars(parameters_at(PerturbConfig(preset=preset), modality, severity)) for severity in severities]
    for name, full in vars(PRESETS[modality][preset]).items():
        values, limits = np.array([each[name] for each in found]), PRESETS[modality][preset].LIMITS.get(name, ())
        assert values[:101] == pytest.approx(np.linspace(values[0], full, 101))
        if full != values[0] and full not in limits:
            slopes = np.diff(values) / (full - values[0]) * 100
            assert slopes.min() > 0 and np.abs(np.diff(slopes)).max() < 0.03
            assert not limits or limits[0] < values[-1] < limits[1]


def test_a_severe_cloud_keeps_many_points():
    counts = [perturbed(torch.rand(2, 1024, 3), "jitter1", severity).shape[1] for severity in (0.5, 1, 1.5, 2, 10)]
    assert counts == [768, 512, 341, 256, 51]


@pytest.mark.parametrize(("angle", "scale", "shear"), [(30.0, 1.0, 0.0), (-140.0, 0.6, 25.0), (0.0, 1.7, -10.0)])
def test_warp_matches_torchvision(angle, scale, shear):
    image = batch("image", 1)
    expected = oracle.affine(image, angle, [0, 0], scale, [shear, 0.0], BILINEAR)
    torch.testing.assert_close(warp(image, *torch.tensor([[angle], [scale], [shear]])), expected, rtol=0, atol=1e-4)


def test_crop_matches_torchvision_inside_the_border():
    image = torch.rand(1, 3, 32, 32)
    expected = oracle.resize(oracle.center_crop(image, [24, 24]), [32, 32], antialias=False)
    found = perturbation("image", crop=0.75)(image, draws(1))
    torch.testing.assert_close(found[..., 1:-1, 1:-1], expected[..., 1:-1, 1:-1], rtol=0, atol=1e-4)


def test_the_uncovered_area_is_unclipped_noise():
    shrunk = perturbation("image", scale_min=0.5, scale_max=0.5, fill_noise=0.5)(torch.ones(50, 3, 32, 32), draws(50))
    assert (shrunk[..., 8:24, 8:24] == 1).all()
    assert [shrunk[..., :8].mean(), shrunk[..., :8].std()] == pytest.approx([0, 0.5], abs=0.01)


@pytest.mark.parametrize(("height", "width", "cell"), [(8, 8, 4), (9, 14, 4), (3, 10, 5)])
def test_shuffle_keeps_whole_pixels_in_their_cells(height, width, cell):
    image = torch.stack(torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")).float()
    shuffled = shuffle(image.repeat(40, 1, 1, 1), cell, draws(40))
    assert (shuffled // cell == image // cell).all()
    assert all(len(each.flatten(1).unique(dim=1).T) == height * width for each in shuffled)
    assert (shuffled != image).any(1).any(0).all()


def test_cloud_rotation_matches_scipy():
    clouds, axis = batch("cloud", 1), torch.tensor([[0.6, 0.0, 0.8]])
    expected = Rotation.from_rotvec(1.1 * axis[0].numpy()).apply(clouds[0].numpy())
    assert rotate(clouds, axis, torch.tensor([1.1]))[0].numpy() == pytest.approx(expected, abs=1e-5)


def test_clouds_keep_half_their_points_then_jitter_then_scale():
    clouds, perturb = batch("cloud", 300), perturbation("cloud", preset="jitter2")
    kept, moved = perturb.pair(clouds, draws(300))
    assert len(kept[5].unique(dim=0)) == 100
    assert (kept[5, :, None] == clouds[5]).all(-1).any(-1).all()
    assert (moved - kept).std() == pytest.approx(0.25 * 0.7, rel=0.01)
    scales = perturb(clouds, draws(300)).norm(dim=(1, 2)) / moved.norm(dim=(1, 2))
    assert 0 < scales.min() < 30 and 970 < scales.max() <= 1000


def test_a_parameter_overrides_its_preset_and_follows_severity():
    (parameters,) = perturbation("image", preset="affine", shear=10, severity=0.5).steps
    assert (parameters.shear, parameters.angle, parameters.scale_min) == (5, 90, 0.75)


@pytest.mark.parametrize("settings", [{"preset": "jitter1"}, {"keep": 0.5}])
def test_cloud_settings_are_refused_for_images(settings):
    with pytest.raises(UserError, match="does not apply to images"):
        perturbation("image", **settings)


def test_a_user_s_function_has_fixed_draws_and_leaves_the_generators_alone():
    perturb = perturbation("image", function=lambda x, s: x + s * (torch.rand(()) + np.random.rand() + random.random()))
    zeros, before = torch.zeros(6, 1, 4, 4), (torch.get_rng_state(), random.getstate())
    together = perturb(zeros, draws())
    assert len(together.unique()) == 6
    assert torch.equal(perturb(zeros[:1], Draws(torch.tensor([3])))[0], together[3])
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == random.getstate()


def test_a_function_from_a_file_travels_without_the_file(tmp_path):
    (tmp_path / "mine.py").write_text("STEP = 2\ndef add(x, severity):\n    return x + STEP * severity\n")
    shipped = cloudpickle.dumps(PerturbConfig(function=f"{tmp_path}/mine.py:add", severity=3))
    (tmp_path / "mine.py").unlink()
    assert (Perturbation.of(cloudpickle.loads(shipped), "cloud")(torch.zeros(6, 9, 3), draws()) == 6).all()


def test_norms_are_normalised_as_in_the_tables():
    images, clouds = torch.zeros(2, 3, 4, 5), torch.zeros(2, 12, 3)
    found = perturbation_norms([(images, images - 0.5)])
    assert list(found.values()) == pytest.approx([0.5, 0.5 * 60**0.5 / 60, 1000 * 0.5 / 20, 0.5])
    assert list(perturbation_norms([(clouds, clouds + 0.5)]).values()) == pytest.approx([18, 3, 0.5, 0.5])


def test_augmentation_shifts_and_mirrors():
    image = torch.zeros(200, 1, 32, 32)
    image[..., 10, 10] = 1
    rows, columns = augment(image, draws(200)).nonzero()[:, 2:].T
    assert set(rows.tolist()) == set(columns.tolist()) == {8, 9, 10, 11, 12}
    assert set(mirror(image, draws(200)).nonzero()[:, 3].tolist()) == {10, 21}


def test_augmentation_deforms_each_axis_of_a_cloud_gently_and_unevenly():
    line = torch.linspace(-1, 1, 21)[:, None].repeat(200, 1, 3)
    deformed = augment(line, draws(200))
    gaps = deformed.diff(dim=1)
    assert (deformed - line).abs().max() < 0.5
    assert (gaps > 0).float().mean() > 0.99
    assert gaps.std(1).median() > 0.003
