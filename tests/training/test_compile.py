import pytest
import torch
from torch._dynamo.utils import counters

from tests.training.toy import QUICK, random_data, trained

IMAGE, CLOUD = (3, 12, 12), (32, 3)
TINY = QUICK | {"model.width": 8, "model.depth": 1, "train.max_batches": 3, "train.device": "cpu"}


def compiled_like_eager(settings, shape):
    """Train both ways, compare, and return the number of new graphs."""
    counters.clear()
    eager, compiled = (trained(TINY, settings, {"train.compile": on}, data=random_data(shape)) for on in (False, True))
    assert not counters["graph_break"]
    torch.testing.assert_close(compiled.model.state_dict(), eager.model.state_dict(), rtol=1e-3, atol=1e-3)
    assert compiled.history[-1].metrics["train/loss"] == pytest.approx(eager.history[-1].metrics["train/loss"], 1e-3)
    return counters["stats"]["unique_graphs"]


@pytest.fixture(autouse=True)
def nothing_compiled_yet():
    torch.compiler.reset()


def test_the_step_compiles_whole_and_the_next_trial_reuses_it():
    with torch.compiler.set_stance(force_backend="eager"):
        assert compiled_like_eager({"perturb.preset": "crop24"}, IMAGE) == 2  # the objective and the update
        others = {"perturb.preset": "affine", "train.seed": 1, "train.lr": 0.01, "train.weight_decay": 0.3}
        assert compiled_like_eager(others | {"train.epochs": 2, "target.family": "orthogonal"}, IMAGE) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "shape"),
    [
        ({"target.rank": 5, "target.family": "learned", "train.optimizer": "adamw", "model.depth": 3}, CLOUD),
        ({"model.encoder": "pointwise", "target.rank": 2}, CLOUD),
        ({"train.augment": "robust", "model.depth": 3, "train.optimizer": "adamw"}, CLOUD),
        ({"model.stem": "bands"}, IMAGE),
        ({"model.kind": "softmax", "perturb.preset": "shuffle"}, IMAGE),
    ],
)
def test_other_models_compile_whole(settings, shape):
    with torch.compiler.set_stance(force_backend="aot_eager"):
        assert compiled_like_eager(settings, shape) == 2


@pytest.mark.slow
def test_generated_code_trains_like_the_uncompiled_step():
    assert compiled_like_eager({"perturb.preset": "crop24", "train.optimizer": "adamw"}, IMAGE) == 2
