import math
from types import SimpleNamespace

import pytest
import torch

from tests.training.toy import QUICK, random_data, results, trained, trial
from wdc.errors import DivergedError, UserError
from wdc.records import Details
from wdc.training.evaluation import quality

IMAGE, CLOUD = (3, 18, 22), (64, 3)


@pytest.mark.parametrize(
    ("settings", "accuracy"),
    [
        ({"perturb.preset": "crop24", "train.epochs": 4}, 0.85),
        ({"perturb.preset": "shuffle", "train.epochs": 2, "model.kind": "softmax"}, 0.9),
        ({"model.encoder": "pointwise", "model.width": 32, "model.depth": 2, "train.epochs": 4}, 0.7),
        ({"data.source": "shapes", "perturb.preset": "jitter1", "train.epochs": 3}, 0.6),
    ],
)
def test_training_learns(settings, accuracy):
    first, *_, last = results(trained(settings, {"train.threads": 1}).history)
    assert first["val/accuracy"] < 0.3 and last["val/accuracy"] > accuracy
    assert last.get("val/delta_k", 0) < first.get("val/delta_k", 1)


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        *[(IMAGE, {"perturb.preset": preset}) for preset in ("none", "shuffle", "affine")],
        *[(IMAGE, {"model.kind": kind}) for kind in ("softmax", "resnet18", "densenet121")],
        *[(CLOUD, {"model.kind": kind, "model.width": 8}) for kind in ("softmax", "pointnet", "dgcnn")],
        *[(CLOUD, {"target.family": family}) for family in ("orthogonal", "random", "wishart", "learned")],
        *[(shape, {"model.encoder": "pointwise", "perturb.preset": "rotate"}) for shape in (IMAGE, CLOUD)],
        *[((1, 8, 8), {"perturb.preset": preset}) for preset in ("none", "shuffle", "crop16")],
        ((3, 128, 128), {"perturb.preset": "shuffle"}),
        (CLOUD, {"model.stem": "plain", "perturb.preset": "jitter3", "perturb.views": 3, "train.mirror": True}),
        (IMAGE, {"model.kind": "softmax", "perturb.views": 2, "train.optimizer": "adamw", "model.depth": 1}),
        (IMAGE, {"model.feature_dim": 6, "target.rank": 6, "target.scale": 9, "critic.weight": 0}),
    ],
    ids=str,
)
def test_every_kind_of_trial_gives_finite_metrics_and_keeps_its_guarantees(shape, settings):
    done = trained(QUICK, settings, data=random_data(shape))
    outcome = done.finish()
    assert all(map(math.isfinite, (done.history[-1].metrics | outcome.metrics).values()))
    details = Details.model_validate_json(outcome.files["details.json"])
    assert sum(map(sum, details.confusion)) == 11
    guaranteed = [bound.status for bound in details.bounds if bound.kind == "guaranteed"]
    assert len(guaranteed) == (5 if done.model.head else 0) and "violated" not in guaranteed


@pytest.mark.parametrize("classes", [2, 100, 150])
def test_defaults_suit_any_number_of_classes(classes):
    outcome = trained(QUICK, data=random_data(CLOUD, classes, count=200)).finish()
    assert all(map(math.isfinite, outcome.metrics.values()))


@pytest.mark.parametrize("settings", [{"perturb.preset": "affine"}, {"model.kind": "pointnet", "model.width": 8}])
def test_a_resumed_trial_ends_with_the_same_weights(settings):
    data = random_data(CLOUD if "model.kind" in settings else IMAGE)
    whole, first, second = (trial(QUICK, settings, {"train.epochs": 3}, data=data) for _ in range(3))
    list(whole.epochs())
    next(record for record in first.epochs() if record.epoch == 1)
    second.restore(first.checkpoint())
    assert [record.epoch for record in second.epochs()] == [2, 3]
    assert results(second.history) == results(whole.history)
    assert second.finish() == whole.finish()


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        (IMAGE, {"perturb.preset": "affine"}),
        (IMAGE, {"model.kind": "resnet18", "model.stride": 2}),
        *[(CLOUD, {"model.encoder": encoder}) for encoder in ("gated", "pointwise")],
        *[(CLOUD, {"model.kind": kind, "model.width": 8}) for kind in ("pointnet", "dgcnn")],
    ],
    ids=str,
)
def test_bfloat16_rounds_training_and_not_evaluation(shape, settings):
    exact, rounded = (
        results(trained(QUICK, settings, {"train.precision": precision}, data=random_data(shape)).history)
        for precision in ("float32", "bfloat16")
    )
    assert rounded[0] == exact[0]
    assert rounded[1]["train/loss"] != exact[1]["train/loss"]
    assert rounded[1]["train/loss"] == pytest.approx(exact[1]["train/loss"], rel=0.1)


