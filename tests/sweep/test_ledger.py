import json
import subprocess
import sys

import pytest

from wdc.cli.main import main
from wdc.errors import UserError
from wdc.records import EpochRecord
from wdc.sweep import Objective, SweepRecord, SweepTrial, best_by_cell, list_sweeps, pareto_front, read_sweep
from wdc.sweep.record.ledger import open_ledger, sweep_folder

pytestmark = pytest.mark.usefixtures("wdc_home")
ACCURACY = Objective("val/accuracy", "maximize")


def trial(number, accuracy, state="complete", test=0.0, severity=1.0, **fields):
    return SweepTrial(
        key=f"k{number}",
        number=number,
        cell="[red]cell",
        settings={},
        params={"perturb.severity": severity},
        state=state,
        epochs=[EpochRecord(epoch=0, metrics={"val/accuracy": accuracy})],
        final={"test/accuracy": test},
        **fields,
    )


@pytest.fixture
def path():
    """The ledger of a sweep whose driver died with one trial complete and one running."""
    with open_ledger("study") as ledger:
        ledger.declare(cells={"[red]cell": {}}, objectives=[ACCURACY], planned={"[red]cell": 3})
        ledger.set_state(ledger.add_trial(trial(0, 0.5, "running")), "complete", {"x": float("inf")})
        ledger.add_trial(trial(1, 0.25, "running"))
    return sweep_folder("study") / "ledger.jsonl"


def test_a_write_torn_at_any_byte_loses_only_that_event(path):
    whole = path.read_bytes()
    last = whole.rindex(b"\n", 0, -1) + 1
    for end in range(last, len(whole), 23):
        path.write_bytes(whole[:end])
        with open_ledger("study") as ledger:
            assert [t.state for t in ledger.sweep.trials] == ["complete"]
            ledger.add_trial(trial(1, 0.75))
        assert [t.metrics["val/accuracy"] for t in read_sweep("study").trials] == [0.5, 0.75]


def test_a_write_that_runs_out_of_room_leaves_no_part_behind(path):
    before = path.read_bytes()
    code = f"""
import resource, pytest
from wdc.sweep.record.ledger import open_ledger
with open_ledger("study") as ledger:
    resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before) + 10},) * 2)
    with pytest.raises(OSError):
        ledger.set_state(ledger.sweep.trials[1], "complete")
    assert ledger.sweep.trials[1].state == "running"
"""
    subprocess.run([sys.executable, "-B", "-c", code], check=True, capture_output=True)
    assert path.read_bytes() == before


def test_a_known_epoch_is_not_recorded_again(path):
    with open_ledger("study") as ledger:
        for epoch in (0, 1, 0, 1, 2):
            ledger.add_epoch(ledger.sweep.trials[1], EpochRecord(epoch=epoch, metrics={}))
    assert [record.epoch for record in read_sweep("study").trials[1].epochs] == [0, 1, 2]


def test_trials_are_running_only_while_there_is_a_driver_and_there_is_only_one(path):
    assert read_sweep("study").counts() == {"complete": 1, "interrupted": 1}
    with open_ledger("study"):
        assert read_sweep("study").counts() == {"complete": 1, "running": 1}
        with pytest.raises(UserError, match="Another process"), open_ledger("study"):
            pass


def test_a_missing_sweep_and_a_newer_format_are_explained(path):
    assert list_sweeps() == ["study"]
    with pytest.raises(UserError, match="Did you mean study"):
        read_sweep("stdy")
    path.write_text(path.read_text().replace('"format_version":2', '"format_version":3'))
    with pytest.raises(UserError, match="format 3"):
        read_sweep("study")


def test_status_as_text_and_as_strict_json(path, capsys):
    assert main(["status", "study"]) == 0
    text = capsys.readouterr().out
    assert "[red]cell" in text and "1 complete, 1 interrupted, of 3 planned" in text and "50.0%" in text
    assert main(["status", "study", "--json"]) == 0
    status = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert status["best"]["[red]cell"]["val/accuracy"] == 0.5
    assert main(["status", "--json"]) == 0
    (overview,) = json.loads(capsys.readouterr().out)["sweeps"]
    assert (overview["state"], overview["complete"], overview["planned"]) == ("interrupted", 1, 3)


def test_the_best_is_chosen_on_validation_among_complete_trials_and_not_among_repeats():
    trials = [
        trial(0, 0.6, test=0.99),
        trial(1, 0.7, test=0.5),
        trial(2, 0.9, "pruned"),
        trial(3, float("nan")),
        trial(4, 0.8, test=0.7, repeat_of="k1"),
        trial(5, 0.8, test=0.9, repeat_of="k0"),
    ]
    (best,) = best_by_cell(SweepRecord(name="s", key="s", objectives=[ACCURACY], trials=trials)).values()
    assert [run.number for run in best.runs] == [1, 4]
    assert best.mean_and_error("test/accuracy") == pytest.approx((0.6, 0.1))


def test_the_pareto_front_drops_dominated_trials():
    points = [(0.9, 0.5), (0.8, 0.4), (0.7, 1.0), (0.7, 0.9), (0.2, 2.0)]
    trials = [trial(number, accuracy, severity=severity) for number, (accuracy, severity) in enumerate(points)]
    objectives = [ACCURACY, Objective("perturb.severity", "maximize")]
    (front,) = pareto_front(SweepRecord(name="s", key="s", objectives=objectives, trials=trials)).values()
    assert [t.number for t in front] == [0, 2, 4]
