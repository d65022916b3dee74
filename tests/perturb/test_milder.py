import pytest
import torch

from tests.perturb.samples import draws, perturbation, pictures, shells
from wdc.config import PerturbConfig
from wdc.perturb import Draws, Perturbation
from wdc.perturb.milder import draw_strengths

CASES = [
    ("image", {"preset": "affine"}),
    ("image", {"preset": "shuffle"}),
    ("image", {"preset": "fog+pixelate"}),
    ("image", {"function": lambda x, s: x + s * torch.rand(())}),
    ("cloud", {"preset": "rotate"}),
    ("cloud", {"preset": "drop_local"}),
    ("cloud", {"preset": "jitter1", "function": lambda x, s: x[: int(torch.randint(20, 90, ()))]}),
]


def for_training(modality, **settings):
    return Perturbation.for_training(PerturbConfig(**settings), modality)


def inputs_of(modality):
    return pictures(24, 3, 12, 12) if modality == "image" else shells(24, 100)


@pytest.mark.parametrize(("modality", "settings"), CASES)
def test_with_a_share_of_zero_training_sees_the_plain_perturbation(modality, settings):
    found = for_training(modality, train_milder=0, train_severity=0.7, **settings)(inputs_of(modality), draws(24))
    assert torch.equal(found, perturbation(modality, severity=0.7, **settings)(inputs_of(modality), draws(24)))


@pytest.mark.parametrize(("modality", "settings"), CASES)
def test_an_input_s_severity_does_not_depend_on_its_batch(modality, settings):
    perturb, inputs = for_training(modality, train_milder=0.7, **settings), inputs_of(modality)
    alone = torch.cat([perturb(inputs[[row]], Draws(torch.tensor([row]))) for row in range(24)])
    torch.testing.assert_close(perturb(inputs, draws(24)), alone, rtol=1e-4, atol=1e-4)
    assert torch.equal(inputs, inputs_of(modality))


@pytest.mark.parametrize(("modality", "settings"), CASES)
def test_a_device_that_cannot_split_the_batch_gets_the_same_inputs(modality, settings, monkeypatch):
    perturb, inputs = for_training(modality, train_milder=0.7, **settings), inputs_of(modality)
    expected = perturb(inputs, draws(24))
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(perturb(inputs, draws(24)), expected, rtol=1e-4, atol=1e-4)


def test_the_share_is_spread_over_the_milder_severities():
    perturb = for_training("image", function=lambda x, s: x + s, train_severity=2, train_milder=0.4)
    severities, counts = perturb(torch.zeros(3000, 1, 1, 1), draws(3000)).unique(return_counts=True)
    assert severities.tolist() == [0, 0.5, 1, 2]
    assert (counts / 3000).tolist() == pytest.approx([0.2, 0.1, 0.1, 0.6], abs=0.025)


@pytest.mark.parametrize(
    ("modality", "settings"),
    [
        *[("image", {"preset": preset}) for preset in ("affine", "crop16", "shuffle", "snow")],
        ("cloud", {"angle": 90, "jitter": 1}),
        *[("cloud", {"preset": preset}) for preset in ("stretch", "drop_global", "add_local")],
    ],
)
def test_a_milder_input_is_what_that_severity_gives(modality, settings):
    inputs, stream = inputs_of(modality), draws(24)
    found = for_training(modality, train_milder=0.8, **settings)(inputs, draws(24))
    strengths = draw_strengths(stream, 0.8)
    assert len(strengths.unique()) == 4
    for strength in strengths.unique().tolist():
        expected = perturbation(modality, severity=strength, **settings)(inputs, stream.of())
        torch.testing.assert_close(found[strengths == strength], expected[strengths == strength], rtol=0, atol=1e-4)
