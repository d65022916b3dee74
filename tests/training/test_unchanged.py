"""What must not change unnoticed: a fixed-seed loss curve, and the meaning of stored files."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.training.toy import QUICK, random_data, trained, trial
from wdc.training import Predictor

STORED = Path(__file__).parents[1] / "stored"
CURVES = [
    ({}, [5.4246, 4.0191, 3.0602, 2.6147]),
    ({"target.rank": 3, "target.floor": 0.05, "loss.radius": 0}, [2.6992, 2.5241, 2.172, 1.8495]),
    ({"model.encoder": "pointwise"}, [2.7691, 2.7304, 2.6051, 2.4816]),
]


@pytest.mark.parametrize(("model", "curve"), CURVES)
def test_the_loss_curve(model, curve):
    """Each curve falls by many times the tolerance, so a fault in any part of the step shows."""
    settings = {"perturb.preset": "crop24", "perturb.severity": 0.1, "perturb.train_milder": 0}
    budget = {"train.epochs": 4, "train.max_batches": 8, "train.batch_size": 32, "train.device": "cpu"}
    model = model | {"model.depth": 3}
    losses = [record.metrics["train/loss"] for record in trained(QUICK, settings, budget, model).history[1:]]
    assert losses == pytest.approx(curve, rel=0.01)


@pytest.mark.parametrize("folder", sorted(STORED.glob("*/*/")), ids=lambda folder: folder.name)
def test_stored_models_still_give_their_answers(folder):
    model, expected = Predictor.load(folder), json.loads((folder / "answers.json").read_text())
    inputs = np.random.RandomState(0).random_sample((3, *model.spec.shape))
    found = model.predict(inputs)
    tolerance = 2e-4 if model.device.type == "cpu" else 0.01  # a GPU's convolutions round to TensorFloat-32
    assert [each.label for each in found] == expected["labels"]
    assert [each.probability for each in found] == pytest.approx(expected["probabilities"], rel=tolerance)


def test_a_stored_checkpoint_still_resumes():
    model = Predictor.load(STORED / "1/polar")
    resumed = trial(model.config.flat(), data=random_data(model.spec.shape))
    assert resumed.restore((STORED / "1/polar/checkpoint.safetensors").read_bytes())
    assert [record.epoch for record in resumed.epochs()] == [2]
