import json
import socket

import pytest
import torch

from tests.gpu.conftest import gpu  # noqa: F401
from wdc.cli.main import main
from wdc.doctor import node, steps
from wdc.doctor.collective import check_collective
from wdc.doctor.records import check_records
from wdc.tracking.store import Store


def by_check(findings):
    return {each.check: each for each in findings}


def test_a_sound_machine_passes_and_is_left_tidy(command, wdc_home, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    report = command("doctor", f"cluster.storage={shared}", "--json")
    statuses = {each["check"]: each["status"] for each in report["checks"]}
    assert report["ok"]
    assert {statuses[check] for check in ("software", "cpu", "storage", "mlflow", "checkpoints")} == {"ok"}
    assert by_check(check_records())["mlflow"].status == "ok"
    assert [each.name for each in Store.current().open().search_experiments()] == ["Default"]
    assert not [*shared.iterdir(), *wdc_home.glob(".doctor*")]
    assert "no effect" in command("doctor", "train.epochs=1", status=2)


def test_each_fault_is_named_with_its_remedy_and_no_secret(command, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WDC_HOME", str(tmp_path / "file/home"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(node, "why_unavailable", lambda: "Update the driver.")
    monkeypatch.setattr(node, "check_steps", lambda device: "steps run")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{refusing.getsockname()[1]}")
        printed = command("doctor", status=1)
    for words in ("Update the driver.", "Set WDC_HOME", "Check MLFLOW_TRACKING_URI", "3 check(s) failed"):
        assert words in printed
    assert "hunter2" not in printed


@pytest.mark.usefixtures("gpu")
def test_a_card_passes_only_if_it_computes_what_the_cpu_does(monkeypatch):
    monkeypatch.setattr(steps, "_STEPS", 1)
    monkeypatch.setitem(steps._SMALL, "train.max_batches", 1)
    assert "give the CPU's losses" in by_check(node.check_node())["gpu 0"].detail
    softplus = torch.nn.functional.softplus
    monkeypatch.setattr(torch.nn.functional, "softplus", lambda values: softplus(values + values.is_cuda))
    faulty = by_check(node.check_node())["gpu 0"]
    assert faulty.status == "failed"
    assert "where the CPU's are" in faulty.detail


@pytest.mark.slow
def test_the_collective_between_two_processes():
    assert check_collective([torch.device("cpu")] * 2) == "a sum over 2 devices is right"


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_node_that_offers_a_gpu_it_lacks_is_named(wdc_home, monkeypatch, capsys):
    import ray

    from wdc.sweep.cluster.connection import connect

    start = ray.init
    monkeypatch.setattr(ray, "init", lambda *given, **options: start(*given, num_gpus=1, **options))
    with connect():
        monkeypatch.setenv("RAY_ADDRESS", ray.get_runtime_context().gcs_address)
        assert main(["doctor", "--json"]) == 1
    checks = {each["check"]: each for each in json.loads(capsys.readouterr().out)["checks"]}
    assert [name for name, each in checks.items() if each["status"] == "failed"] == ["ray"]
    assert checks["ray"]["detail"] == "Ray offers 1 GPU(s), and PyTorch finds 0"
    assert checks["cpu"]["node"].startswith(socket.gethostname())
    assert checks["checkpoints"]["status"] == "ok"
