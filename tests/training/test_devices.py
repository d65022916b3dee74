"""The CUDA path, where there is a GPU, and what can be said of it where there is none."""

import math
from contextlib import nullcontext

import pytest
import torch

from tests.training.toy import QUICK, random_data, trained, trial
from wdc.errors import UserError
from wdc.transport import roots

IMAGE, CLOUD = (3, 18, 22), (64, 3)
CASES = [
    *[(IMAGE, {"perturb.preset": preset}) for preset in ("shuffle", "affine")],
    *[(CLOUD, {"perturb.preset": "rotate", "model.encoder": encoder}) for encoder in ("gated", "pointwise")],
    (CLOUD, {"model.kind": "dgcnn", "model.width": 8}),
]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@needs_gpu
@pytest.mark.parametrize(("shape", "settings"), CASES, ids=str)
def test_a_gpu_sees_the_cpu_s_draws_and_steps_without_waiting(shape, settings):
    gpu, cpu = (trial(QUICK, settings, {"train.device": name}, data=random_data(shape)) for name in ("cuda", "cpu"))
    batch = torch.arange(8, device="cuda")
    torch.testing.assert_close(gpu.val.observe(batch).cpu(), cpu.val.observe(batch.cpu()), rtol=1e-3, atol=1e-3)
    list(gpu.epochs())
    gpu.model.train()
    torch.cuda.set_sync_debug_mode("error")
    try:
        gpu.step(batch, 1, 0.5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(map(math.isfinite, gpu.finish().metrics.values()))


@pytest.mark.parametrize(("shape", "settings"), CASES[:4], ids=str)
def test_a_step_never_reads_a_value_back(shape, settings, monkeypatch):
    """Meta tensors have no values, so any `item`, any mask and any CPU tensor among them raises."""
    monkeypatch.setattr(roots, "roots_by_eigh", roots.roots_by_newton_schulz)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it does not know the meta device
    blind = trial(QUICK, settings, {"train.device": "cpu"}, data=random_data(shape))
    feed, objective = blind.train, blind.objective.to("meta")
    feed.device, objective.weights = torch.device("meta"), objective.weights.to("meta")
    feed.rows, feed.labels, feed._slots, feed._store = (
        tensor.to("meta") for tensor in (feed.rows, feed.labels, feed._slots, feed._store)
    )
    batch = torch.arange(8, device="meta")
    objective(feed.observe(batch, 0), feed.labels[batch]).backward()
    assert all(parameter.grad.is_meta for parameter in objective.parameters())


def test_training_with_the_gpu_s_roots_gives_the_same_loss(monkeypatch):
    settings = QUICK | {"train.device": "cpu", "target.family": "learned"}
    expected = trained(settings, data=random_data(IMAGE)).history[-1].metrics["train/loss"]
    monkeypatch.setattr(roots, "roots_by_eigh", roots.roots_by_newton_schulz)
    assert trained(settings, data=random_data(IMAGE)).history[-1].metrics["train/loss"] == pytest.approx(expected, 1e-3)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_an_absent_gpu_is_explained():
    with pytest.raises(UserError, match="finds no GPU"):
        trial({"train.device": "cuda"}, data=random_data(IMAGE))
