"""The strong augmentation: each map against an independent oracle, and the whole through a trial's feed."""

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from tests.perturb.samples import draws
from tests.training.toy import QUICK, random_data, trial
from wdc.perturb import robust

FULL = torch.ones(8, 1, 1, 1)


def clouds(seed, count=64, points=100):
    return torch.randn(count, points, 3, generator=torch.Generator().manual_seed(seed)) / 3


def images(shape=(3, 18, 23)):
    return torch.rand(8, *shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("change", [robust._warp, robust._recolour, robust._filter, robust._equalise])
def test_a_map_of_no_strength_is_the_identity_and_one_of_full_strength_is_not(change):
    torch.testing.assert_close(change(images(), draws(8), 0 * FULL), images())
    assert ((change(images(), draws(8), FULL) - images()).abs().mean((1, 2, 3)) > 0.02).all()


def test_the_filter_is_one_convolution_that_keeps_flat_areas():
    given = 0.5 + (images((1, 12, 12)) - 0.5) / 10
    for before, after in zip(given[:, 0].numpy(), robust._filter(given, draws(8), FULL)[:, 0].numpy(), strict=True):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(before, 1, "edge"), (3, 3)).reshape(-1, 9)
        taps = np.linalg.lstsq(windows, after.ravel())[0]
        np.testing.assert_allclose(windows @ taps, after.ravel(), atol=1e-5)
        assert taps.sum() == pytest.approx(1, abs=1e-4)


def test_equalising_keeps_each_frequency_s_phase_and_the_mean():
    given = 0.5 + (images((2, 13, 16)) - 0.5) / 10
    gains = np.fft.fft2(robust._equalise(given, draws(8), FULL).double()) / np.fft.fft2(given.double())
    assert np.abs(np.angle(gains)).max() < 0.01
    np.testing.assert_allclose(gains[..., 0, 0].real, 1, atol=1e-5)
    assert 0.3 < (gains.real > 1).mean() < 0.7  # it sharpens as much as it softens


def test_recolouring_depends_on_a_pixel_s_value_and_not_on_its_place():
    recoloured = robust._recolour(images(), draws(8), FULL)
    torch.testing.assert_close(robust._recolour(images().flip(-1), draws(8), FULL), recoloured.flip(-1))


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 5, 40), (5, 9, 2)])
def test_images_of_any_shape_keep_it_and_their_range(shape):
    remapped = robust.remap(images(shape), draws(8))
    assert remapped.shape == (8, *shape)
    assert 0 <= remapped.min() <= remapped.max() <= 1


def test_mixing_swaps_a_ball_of_points_for_a_moved_part_of_the_other_cloud():
    given, others = clouds(0), clouds(1)
    mixed = robust.mix(given, others, draws(64))
    changed = (mixed != given).any(2)
    assert 20 < changed.any(1).sum() < 44
    assert 30 < changed.sum(1).max() <= 40
    for before, after, other, part in zip(*(each.numpy() for each in (given, mixed, others, changed)), strict=True):
        if part.sum() > 2:
            balls = KDTree(before).query(before, part.sum() + 1)[1]  # the centre is swapped for itself
            assert any(set(ball) >= set(np.flatnonzero(part)) for ball in balls)
            moves = after[part][0] - other
            assert min(KDTree(other + move).query(after[part])[0].max() for move in moves) < 1e-5


def test_bending_is_smooth_but_not_affine():
    given, misfits = clouds(0, points=400), []
    for before, after in zip(given.numpy(), robust.bend(given, draws(64)).numpy(), strict=True):
        gaps, nearest = (each[:, 1] for each in KDTree(before).query(before, 2))
        assert 0.5 < np.median(np.linalg.norm(after - after[nearest], axis=1) / gaps) < 2
        affine = np.c_[before, np.ones(400)]
        misfits.append(np.abs(affine @ np.linalg.lstsq(affine, after)[0] - after).mean())
    assert 0.01 < np.median(misfits) < max(misfits) < 0.2
    assert min(misfits) < 0.005  # some stay nearly as they are


def test_bending_by_nothing_is_the_identity(monkeypatch):
    for size in ("_TURN", "_SCALE", "_SHEAR", "_MOVE", "_STRETCH"):
        monkeypatch.setattr(robust, size, 0)
    torch.testing.assert_close(robust.bend(clouds(0), draws(64)), clouds(0))


@pytest.mark.parametrize("shape", [(3, 18, 22), (48, 3)])
def test_only_training_inputs_change_and_not_with_their_batch(shape):
    mild, strong = (trial(QUICK, {"train.augment": kind}, data=random_data(shape)) for kind in (True, "robust"))
    rows = torch.arange(8)
    seen = strong.train.observe(rows, 1)
    assert not torch.allclose(seen, mild.train.observe(rows, 1), atol=0.01)
    torch.testing.assert_close(strong.train.observe(rows[5:].flip(0), 1), seen[5:].flip(0))
    torch.testing.assert_close(strong.val.observe(rows[:3]), mild.val.observe(rows[:3]))
