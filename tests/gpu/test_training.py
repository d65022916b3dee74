"""The CUDA branches against the CPU's, on a GPU if there is one and else on a pretend one."""

import math

import numpy as np
import pytest
import torch

from tests.gpu.operators import Operators
from tests.training.toy import QUICK, random_data, results, trained, trial
from wdc.config import PerturbConfig
from wdc.config.presets import NAMES
from wdc.models.catalogue import MODELS
from wdc.perturb import Draws, Perturbation
from wdc.training import Predictor, feed, graphs, step
from wdc.training.machine import true_float32


def own_encoder(shape):
    return torch.nn.Conv2d(shape[0], 8, 4, 4)


IMAGE, CLOUD = (3, 18, 22), (48, 3)
SMALL = QUICK | {"model.width": 8, "model.depth": 2, "train.max_batches": 1, "test.suite": "none"}
ON_GPU, ON_CPU = {"train.device": "cuda"}, {"train.device": "cpu"}
CASES = {
    "polar": (IMAGE, {"perturb.preset": "affine", "target.rank": 3}),
    "cells, rank 1": (IMAGE, {"perturb.preset": "shuffle", "target.rank": 1}),
    "voxels, rank 5": (CLOUD, {"perturb.preset": "rotate", "target.rank": 5, "target.family": "learned"}),
    "pointwise": (CLOUD, {"model.encoder": "pointwise", "perturb.views": 2, "train.optimizer": "adamw"}),
    "robust images": (IMAGE, {"train.augment": "robust", "train.mirror": True, "perturb.preset": "none"}),
    "robust clouds": (CLOUD, {"train.augment": "robust"}),
    "own encoder": (IMAGE, {"model.encoder": own_encoder, "model.width": None, "model.depth": None}),
    **{name: (IMAGE if "image" in kind.takes else CLOUD, {"model.kind": name}) for name, kind in MODELS.items()},
}
LARGE = ("resnet18", "densenet121")


@pytest.mark.parametrize("case", [pytest.param(name, marks=[pytest.mark.slow] * (name in LARGE)) for name in CASES])
def test_a_model_scores_as_on_the_cpu_and_steps_without_waiting(gpu, case):
    shape, settings = CASES[case]
    there, here = (trial(SMALL, settings, device, data=random_data(shape)) for device in (ON_GPU, ON_CPU))
    found, expected = (each.evaluator.scores(each.val)["logits"] for each in (there, here))
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
    there.model.train()
    batch = torch.arange(8, device=gpu)
    for _ in range(2):  # the first fills the tables of random numbers
        with Operators() as operators:
            loss = there.step(*next(there.train.batches(batch[None], 1)), 0.5)
    assert not operators.waits
    assert not [name for name, _ in operators.calls if name.startswith("adaptive_max_pool")]  # serial on CUDA
    assert math.isfinite(loss.item())


@pytest.mark.parametrize(
    ("shape", "preset", "classes"), [((3, 32, 32), "none", 10), ((3, 32, 32), "crop24", 10), ((64, 3), "jitter2", 40)]
)
def test_a_default_step_calls_at_most_300_operators(gpu, shape, preset, classes, monkeypatch):
    monkeypatch.setattr(step, "Graphed", lambda function: function)  # as with several workers
    settings = {"perturb.preset": preset, "model.width": 128, "train.batch_size": 2, "train.precision": "float32"}
    counted = trial(settings, ON_GPU, data=random_data(shape, classes))
    counted.steps_per_epoch = 16  # as many as share a draw
    first, second, *_ = counted.batches(1)
    counted.step(*first, 0.5)
    with Operators() as drawing:
        list(counted.batches(1))
    with Operators() as stepping:
        counted.step(*second, 0.5)
    assert len(stepping.calls) + len(drawing.calls) / 16 <= 300


@pytest.mark.parametrize("case", ["polar", "voxels, rank 5", "pointwise", "softmax", "pointnet", "dgcnn"])
def test_replayed_steps_train_as_launched_ones_do(gpu, case, monkeypatch):
    shape, settings = CASES[case]
    settings = SMALL | settings | ON_GPU | {"train.max_batches": 3, "train.epochs": 2, "train.precision": "float32"}
    settings |= {"train.batch_size": 8, "train.lr": 0.003}
    with true_float32():
        replayed = trained(settings, data=random_data(shape))
        monkeypatch.setattr(graphs, "WARM_UP_CALLS", math.inf)
        launched = trained(settings, data=random_data(shape))
    found, expected = (
        [record.metrics[name] for record in each.history[1:] for name in ("train/loss", "val/cross_entropy")]
        for each in (replayed, launched)
    )
    assert found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(("case", "calls"), [("polar", 3), ("own encoder", 5)])
def test_only_wdc_s_own_models_are_replayed(gpu, case, calls):
    shape, settings = CASES[case]
    watched, seen = trial(SMALL, settings, ON_GPU, data=random_data(shape)), []
    watched.model.train().register_forward_pre_hook(lambda *_: seen.append(1))
    observations, labels = next(watched.batches(1))
    for _ in range(5):
        watched.step(observations, labels, 0.5)
    assert len(seen) == calls
    watched.step(observations[:2], labels[:2], 0.5)
    assert len(seen) == calls + 1


