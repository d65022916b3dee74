"""A stored run is never taken for another, and goes on with what it recorded."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import wdc
from wdc.runs import read_run
from wdc.tracking.store import Store

SMALL = ["model.width=8", "model.depth=2", "train.threads=1", "bounds.final=false"]
OFFLINE = [*SMALL, "tracking.enabled=false"]
RELEASED = [  # as the runs in the stored home were started
    *["model.width=8", "model.depth=2", "critic.width=4", "train.epochs=3", "train.batch_size=8", "train.threads=1"],
    *["bounds.refit_steps=2", "bounds.inputs=8", "train.precision=float32"],
]


@pytest.fixture
def noise(tmp_path):
    """Pictures whose classes can be learned by heart, and not otherwise."""
    generator = np.random.default_rng(0)
    for name in "ab":
        (tmp_path / "noise" / name).mkdir(parents=True)
        for index in range(30):
            pixels = generator.integers(0, 256, (8, 8, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(tmp_path / "noise" / name / f"{index}.png")
    return tmp_path / "noise"


def interrupted(settings, out):
    def stop(share, history):
        if len(history) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        wdc.train(dict(word.split("=") for word in settings), out=out, progress=stop)


def test_an_edited_function_is_refused_by_name_and_a_moved_one_is_not(command, tmp_path):
    source = "SIZE = 0.25\ndef darken(image, severity):\n    return image - SIZE * severity\n"
    (tmp_path / "a.py").write_text(source)
    (tmp_path / "b.py").write_text(f"# moved\n{source}")
    words = ["train", *OFFLINE, "--quick", "--out", tmp_path / "out"]
    command(*words, f"perturb.function={tmp_path}/a.py:darken")
    assert "already finished" in command(*words, f"perturb.function={tmp_path}/b.py:darken")
    for edit, named in [(("0.25", "0.75"), "SIZE: was 0.25, now 0.75"), ((" - ", " + "), "the function: was")]:
        (tmp_path / "a.py").write_text(source.replace(*edit))
        assert named in command(*words, f"perturb.function={tmp_path}/a.py:darken", status=2)


def test_a_copy_of_the_training_data_gives_the_held_out_figure(command, noise, tmp_path):
    trained = command("train", *OFFLINE, f"data.source={noise}", "train.epochs=8", "--json")
    archive = shutil.make_archive(tmp_path / "packed", "zip", noise)
    moved = noise.rename(tmp_path / "moved")
    for source in (moved, archive):
        again = command("evaluate", trained["out"], f"data.source={source}", "--json")
        assert again["test/cross_entropy"] == pytest.approx(trained["test/cross_entropy"], rel=1e-4)
    for file in sorted(moved.glob("*/*.png")):  # no longer a whole copy: the order changes, and one picture is new
        file.rename(file.with_name(f"{99 - int(file.stem)}.png"))
    Image.new("RGB", (8, 8)).save(moved / "a/new.png")
    command("evaluate", trained["out"], f"data.source={moved}", "--out", tmp_path / "scored")
    assert sum(map(sum, json.loads((tmp_path / "scored/details.json").read_text())["confusion"])) == 12 + 1


def test_a_replay_refuses_changed_data_and_keeps_recorded_choices(command, noise, monkeypatch):
    monkeypatch.setattr("wdc.training.defaults.best_precision", lambda device: "bfloat16")
    first = command("train", *SMALL, f"data.source={noise}", "--quick", "--json")
    monkeypatch.setattr("wdc.training.defaults.best_precision", lambda device: "float32")
    replay = ["train", "--from-run", first["run_id"], "tracking.enabled=false"]
    assert command(*replay, "--json")["train/loss"] == first["train/loss"]
    changed = read_run(Path(command(*replay, "train.optimizer=adamw", "--json")["out"])).params
    assert (changed["train.precision"], changed["train.lr"]) == ("bfloat16", 0.003)
    (noise / "a/0.png").unlink()
    assert "has changed since that run" in command(*replay, status=2)
    assert "has changed since that run" in command(*replay, "data.split_seed=1", status=2)
    command(*replay, f"data.source={noise}")


def test_a_resumed_run_keeps_its_automatic_values_but_not_those_that_were_given(command, tmp_path, monkeypatch):
    words = [*OFFLINE, "train.epochs=2", "train.max_batches=2"]
    monkeypatch.setattr("wdc.training.defaults.best_precision", lambda device: "bfloat16")
    whole = command("train", *words, "--json")
    interrupted(words, tmp_path / "auto")
    interrupted([*words, "train.lr=0.01"], tmp_path / "given")
    monkeypatch.setattr("wdc.training.defaults.best_precision", lambda device: "float32")
    resume = ["train", *words, "--out", tmp_path / "auto"]
    assert "train.precision: was bfloat16, now float32" in command(*resume, "train.precision=float32", status=2)
    assert command(*resume, "--json")["train/loss"] == whole["train/loss"]
    assert "train.lr: was 0.01, now 0.025" in command("train", *words, "--out", tmp_path / "given", status=2)


def test_a_truncated_checkpoint_restarts_and_a_deleted_model_is_not_reported(command, tmp_path):
    words = [*OFFLINE, "train.epochs=2", "train.max_batches=2"]
    interrupted(words, tmp_path)
    os.truncate(tmp_path / "checkpoint.safetensors", 1000)
    again = command("train", *words, "--out", tmp_path, "--json")
    assert again["train/loss"] == command("train", *words, "--json")["train/loss"]
    (tmp_path / "model/model.safetensors").unlink()
    assert "model is gone" in command("train", *words, "--out", tmp_path, status=2)


def test_an_out_folder_that_cannot_work_is_refused_before_training(command, noise, tmp_path):
    words = ["train", *OFFLINE, f"data.source={noise}", "--out"]
    (tmp_path / "link").symlink_to(noise)
    for out in (noise / "model", noise / "a/deep/er", tmp_path / "link/model"):
        assert "would be read as data" in command(*words, out, status=2)
        assert not out.exists()
    (tmp_path / "model").write_text("mine")
    assert "is in the way" in command(*words, tmp_path, status=2)
    assert not (tmp_path / "run.json").exists()


def test_a_released_home_works_in_its_new_place(command, released_home):
    client = Store.current().open()
    runs = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    finished = [run for run in runs if run.data.tags["wdc.state"] == "complete"]
    assert len(finished) == 4
    for run in finished:
        photos = [f"data.source={released_home.parent}/photos"] * ("photos" in run.data.params["data.source"])
        scored = command("evaluate", run.info.run_id, *photos, "--json")
        assert "robust/clean" not in scored
        if photos:  # the others scored only part of their test data
            assert scored["test/cross_entropy"] == pytest.approx(run.data.metrics["test/cross_entropy"], rel=1e-3)
    (stopped,) = (run for run in runs if run.info.experiment_id == "1" and run not in finished)
    resumed = command("train", *RELEASED, "train.max_batches=3", "perturb.preset=crop24", "--json")
    assert resumed["run_id"] == stopped.info.run_id
    assert read_run(Path(resumed["out"])).params["perturb.train_milder"] == 0
    assert (released_home / "artifacts" / resumed["run_id"] / "artifacts/model/model.json").exists()
    photos = next(run for run in finished if "photos" in run.data.params["data.source"])
    replay = command("train", "--from-run", photos.info.run_id, f"data.source={released_home.parent}/photos", "--json")
    assert replay["train/loss"] == pytest.approx(photos.data.metrics["train/loss"], rel=0.01)
    assert (released_home / "artifacts" / replay["run_id"]).is_dir()


def test_status_survives_a_corrupt_ledger_and_a_closed_pipe(command, released_home):
    shutil.copytree(released_home / "sweeps/old", released_home / "sweeps/bad")
    (released_home / "sweeps/bad/ledger.jsonl").write_bytes(b"\xff[1]\n")
    listed = command("status", "--json")
    assert [sweep["name"] for sweep in listed["sweeps"]] == ["old"] and list(listed["unreadable"]) == ["bad"]
    for options in ([], ["--json"]):
        reader, writer = os.pipe()
        os.close(reader)
        words = [sys.executable, "-m", "wdc", "status", "old", *options]
        assert subprocess.run(words, stdout=writer, stderr=subprocess.PIPE).stderr == b""
        os.close(writer)


def test_only_training_changes_the_allocator(released_home, monkeypatch):
    from wdc.training.machine import keep_freed_memory

    keep_freed_memory.cache_clear()
    wdc.load(released_home / "sweeps/old/trials/0").predict([np.zeros((32, 32))])
    assert keep_freed_memory.cache_info().misses == 0


def test_predictions_are_streamed(released_home):
    drawn = itertools.count()
    endless = (np.full((32, 32), next(drawn) % 2, np.float32) for _ in itertools.count())
    stream = wdc.load(released_home / "sweeps/old/trials/0").stream(endless)
    assert len(list(itertools.islice(stream, 300))) == 300 and next(drawn) < 1000
