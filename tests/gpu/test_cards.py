"""A GPU that is there but unusable is explained. A script stands in for nvidia-smi, and a folder for the PCI bus."""

import pytest
import torch

from wdc import cards
from wdc.config import TrainConfig
from wdc.errors import UserError
from wdc.sweep import Progress, Sweep, driver
from wdc.training import machine

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")


@pytest.fixture
def machine_with(tmp_path, monkeypatch):
    def arrange(listing=None, plugged_in=False, cuda="13.0"):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listing}'\nexit {int(listing is None)}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        (tmp_path / "slot").mkdir()
        (tmp_path / "slot/vendor").write_text("0x10de\n" if plugged_in else "0x8086\n")
        (tmp_path / "slot/class").write_text("0x030200\n")
        monkeypatch.setattr(torch.version, "cuda", cuda)

    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(cards, "_PCI_DEVICES", tmp_path)
    machine._warn_of_unusable_gpu.cache_clear()
    return arrange


@pytest.mark.parametrize(
    ("hardware", "advice"),
    [
        (
            {"listing": "NVIDIA A100, 535.104.05"},
            "NVIDIA A100 with driver 535.104.05, but this PyTorch needs driver 580",
        ),
        ({"listing": "NVIDIA A100, 580.65", "cuda": None}, "built without CUDA"),
        ({"listing": "NVIDIA A100, 580.65"}, "CUDA 13.0 does not start"),
        ({"plugged_in": True}, "--gpus all"),
    ],
)
def test_an_unusable_gpu_is_explained(machine_with, capsys, hardware, advice):
    machine_with(**hardware)
    assert machine.choose_device(TrainConfig(device="cpu")).type == "cpu"
    assert not capsys.readouterr().err
    assert [machine.choose_device(TrainConfig()).type for _ in range(2)] == ["cpu", "cpu"]
    assert capsys.readouterr().err.count(advice) == 1
    with pytest.raises(UserError, match=advice):
        machine.choose_device(TrainConfig(device="cuda"))


@pytest.mark.parametrize("hidden", [False, True])
def test_nothing_is_said_of_a_gpu_that_is_absent_or_hidden(machine_with, monkeypatch, capsys, hidden):
    machine_with(plugged_in=hidden)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "" if hidden else "0")
    assert machine.choose_device(TrainConfig()).type == "cpu"
    assert not capsys.readouterr().err
    with pytest.raises(UserError, match=r"finds no GPU\. Use train\.device=cpu"):
        machine.choose_device(TrainConfig(device="cuda"))


@pytest.mark.parametrize("device", [None, "cpu"])
def test_a_sweep_says_why_it_does_not_use_the_gpu_unless_it_asks_for_the_cpu(machine_with, device):
    machine_with(plugged_in=True)
    notes, progress = [], Progress()
    progress.note = notes.append
    driver._mention_an_unusable_gpu(Sweep("s", settings={"train.device": device}).plan(), progress)
    assert ["--gpus all" in note for note in notes] == ([] if device else [True])


def test_a_gpu_that_is_found_but_cannot_compute_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(UserError, match="The GPU cuda does not compute"):
        machine.choose_device(TrainConfig())
