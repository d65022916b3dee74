"""A real server behind a network that loses requests and answers, and recorders that are killed."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.figures.examples import trial
from tests.tracking.checks import FILES, assert_mirrors, runs
from wdc.errors import UserError
from wdc.tracking import Recorder, fetch_model, fetch_settings
from wdc.tracking.store import Store

WRITES = ("create", "log-batch", "update", "mlflow-artifacts/artifacts/", "logged-models", "outputs")


def test_no_lost_answer_doubles_anything(link, experiment):
    lost = dict.fromkeys(WRITES, 0)

    def lose_some(path):
        kind = next((kind for kind in WRITES if kind in path), None)
        if kind is None:
            return "answered"
        lost[kind] += 1
        return "unanswered" if lost[kind] in (1, 2, 5) else "answered"

    link.fate = lose_some
    with Recorder(experiment, "parent", patience=300) as recorder:
        recorder.sync(trial(), lambda: FILES)
    link.fate = lambda path: "answered"
    client = Store.current().open()
    found = runs(client, experiment)
    assert set(found) == {"parent", "trial"} and all(lost.values())
    assert_mirrors(client, found["trial"], trial())


def test_requests_that_arrive_after_their_retries_double_nothing(link, experiment):
    waiting = ["runs/create", "log-batch"]
    link.fate = lambda path: "delayed" if waiting and waiting[0] in path and waiting.pop(0) else "answered"
    with Recorder(experiment, patience=300) as recorder:
        recorder.sync(trial(state="running"))
        assert recorder.flush(300)
        assert [link.forward(*request)[0] for request in link.held] == [200, 200]
        recorder.sync(trial(), lambda: FILES)
    client = Store.current().open()
    assert_mirrors(client, runs(client, experiment)["trial"], trial())


def test_work_goes_on_through_an_outage(link, experiment, capsys, tmp_path):
    with Recorder(experiment, "parent") as recorder:
        recorder.sync(trial(state="running"))
        assert recorder.flush(300)
        link.fate = lambda path: "dropped"
        recorder.sync(trial(), lambda: FILES)
        assert not recorder.flush(1)
        with pytest.raises(UserError, match="Cannot read run") as refusal:
            fetch_settings(recorder.run_id("trial"))
        link.fate = lambda path: "answered"
        deadline = time.monotonic() + 300
        while not recorder.delivered and time.monotonic() < deadline:  # with no flush to prompt it
            time.sleep(0.1)
        assert recorder.delivered
    assert (fetch_model(recorder.run_id("trial"), tmp_path) / "model.json").exists()
    output = capsys.readouterr()
    assert output.out == "" and "hunter2" not in output.err + str(refusal.value)


def test_a_server_that_refuses_its_name_is_met_with_the_remedy(link, experiment, capsys):
    link.host = "mlflow.example.com"
    with Recorder(experiment, patience=0) as recorder:
        recorder.sync(trial())
    assert f"--allowed-hosts 127.0.0.1:{link.server_port}" in (said := capsys.readouterr().err)
    assert "hunter2" not in said


def test_leaving_during_an_outage_warns_and_a_rerun_delivers(link, experiment, capsys):
    for fate, delivered in (("dropped", False), ("answered", True)):
        link.fate = lambda path, fate=fate: fate
        with Recorder(experiment, patience=0.5) as recorder:
            recorder.sync(trial(), lambda: FILES)
        assert recorder.delivered == delivered
        warning = capsys.readouterr().err
        assert ("same command again" in warning) != delivered and "hunter2" not in warning


def test_up_to_date_trials_cost_no_request_and_new_ones_no_search(link, experiment):
    def requests(count):
        link.paths.clear()
        with Recorder(experiment, "parent") as recorder:
            for index in range(count):
                recorder.sync(trial(f"trial {index}"), lambda: FILES)
        return [path.partition("?")[0].rpartition("/")[2] for path in link.paths]

    assert requests(5).count("search") == 1
    assert requests(5) == ["get-by-name", "search"]


@pytest.mark.slow
def test_killed_recorders_lose_and_double_nothing(client, experiment):
    command = [sys.executable, "-m", "tests.tracking.kill_recorders", experiment]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    assert int(result.stdout) >= 10
    found = runs(client, experiment)
    assert found.pop("parent").info.status == "FINISHED" and len(found) == 2
    for run in found.values():
        assert_mirrors(client, run, trial())


@pytest.mark.slow
def test_processes_can_open_a_new_store_together(wdc_home, experiment):
    code = (
        "import sys; from tests.figures.examples import trial; from wdc.tracking import Recorder\n"
        "with Recorder(sys.argv[1]) as recorder: recorder.sync(trial(sys.argv[2]))"
    )
    started = [
        subprocess.Popen([sys.executable, "-c", code, experiment, key], cwd=Path(__file__).parents[2]) for key in "abc"
    ]
    assert [process.wait() for process in started] == [0, 0, 0]
    assert set(runs(Store.current().open(), experiment)) == {"a", "b", "c"}
