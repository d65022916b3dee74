import math
from collections import defaultdict

import pytest
import torch

from tests.training.toy import QUICK, random_data, trained
from wdc.models import WassersteinHead
from wdc.perturb import Draws
from wdc.records import Details
from wdc.training.displacement import _flowed_sizes
from wdc.training.verdicts import judge

NAMED = [
    "mean_radius",
    "radius",
    "decay",
    "perturbed",
    "triangle",
    "perturbed_decay",
    "correct_probability",
    "log_tail",
]


@pytest.fixture(scope="module")
def finished():
    done = trained({"perturb.preset": "crop24", "train.epochs": 3, "bounds.refit_steps": 60, "train.threads": 1})
    outcome = done.finish()
    return done, done.history[-1].metrics | outcome.metrics, Details.model_validate_json(outcome.files["details.json"])


def test_every_epoch_keeps_proposition_2_and_follows_its_own_delta(finished):
    history = finished[0].history
    for record in history:
        each = record.metrics
        assert each["val/w2"] <= each["bound/mean_radius"] < each["bound/radius"] == math.sqrt(each["val/delta_k"])
        assert each["val/delta_k"] >= max(each["val/delta_quad"], each["val/delta_critic"])
        assert each["bound/decay"] == pytest.approx(history[0].metrics["bound/radius"] / math.exp(record.epoch))


def test_every_bound_stands_beside_its_measurement(finished):
    _, metrics, details = finished
    assert {f"bound/{name}" for name in NAMED} <= {bound.metric for bound in details.bounds}
    assert all((b.value, b.measured) == (metrics[b.metric], metrics[b.measured_metric]) for b in details.bounds)
    assert metrics["refit/delta_k"] >= metrics["val/delta_k"] - 1e-6
    assert metrics["refit/delta_critic"] > metrics["val/delta_critic"]
    assert metrics["sampled/w2"] > metrics["sampled/floor"] > 0
    assert len(details.pairs) == 45
    assert metrics["worst_pair/accuracy"] == min(pair["accuracy"] for pair in details.pairs)


def test_certified_accuracy_starts_at_the_accuracy_and_falls(finished):
    _, metrics, details = finished
    curve = [accuracy for _, accuracy in details.curves["certified_accuracy"]]
    assert curve[0] == metrics["val/accuracy"] and curve == sorted(curve, reverse=True)


def test_without_a_perturbation_nothing_is_displaced():
    metrics = trained(QUICK, data=random_data((3, 16, 16))).finish().metrics
    assert metrics["perturbed/epsilon"] == metrics["perturbed/tail"] == 0
    assert metrics["bound/perturbed"] == pytest.approx(metrics["perturbed/delta_clean"] ** 0.5)


def test_points_are_paired_by_transport_where_identity_is_lost():
    def reorder(cloud, severity):
        return cloud[torch.randperm(len(cloud))]

    done = trained(QUICK, {"model.stem": "plain", "perturb.function": reorder}, data=random_data((64, 3)))
    assert done.finish().metrics["perturbed/epsilon"] < 1e-4


def test_verdicts():
    metrics = defaultdict(float, {"val/w2": 0.5, "bound/radius": 0.8, "refit/radius": 2.0, "bound/decay": 0.1})
    metrics |= {"bound/correct_probability": 0.9, "worst_pair/accuracy": 0.8, "bound/log_tail": 40.0}
    found = {bound.metric: bound.status for bound in judge(metrics, trivial=1.4)}
    assert [found[name] for name in ("bound/radius", "refit/radius", "bound/decay")] == ["holds", "vacuous", "violated"]
    assert (found["bound/correct_probability"], found["bound/log_tail"]) == ("violated", "vacuous")


def test_the_flowed_sizes_start_as_each_point_s_own_and_end_as_one_number():
    torch.manual_seed(0)
    head, labels = WassersteinHead(channels=8, classes=2), torch.arange(2)
    points, moves = torch.randn(2, 2, 32, head.target_factors.shape[1])
    at_first, at_last = (_flowed_sizes(head, points, moves, labels, time, Draws(labels)) for time in (0, 20))
    torch.testing.assert_close(at_first, moves.square().sum(-1))
    torch.testing.assert_close(at_last, at_last[:, :1].expand(-1, 32))
