import json
import shlex

from tests.sweep.studies import STUDY, accuracy
from wdc.cli.main import main
from wdc.config import Config
from wdc.files import write_atomically
from wdc.records import MODEL_FILES
from wdc.settings import parse_assignments
from wdc.sweep import best_by_cell, trial_folder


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