def test_held_out_draws_are_the_same_for_every_trial_and_training_draws_are_not():
    first, second = (
        trial({"perturb.preset": "affine"}, own) for own in ({}, {"train.seed": 5, "model.kind": "softmax"})
    )
    some = torch.arange(3, 9)
    torch.testing.assert_close(first.val.observe(torch.arange(20))[some], second.val.observe(some))
    assert not torch.equal(first.train.observe(some, 0, 1), first.train.observe(some, 0, 2))


def test_test_data_is_used_only_by_a_full_finish():
    data = random_data(IMAGE)
    data.test.store[data.test.rows] = math.nan
    done = trained(QUICK, data=data)
    assert not any(name.startswith("test/") for name in done.finish(evaluate=False).metrics)
    with pytest.raises(DivergedError):
        done.finish()


def test_a_time_budget_replaces_the_epochs(monkeypatch):
    """The clock moves only in steps, by a second each, so that a busy machine changes nothing."""
    timed, shares = trial(QUICK, {"train.seconds": 7}, data=random_data(CLOUD)), []
    monkeypatch.setattr("wdc.training.trial.time", SimpleNamespace(perf_counter=lambda: len(shares), time=float))
    assert [record.metrics["speed/seconds"] for record in timed.epochs(shares.append)] == [0, 2, 4, 6, 7]
    assert shares == pytest.approx([step / 7 for step in range(7)])


@pytest.mark.parametrize(
    "damage", [lambda blob: blob[: len(blob) // 2], lambda blob: b"", lambda blob: bytes(len(blob))]
)
def test_a_damaged_checkpoint_leaves_the_trial_at_its_start(damage):
    done, again = trained(QUICK, data=random_data(CLOUD)), trial(QUICK, data=random_data(CLOUD))
    assert not again.restore(damage(done.checkpoint()))
    assert not again.restore(trained(QUICK, {"model.width": 8}, data=random_data(CLOUD)).checkpoint())
    assert results(again.epochs()) == results(done.history)


def test_a_diverging_trial_says_so():
    with pytest.raises(DivergedError):
        trained(QUICK, {"train.lr": 1e30}, data=random_data(IMAGE))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.kind": "dgcnn"}, "does not take images"),
        ({"model.stem": "voxels"}, "does not take images"),
        ({"model.stem": "bands", "model.stride": 16}, "only one feature point"),
        ({"target.family": "axis", "model.feature_dim": 8, "target.rank": 3}, "nearest valid rank is 2"),
        ({"perturb.preset": "shuffle", "perturb.cell": 32, "model.stride": 16}, "only one feature point"),
        ({"train.batch_size": 4, "train.workers": 4}, "too small"),
    ],
)
def test_combinations_that_cannot_work_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        trial(settings, data=random_data(IMAGE))


def test_quality_on_a_known_case():
    confidence = torch.tensor([0.9, 0.9, 0.9, 0.9, 0.55])
    scores = {"logits": torch.stack([confidence, 1 - confidence], 1).log(), "label": torch.tensor([0, 0, 0, 0, 1])}
    expected = [0.8, 0.5, 1.0, (0.4 + 0.55) / 5, -(4 * math.log(0.9) + math.log(0.45)) / 5]
    assert list(quality(scores, "val").values()) == pytest.approx(expected)
