"""A torch module that was trained elsewhere, in `wdc.evaluate` and in a report."""

import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

import wdc
from tests.training.toy import QUICK

LABELS = torch.arange(60) % 3
IMAGES = torch.rand(60, 3, 16, 16, generator=torch.Generator().manual_seed(0)) * 0.96
IMAGES += 0.04 * torch.eye(3)[LABELS, :, None, None]
TRAIN, TEST = TensorDataset(IMAGES[:30], LABELS[:30]), TensorDataset(IMAGES[30:], LABELS[30:])
PLAIN = {"test.suite": "none"}


def brightest():
    """Its class is the brightest channel. Its dropout would spoil that in training mode."""
    return nn.Sequential(nn.Dropout(0.9), nn.AdaptiveAvgPool2d(1), nn.Flatten())


@pytest.mark.parametrize(("names", "as_labels"), [(None, [0, 1, 2]), (["1", "0", "2"], [1, 0, 2])])
def test_a_module_gets_its_own_accuracy(names, as_labels):
    module = brightest()
    expected = (torch.tensor(as_labels)[IMAGES[30:].mean((2, 3)).argmax(1)] == LABELS[30:]).double().mean()
    assert wdc.evaluate(module, PLAIN, test_data=TEST, class_names=names)["test/accuracy"] == expected
    assert module[0].training


def test_a_class_that_the_data_lacks_can_still_be_chosen_wrongly():
    module = nn.Sequential(brightest(), nn.ConstantPad1d((0, 1), 9.0))
    assert wdc.evaluate(module, PLAIN, test_data=TEST)["test/accuracy"] == 0


@pytest.mark.parametrize(
    ("module", "settings", "fault"),
    [
        (nn.Identity(), {}, r"gives logits as \[batch, classes\]"),
        (nn.Linear(3, 3), {}, "raised RuntimeError"),
        (nn.Sequential(brightest(), nn.Linear(3, 2)), {}, "gives 2 logits"),
        (brightest(), {"train.epochs": 2}, "no effect"),
    ],
)
def test_what_cannot_be_scored_is_refused(module, settings, fault):
    with pytest.raises(wdc.UserError, match=fault):
        wdc.evaluate(module, settings, test_data=TEST)


@pytest.mark.slow
def test_a_module_is_paired_with_a_trained_model_in_a_report(command, tmp_path):
    suite, data = {"test.suite": "gaussian_noise@1"}, {"train_data": TRAIN, "test_data": TEST}
    wdc.train(QUICK | suite | {"train.max_batches": None, "tracking.enabled": False}, out=tmp_path / "ours", **data)
    wdc.evaluate(brightest(), suite, out=tmp_path / "theirs", name="Brightest", **data)
    command("report", tmp_path / "ours", tmp_path / "theirs", "--out", tmp_path / "report")
    assert "Brightest" in (tmp_path / "report/index.html").read_text()
    assert "Brightest" in (tmp_path / "report/comparisons.csv").read_text()