def test_a_trial_resumes_finishes_and_predicts(gpu, tmp_path):
    data, settings = random_data(IMAGE), SMALL | ON_GPU | {"perturb.preset": "crop24", "train.epochs": 2}
    first, resumed = (trial(settings, {"test.suite": "severities"}, data=data) for _ in range(2))
    checkpoints = [first.checkpoint() for _ in first.epochs()]
    assert resumed.restore(checkpoints[1])
    list(resumed.epochs())
    assert results(resumed.history)[-1] == pytest.approx(results(first.history)[-1], rel=1e-3, abs=1e-4)

    outcome = resumed.finish()
    assert all(map(math.isfinite, outcome.metrics.values()))
    for name, content in outcome.files.items():
        (tmp_path / name.removeprefix("model/")).write_bytes(content)
    model, inputs = Predictor.load(tmp_path), data.test.store[:4, 0]
    assert model.device == gpu
    found = [each.probability for each in model.predict(inputs)]
    expected = model.module.cpu()(torch.tensor(inputs)[:, None]).logits.softmax(1).amax(1)
    assert found == pytest.approx(expected.tolist(), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["common", "presets"])
@pytest.mark.parametrize("shape", [IMAGE, CLOUD], ids=str)
def test_the_suites_run(gpu, shape, suite):
    settings = SMALL | ON_GPU | {"test.suite": suite, "bounds.final": shape == CLOUD}
    metrics = trained(settings, data=random_data(shape)).finish().metrics
    assert "robust/mean" in metrics
    assert all(map(math.isfinite, metrics.values()))


@pytest.mark.slow
def test_the_commands_run(gpu, command, wdc_home, tmp_path):
    quick = ["train.epochs=1", "train.max_batches=1", "model.width=8", "bounds.final=false", "tracking.enabled=false"]
    command("train", "perturb.preset=crop24", *quick, "--out", tmp_path / "run")
    assert Predictor.load(tmp_path / "run").device == gpu
    assert "robust/mean" in command("evaluate", tmp_path / "run", "perturb.preset=shuffle", "tracking.enabled=false")
    assert "norm/l1" in command("preview", "perturb.preset=affine", "--out", tmp_path / "preview.png")


@pytest.mark.parametrize(("modality", "shape"), [("image", IMAGE), ("cloud", CLOUD)])
def test_every_preset_gives_the_cpu_s_inputs_without_waiting(gpu, modality, shape):
    torch.manual_seed(0)
    inputs, rows = torch.rand(3, *shape), torch.arange(3)
    moved, moved_rows = inputs.to(gpu), rows.to(gpu)
    for preset in NAMES[modality]:
        perturbation = Perturbation.of(PerturbConfig(preset=preset), modality)
        difference = perturbation(moved, Draws(moved_rows)).cpu() - perturbation(inputs, Draws(rows))
        assert difference.abs().mean() < 0.01, preset
        with Operators() as operators:
            perturbation(moved, Draws(moved_rows))
        assert not operators.waits, preset


def with_numpy(image, severity):
    return np.asarray(image) + severity * np.random.random(image.shape) + torch.rand(1).item()


def test_a_user_s_function_may_use_numpy_and_draws_as_on_the_cpu(gpu):
    there, here = (
        trial(SMALL, {"perturb.function": with_numpy}, device, data=random_data(IMAGE)) for device in (ON_GPU, ON_CPU)
    )
    found = there.train.observe(torch.arange(8, device=gpu))
    assert found.is_cuda
    torch.testing.assert_close(found.cpu(), here.train.observe(torch.arange(8)))


def test_data_reaches_the_gpu_in_small_parts(gpu, monkeypatch):
    split = random_data(IMAGE).train
    monkeypatch.setattr(feed, "_BYTES_AT_ONCE", 5 * split.store[0].nbytes)
    with Operators() as operators:
        uploaded = feed.Feed(split, Perturbation(), 1, gpu)
    assert max(shapes[0][0] for name, shapes in operators.calls if name == "index") == 5
    assert np.array_equal(uploaded.observe(torch.arange(len(split), device=gpu)).cpu(), split.store[split.rows])


def test_evaluation_forbids_tensorfloat32_and_training_does_not(gpu):
    watched, seen = trial(SMALL, ON_GPU, data=random_data(IMAGE)), set()
    watched.model.register_forward_pre_hook(
        lambda model, _: seen.add((model.training, torch.backends.cudnn.allow_tf32))
    )
    list(watched.epochs())
    assert seen == {(True, True), (False, False)}


@pytest.mark.skipif(not hasattr(torch.backends, "python_native"), reason="This PyTorch hands nothing to Triton.")
def test_no_product_needs_a_c_compiler(gpu):
    torch.backends.python_native.enable_operations("bmm")
    trial(SMALL, ON_GPU, data=random_data(IMAGE))
    assert torch.backends.python_native.is_operation_disabled("bmm")
