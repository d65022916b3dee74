import json
import re
import shlex

from tests.sweep.studies import STUDY, accuracy
from wdc.cli.main import main
from wdc.config import Config
from wdc.figures.labels import short_cells
from wdc.files import write_atomically
from wdc.records import MODEL_FILES
from wdc.settings import parse_assignments
from wdc.sweep import Sweep, best_by_cell, trial_folder
from wdc.sweep.record.run_ids import write_run_ids


def status(capsys, *words):
    assert main(["status", *words]) == 0
    return capsys.readouterr().out


def test_a_deleted_model_is_not_reported_as_present(play, capsys):
    sweep = play(STUDY, trials=1)
    kept, deleted = (trial_folder(sweep, best.trial) for best in best_by_cell(sweep).values())
    for path in (*(kept / name for name in MODEL_FILES), deleted / MODEL_FILES[0]):
        write_atomically(path, b"")
    best = json.loads(status(capsys, sweep.name, "--json"))["best"]
    assert [cell["model"] for cell in best.values()] == [str(kept / "model"), None]
    text = status(capsys, sweep.name)
    assert text.count("is missing") == 1 and f"is missing from {deleted}" in text


def test_without_mlflow_a_failed_trial_is_replayed_from_its_settings(play, capsys):
    sweep = play(STUDY, trials=2, score=lambda trial: None if trial.number == 1 else accuracy(trial))
    (command,) = (line for line in status(capsys, sweep.name).splitlines() if "wdc train" in line)
    assert Config.build(parse_assignments(shlex.split(command)[2:])).flat() == sweep.trials[1].settings


def test_a_failed_trial_is_shown_even_if_its_function_cannot_be_loaded(play, capsys, tmp_path):
    (file := tmp_path / "mine.py").write_text("def same(x, severity): return x")
    functions = [f"{file}:same", lambda x, severity: -x, lambda x, severity: x]
    study = Sweep("s", grid={"perturb.function": functions})
    sweep = play(study, score=lambda trial: 1 if trial.number == 2 else None)
    write_run_ids(sweep, {trial.key: f"run{trial.number}" for trial in sweep.trials})
    file.unlink()
    text = status(capsys, sweep.name)
    assert f"wdc train --from-run run0 perturb.function={file}:same" in text and "--from-run run1" in text
    assert re.search(r"^function=mine.py:same +1/1", text, re.M) and re.search(r"^function=<lambda>#\w+ ", text, re.M)


def test_cells_keep_their_folders_only_if_nothing_else_tells_them_apart():
    cells = ["source=/my data/cats pooling=max", "source=/my data/dogs/ pooling=max", "a/b"]
    assert list(short_cells(cells).values()) == ["source=cats pooling=max", "source=dogs/ pooling=max", "a/b"]
    assert list(short_cells(cells := ["source=/a/cats", "source=/b/cats"]).values()) == cells
