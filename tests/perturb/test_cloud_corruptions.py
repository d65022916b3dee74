import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from tests.perturb.samples import draws, perturbation, perturbed, shells
from tests.training.toy import QUICK, random_data, trained
from wdc.config.presets import COMMON, LEVELS, VALIDATION
from wdc.errors import UserError
from wdc.perturb import Draws, perturbation_norms
from wdc.perturb.corruptions import Corruption
from wdc.training import Predictor
from wdc.training.feed import Feed

EVERY_KIND = COMMON["cloud"] + VALIDATION["cloud"]


def corrupted(clouds, name, severity=1):
    """With as many points as the corruption leaves."""
    return Corruption(name, severity).apply(clouds, draws(len(clouds)))[1].numpy()


def cluster_sizes(total, rng):
    count = rng.integers(1, 8)
    return rng.multinomial(total, np.full(count, 1 / count))


def one_cloud(name, points, k, rng):
    """ModelNet-C's corruption of 1,024 points at level k, in NumPy."""
    if name == "stretch":
        points = points * rng.uniform(1 / (1.5 + 0.1 * k), 1.5 + 0.1 * k, 3)
        points = points - points.mean(0)
        return points / np.linalg.norm(points, axis=1).max()
    if name == "jitter":
        return points + rng.normal(0, 0.01 * k, points.shape)
    if name == "tilt":
        return Rotation.from_euler("zyx", rng.uniform(-6 * k, 6 * k, 3), degrees=True).apply(points)
    if name == "drop_global":
        return rng.permutation(points)[128 * (k + 1) :]
    if name == "drop_local":
        for size in cluster_sizes(100 * k, rng):
            points = points[np.linalg.norm(points - rng.choice(points), axis=1).argsort()[size:]]
        return points
    if name == "add_global":
        cube = rng.uniform(-1, 1, (300, 3))
        return np.concatenate([points, cube[np.linalg.norm(cube, axis=1) < 1][: 10 * k]])
    sizes = cluster_sizes(100 * k, rng)
    added = np.concatenate([rng.normal(rng.choice(points), rng.uniform(0.075, 0.125), (size, 3)) for size in sizes])
    return np.concatenate([points, added / np.maximum(1, (added**2).sum(1, keepdims=True))])


@pytest.mark.parametrize("name", COMMON["cloud"])
@pytest.mark.parametrize("k", [1, 5])
def test_clouds_are_distributed_like_those_of_another_version(name, k):
    shell, rng = shells(1), np.random.default_rng(0)
    clean = shell[0].numpy()
    tree = KDTree(clean)

    def describe(points):
        strayed, lost = tree.query(points[-256:])[0], KDTree(points).query(clean[:256])[0]
        return [strayed.mean(), lost.mean(), lost.max(), np.linalg.norm(points.mean(0)), *points.std(0)]

    found = corrupted(shell.repeat(80, 1, 1), name, LEVELS[k - 1])
    expected = np.stack([one_cloud(name, clean, k, rng) for _ in range(80)])
    assert found.shape == expected.shape
    ours, theirs = (np.round([describe(points) for points in clouds], 5) for clouds in (found, expected))
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-3


@pytest.mark.parametrize("name", ["drop_global", "drop_local", "fade"])
def test_dropping_keeps_distinct_points_of_the_cloud(name):
    clouds = shells(4, 300)
    for left, clean in zip(corrupted(clouds, name), clouds.numpy(), strict=True):
        distances, places = KDTree(clean).query(left)
        assert distances.max() == 0 and len(set(places)) == len(left) < 160


def test_fade_thins_one_side():
    clouds = shells(20)
    shifts = [np.linalg.norm(corrupted(clouds, name).mean(1), axis=1) for name in ("fade", "drop_global")]
    assert shifts[0].min() > shifts[1].max()


def test_ghost_repeats_points_with_one_shift():
    clouds = shells(1, 40)
    (found,) = corrupted(clouds, "ghost")
    gaps = found[40:, None] - clouds[0].numpy()
    shifts, counts = np.unique(gaps.reshape(-1, 3).round(3), axis=0, return_counts=True)
    assert counts.max() == len(found) - 40 == 20
    assert np.linalg.norm(shifts[counts.argmax()]) == pytest.approx(0.3, abs=0.002)


