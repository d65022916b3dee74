import pytest
import torch
import torch.nn.functional as F
from scipy.optimize import minimize_scalar

from tests.training.toy import QUICK, trained
from wdc.files import write_atomically
from wdc.training import Predictor
from wdc.training.calibration import fit_temperature


def draw(seed, count, classes):
    """Logits, and labels that follow them."""
    torch.manual_seed(seed)
    logits = 3 * torch.randn(count, classes, dtype=torch.float64)
    return logits, logits.softmax(1).multinomial(1)[:, 0]


@pytest.mark.parametrize("seed", range(5))
def test_the_temperature_minimises_the_cross_entropy(seed):
    logits, labels = draw(seed, 50, 2 + 3 * seed)

    def loss(temperature):
        return F.cross_entropy(logits / temperature, labels, label_smoothing=1 / 52).item()

    best = minimize_scalar(loss, bounds=(1 / 8, 8)).x
    assert fit_temperature(logits + 10 * torch.randn(50, 1), labels) == pytest.approx(best, rel=0.025)


@pytest.mark.parametrize("factor", [0.3, 1, 4])
def test_a_known_distortion_is_undone(factor):
    logits, labels = draw(0, 20_000, 10)
    assert fit_temperature(factor * logits, labels) == pytest.approx(factor, rel=0.05)


def test_a_few_right_answers_are_not_certainty():
    logits = 5 * torch.eye(2).repeat(4, 1)
    probability = (logits / fit_temperature(logits, logits.argmax(1))).softmax(1).amax()
    assert probability.item() == pytest.approx(0.95, abs=0.005)


@pytest.mark.parametrize("settings", [{}, {"model.kind": "softmax", "perturb.views": 2}], ids=str)
def test_a_stored_model_is_calibrated_and_predicts_the_same(settings, tmp_path):
    done = trained(QUICK, settings, {"perturb.preset": "crop24", "train.max_batches": None, "train.batch_size": 64})
    last, before = done.history[-1].metrics, done.evaluator.scores(done.val)["logits"]
    outcome = done.finish()
    assert last["val/temperature"] != 1
    torch.testing.assert_close(done.evaluator.scores(done.val)["logits"], before / last["val/temperature"])
    for name, content in outcome.files.items():
        write_atomically(tmp_path / name, content)
    stored = Predictor.load(tmp_path).evaluate()
    assert stored["test/cross_entropy"] == pytest.approx(outcome.metrics["test/cross_entropy"], rel=1e-4)
