"""Scores beside scikit-learn's, and the inputs that the loop really trains and validates on."""

import numpy as np
import pytest
import torch
from sklearn import metrics

from tests.training.toy import QUICK, random_data, trained, trial
from wdc.training.evaluation import confusion, quality
from wdc.training.feed import as_float

IMAGE = (3, 16, 16)


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_scikit_learn(seed):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.multinomial(torch.tensor([8.0, 3, 2, 1]), 200, True, generator=generator)
    logits = torch.randn(200, 4, generator=generator).double() + torch.eye(4)[labels]
    scores, predicted = {"logits": logits, "label": labels}, logits.argmax(1)
    found = quality(scores, "val")
    assert confusion(scores).tolist() == metrics.confusion_matrix(labels, predicted).tolist()
    assert found["val/balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(labels, predicted))
    assert found["val/cross_entropy"] == pytest.approx(metrics.log_loss(labels, logits.softmax(1)))


def test_validation_accuracy_is_the_final_model_s_on_the_validation_inputs():
    data = random_data(IMAGE)
    done = trained(QUICK, data=data)
    before = {name: value.clone() for name, value in done.model.state_dict().items()}
    scores = done.evaluator.scores(done.val)
    assert sorted(scores["row"].tolist()) == data.val.rows.tolist()
    assert all(torch.equal(value, before[name]) for name, value in done.model.state_dict().items())
    with torch.no_grad():
        logits = done.model.eval()(as_float(torch.tensor(data.val.store[data.val.rows]))).logits
    expected = metrics.log_loss(data.val.labels, logits.double().softmax(1))
    assert done.history[-1].metrics["val/cross_entropy"] == pytest.approx(expected, rel=1e-4)


def test_each_epoch_has_its_own_order_and_its_own_draws():
    seen = []

    def note(image, severity):
        seen.append((image.sum().item(), torch.rand(()).item()))
        return image

    settings = {"train.epochs": 2, "train.max_batches": "auto", "train.augment": False, "perturb.train_milder": 0}
    run = trial(QUICK, settings, {"perturb.function": note}, data=random_data(IMAGE, count=54))
    epochs = []
    for _ in run.epochs():
        epochs.append(dict(seen[: len(run.train)]))
        seen.clear()
    _, first, second = epochs
    assert first.keys() == second.keys() and list(first) != list(second)
    assert all(first[image] != second[image] for image in first)


def test_a_rare_class_weighs_more():
    data = random_data(IMAGE, classes=2)
    data.train.labels[:] = np.arange(len(data.train)) < 4

    def loss_of_the_rare_class(balance):
        run, rare = trial(QUICK, {"train.balance": balance}, data=data), torch.arange(4)
        return run.step(run.train.observe(rare), run.train.labels[rare], 0.0).item()

    assert loss_of_the_rare_class(1) / loss_of_the_rare_class(0) == pytest.approx(len(data.train) / 8, rel=1e-4)
