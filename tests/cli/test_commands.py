"""The single-model commands, as a user runs them."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

import wdc
from tests.sweep.processes import hear_ctrl_c

OFFLINE = ["tracking.enabled=false", "train.threads=1", "bounds.refit_steps=2"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, generator = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for channel, name in enumerate(["rouge foncé", "vert"]):
        (folder / name).mkdir()
        for index in range(30):
            pixels = generator.integers(0, 120, (20 + index, 30, 3), dtype=np.uint8)
            pixels[..., channel] += 100
            Image.fromarray(pixels).save(folder / name / f"{index}.PNG")
    return folder


@pytest.fixture(scope="module")
def result(photos, tmp_path_factory):
    settings = dict(word.split("=") for word in OFFLINE) | {"data.source": photos, "train.epochs": 5}
    return wdc.train(settings | {"perturb.preset": "rotate"}, out=tmp_path_factory.mktemp("out"))


def test_predictions_name_the_classes_whatever_else_is_in_the_batch(command, result, photos):
    everything = command("predict", result.out, photos, "--json")["predictions"]
    assert len(everything) == 60
    assert all(f"/{each['label']}/" in each["file"] and each["certified_radius"] > 0 for each in everything)
    (alone,) = command("predict", result.out, everything[7]["file"], "--json")["predictions"]
    assert alone == pytest.approx(everything[7], abs=1e-4)
    (in_memory,) = wdc.load(result.out).predict([Image.open(alone["file"])])
    assert in_memory.certified_radius == pytest.approx(alone["certified_radius"])
    assert wdc.load(result.out).predict(np.asarray(Image.open(alone["file"]))) == [in_memory]


def test_evaluate_repeats_the_test_and_takes_other_settings(command, result, photos):
    again = command("evaluate", result.out, "--json")
    assert again["test/cross_entropy"] == pytest.approx(result.metrics["test/cross_entropy"], rel=1e-3)
    assert command("evaluate", result.out, "perturb.preset=none", "--json")["norm/l1"] == 0 < again["norm/l1"]
    assert "(4 views)" in command("evaluate", result.out, "perturb.views=4")
    assert "cannot change after training" in command("evaluate", result.out, "model.width=8", status=2)
    assert "own training data" in command("evaluate", result.out, "data.split_seed=1", status=2)


def test_a_folder_s_model_is_never_overwritten(command, result):
    before = (result.out / "model/model.safetensors").read_bytes()
    assert "train.epochs: was 5, now 20" in command("train", *OFFLINE, "--out", result.out, status=2)
    assert (result.out / "model/model.safetensors").read_bytes() == before


def test_a_newer_or_missing_model_is_explained(command, tmp_path):
    assert "Cannot read a model" in command("evaluate", tmp_path, status=2)
    (tmp_path / "model.json").write_text('{"format_version": 99}')
    assert "upgrade wdc" in command("evaluate", tmp_path, status=2)
    assert "neither a model's folder" in command("evaluate", tmp_path / "absent", status=2)


def test_a_stored_function_is_not_run_unasked(command, tmp_path):
    (tmp_path / "mine.py").write_text("def darken(image, severity):\n    return image - 0.25 * severity\n")
    function = f"perturb.function={tmp_path}/mine.py:darken"
    trained = command("train", *OFFLINE, function, "--quick", "--json")
    assert trained["norm/l1"] == pytest.approx(0.25)
    assert function in command("evaluate", trained["out"], status=2)
    assert command("evaluate", trained["out"], function, "--json")["norm/l1"] == pytest.approx(0.25)


def test_a_toml_file_a_trace_and_anomaly_detection(command, tmp_path):
    (tmp_path / "run.toml").write_text("[perturb]\npreset = 'shuffle'\n")
    trace = tmp_path / "trace.json"
    printed = command("train", tmp_path / "run.toml", "--quick", *OFFLINE, "--detect-anomaly", "--profile", trace)
    assert "guaranteed" in printed and "test/accuracy" in printed
    assert any("convolution" in event["name"] for event in json.loads(trace.read_text())["traceEvents"])


@pytest.mark.parametrize("settings", [["perturb.preset=affine"], ["data.source=shapes", "perturb.preset=jitter1"]])
def test_preview_draws_and_its_norms_grow_with_severity(command, tmp_path, settings):
    found = command("preview", *settings, "--out", tmp_path / "p.png", "--json")
    norms = [row["norm/l1"] for row in found["rows"].values()]
    assert norms[0] < norms[2] == found["norm/l1"]
    assert Image.open(tmp_path / "p.png").height > 400


def test_a_replayed_run_repeats_its_metrics_and_a_failed_one_can_be_replayed(command):
    words = ["train", "perturb.preset=affine", "train.threads=1", "--quick", "--json"]
    first = command(*words)
    second = command("train", "--from-run", first["run_id"], "--json")
    assert first["run_id"] != second["run_id"]
    assert all(first[name] == second[name] for name in first if "/" in name and not name.startswith("speed/"))
    assert wdc.load(first["run_id"]).class_names == list("0123456789")

    assert "lower train.lr" in command(*words, "train.lr=1e30", "tracking.experiment=failing", status=1)
    (failed,) = runs("failing")
    assert (failed.info.status, failed.data.tags["wdc.state"]) == ("FAILED", "failed")
    mended = command("train", "--from-run", failed.info.run_id, "train.lr=auto", "--json")
    assert mended["train/loss"] == first["train/loss"]


def client():
    from wdc.tracking.store import Store

    return Store.current().open()


def runs(experiment):
    return client().search_runs([client().get_experiment_by_name(experiment).experiment_id])


@pytest.mark.parametrize("stop", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
def test_the_same_command_resumes_in_the_same_run(command, tmp_path, stop):
    words = ["train", "train.epochs=12", "train.max_batches=4", "bounds.final=false", "train.threads=1", "--json"]
    words += [f"tracking.experiment=resume-{stop.name}"]
    hold = tmp_path / "hold"
    (tmp_path / "slow.py").write_text(
        "import os, time\n"
        "calls = []\n"
        "def wait(image, severity):\n"
        "    calls.append(1)\n"
        f"    while len(calls) > 1500 and os.path.exists({str(hold)!r}):\n"
        "        time.sleep(0.05)\n"
        "    return image\n"
    )
    words += [f"perturb.function={tmp_path}/slow.py:wait"]
    whole = command(*words, "tracking.enabled=false")
    hold.touch()
    process = subprocess.Popen([sys.executable, "-m", "wdc", *words, "--out", tmp_path / "out"], preexec_fn=hear_ctrl_c)
    try:
        deadline = time.monotonic() + 200
        while not (
            client().get_experiment_by_name(f"resume-{stop.name}")
            and any("train/loss" in run.data.metrics for run in runs(f"resume-{stop.name}"))
        ):
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        assert "Another wdc train" in command(*words, "--out", tmp_path / "out", status=2)
        process.send_signal(stop)
        assert process.wait(100) == (130 if stop == signal.SIGINT else -9)
    finally:
        process.kill()
    if stop == signal.SIGINT:
        assert runs("resume-SIGINT")[0].data.tags["wdc.state"] == "interrupted"
    hold.unlink()
    resumed = command(*words, "--out", tmp_path / "out")
    assert resumed["test/cross_entropy"] == whole["test/cross_entropy"]
    (run,) = runs(f"resume-{stop.name}")
    assert run.info.status == "FINISHED"
    assert sorted(each.step for each in client().get_metric_history(run.info.run_id, "val/accuracy")) == list(range(13))
    assert not (tmp_path / "out/checkpoint.safetensors").exists()


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("main(['train', 'train.epoch=1'])", "torch numpy"),
        ("main(['train', '--quick', 'tracking.enabled=false']); wdc.WassersteinHead(4, 2)", ""),
    ],
)
def test_only_what_is_needed_is_imported(code, absent):
    check = f"assert not set(sys.modules) & set('ray mlflow optuna {absent}'.split())"
    subprocess.run(
        [sys.executable, "-c", f"import sys, wdc; from wdc.cli.main import main; {code}; {check}"], check=True
    )