def test_range_noise_lies_along_one_direction():
    clouds = shells(3)
    sizes = np.linalg.svdvals(corrupted(clouds, "range_noise") - clouds.numpy()) / 1024**0.5
    assert sizes == pytest.approx(np.array([[0.125, 0, 0]] * 3), abs=0.01)


def test_taper_scales_each_slice_across_one_axis():
    clean = shells(1)[0].numpy()
    found = corrupted(shells(1), "taper")[0]
    axis = np.linalg.svd(found - clean, full_matrices=False).Vh[-1]
    assert found @ axis == pytest.approx(clean @ axis, abs=1e-4)
    ratios = np.linalg.norm(np.cross(found, axis), axis=1) / np.linalg.norm(np.cross(clean, axis), axis=1)
    assert np.abs(ratios - 1) == pytest.approx(0.75 * np.abs(clean @ axis), abs=1e-3)


@pytest.mark.parametrize("name", EVERY_KIND)
@pytest.mark.parametrize("points", [16, 777])
def test_any_count_is_kept_for_the_model(name, points):
    for severity in (0.01, 1, 10):
        found = perturbed(shells(3, points), name, severity)
        assert found.shape == (3, points, 3) and found.isfinite().all()


@pytest.mark.parametrize("preset", [*EVERY_KIND, "drop_local+jitter1", "jitter+jitter1"])
def test_pairs_hold_the_points_that_the_model_sees_and_their_norms_grow(preset):
    clouds, sizes = shells(4, 256), []
    for severity in (0.2, 1):
        perturb = perturbation("cloud", preset=preset, severity=severity, scale_min=1, scale_max=1)
        originals, moved = perturb.pair(clouds, draws(4))
        assert torch.equal(moved.sort(1).values, perturb(clouds, draws(4)).sort(1).values)
        sizes.append(perturbation_norms([(originals, moved)])["norm/l1"])
    assert 0 < sizes[0] < sizes[1]


def ragged(points, severity):
    kept = points[points[:, 0] < 0.3 + torch.rand(())]
    return torch.cat([kept, torch.rand(int(torch.randint(40, ())), 3)]).numpy()


@pytest.mark.parametrize(
    "model", [{"model.encoder": "pointwise"}, {}, {"model.kind": "dgcnn", "model.width": 8}], ids=str
)
def test_predict_treats_a_cloud_that_lost_or_gained_points_as_the_suite_does(model, tmp_path):
    done = trained(QUICK, model, data=(data := random_data((64, 3))))
    for name, content in done.finish(evaluate=False).files.items():
        (tmp_path / name.rpartition("/")[2]).write_bytes(content)
    predictor, rows = Predictor.load(tmp_path), torch.tensor(data.test.rows)
    clean = torch.from_numpy(data.test.store[data.test.rows, 0])
    for settings in [
        *({"preset": name} for name in EVERY_KIND),
        {"preset": "drop_global+jitter"},
        {"function": ragged},
    ]:
        perturb, clouds, stream = perturbation("cloud", **settings), clean, Draws(rows, 0)
        for step in perturb.steps:
            clouds = step.apply(clouds, stream)[1]
        clouds = perturb.function.apply(clouds, stream) if perturb.function else list(clouds)
        with torch.no_grad():
            seen = Feed(data.test, perturb, 1, predictor.device).observe(torch.arange(len(rows)))
            probabilities, labels = predictor.module(seen).logits.softmax(1).max(1)
        answers = predictor.predict([cloud.numpy() for cloud in clouds])
        assert [int(answer.label) for answer in answers] == labels.tolist(), settings
        assert [answer.probability for answer in answers] == pytest.approx(probabilities.tolist(), abs=1e-5), settings
    assert len({len(cloud) for cloud in clouds}) > 3


@pytest.mark.parametrize("function", [lambda x, s: x[:0], lambda x, s: x[:, :2], lambda x, s: x.flatten()])
def test_a_function_must_give_a_cloud(function):
    with pytest.raises(UserError, match="at least one point"):
        perturbation("cloud", function=function)(shells(2), draws(2))
