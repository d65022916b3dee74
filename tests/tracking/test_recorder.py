import json
import math
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.figures.examples import AWKWARD, START, details, epochs, trial
from tests.tracking.checks import FILES, artifacts, assert_mirrors, history, runs
from wdc.errors import UserError
from wdc.records import Standing
from wdc.sweep.record.ledger import read_files, read_sweep
from wdc.sweep.record.results import standings
from wdc.tracking import Recorder, fetch_model, fetch_record, fetch_settings, redact
from wdc.tracking.content import legal_name, readable_names
from wdc.tracking.store import Store

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


def record(experiment, *trials, files=lambda: FILES, parent=None):
    with Recorder(experiment, parent) as recorder:
        for one in trials:
            recorder.sync(one, files)
    assert recorder.delivered
    return recorder.run_id(trials[-1].key)


def test_making_a_recorder_imports_nothing_heavy():
    code = "import sys, wdc.tracking; wdc.tracking.Recorder('a'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"mlflow", "matplotlib", "torch", "sqlalchemy"} & set(modules)


def test_a_run_mirrors_its_trial(client, experiment, shared_home, tmp_path):
    done = trial(settings={"perturb.preset": "crop24", "perturb.views": 4}, cell=AWKWARD, data_fingerprint="abc")
    run_id = record(experiment, done, files=lambda: FILES | {"details.json": details().model_dump_json().encode()})
    run = client.get_run(run_id)
    assert_mirrors(client, run, done)
    assert run.info.run_name == "crop24 ×1 4 views deepwdc gated"
    assert run.data.params["critic.weight"] == "0.1" and "model.width" not in run.data.params
    assert (run.data.tags["wdc.cell"], run.data.tags["wdc.data_fingerprint"]) == (AWKWARD, "abc")
    assert run.data.tags["wdc.code"] and run.data.tags["version.torch"]
    assert artifacts(client, run) == {"model", "settings.json", "details.json", "confusion.svg", "bounds.svg"}
    assert (shared_home / "artifacts" / run_id / "artifacts" / "model" / "model.json").exists()
    (data,) = (each.dataset for each in run.inputs.dataset_inputs)
    assert (data.name, data.digest) == ("digits", "abc")
    assert fetch_settings(run_id) == done.settings
    assert (fetch_model(run_id, tmp_path / "new") / "model.safetensors").read_bytes() == b"weights"


def test_every_state_has_its_true_status(client, experiment):
    statuses = {"running": "RUNNING", "pruned": "KILLED", "failed": "FAILED", "interrupted": "KILLED"}
    record(experiment, *(trial(state, state) for state in statuses))
    found = runs(client, experiment)
    assert {run.data.tags["wdc.state"]: run.info.status for run in found.values()} == statuses
    assert {state for state, run in found.items() if "model" in artifacts(client, run)} == {"pruned", "failed"}


def test_a_failed_trial_can_be_replayed_and_resumed_in_its_run(client, experiment, tmp_path):
    key = 'it\'s "100%"'
    failed = trial(key, "failed", epochs=epochs(5)[:4], error='Traceback:\n  File "a.py"\n    f()\nOSError: full')
    run_id = record(experiment, failed, files=dict)
    assert client.get_run(run_id).data.tags["wdc.error"] == "OSError: full"
    assert fetch_settings(run_id) == failed.settings
    with pytest.raises(UserError, match="has no model; its state is failed"):
        fetch_model(run_id, tmp_path)

    assert record(experiment, trial(key, "running", epochs=epochs(5, accuracy=0.1)[:3])) == run_id
    assert client.get_run(run_id).info.status == "RUNNING"
    done = trial(key, count=5, settings={"train.threads": 2, "critic.width": 3})
    assert record(experiment, done) == run_id
    assert_mirrors(client, runs(client, experiment)[key], done)
    assert "wdc.error" not in client.get_run(run_id).data.tags


def test_a_winner_is_tagged_until_it_is_beaten_and_a_run_says_how_to_repeat_it(client, experiment):
    with Recorder(experiment) as recorder:
        recorder.sync(trial(), standing=Standing(True, (3, 5)))
        assert recorder.flush(120)
        run_id = recorder.run_id("trial")
        tags = client.get_run(run_id).data.tags
        assert (tags["wdc.best"], tags["wdc.tied_with"]) == ("true", "#3, #5")
        for part in ("80.0% test", "tied with #3, #5", f"wdc train --from-run {run_id}", f"wdc predict {run_id}"):
            assert part in tags["mlflow.note.content"]
        client.set_tag(run_id, "mlflow.note.content", "my own words")
        recorder.sync(trial())
    tags = client.get_run(run_id).data.tags
    assert not {"wdc.best", "wdc.tied_with"} & {*tags} and tags["mlflow.note.content"] == "my own words"


def test_a_run_has_the_times_at_which_its_trial_ran(client, experiment):
    with Recorder(experiment) as recorder:
        recorder.sync(trial(state="running", epochs=[]))
        assert recorder.flush(120) and not runs(client, experiment)
        recorder.sync(trial(state="interrupted", count=1))
        assert recorder.flush(120)
        recorder.sync(trial(state="pruned", ended=START + 200, pruned_because="it was slow"))
    run = runs(client, experiment)["trial"]
    assert (run.info.start_time, run.info.end_time) == (1000 * START, 1000 * (START + 200))
    times = sorted(point.timestamp / 1000 - START for point in client.get_metric_history(run.info.run_id, "val/w2"))
    assert times == [0, 60, 120, 180]
    assert run.info.run_name.startswith("(pruned) ")
    assert "pruned after epoch 3 of 20, because it was slow" in run.data.tags["mlflow.note.content"]


def test_params_are_the_settings_that_applied_and_the_record_comes_back_whole(client, experiment):
    done = trial(settings={"model.kind": "softmax", "train.seconds": 5, "critic.width": 7})
    run_id = record(experiment, done, files=None, parent="parent")
    params = client.get_run(run_id).data.params
    assert {"model.pooling", "train.seconds"} <= {*params}
    assert not {"tracking.experiment", "critic.width", "target.scale", "train.epochs"} & {*params}
    assert fetch_record(run_id).params == done.params


def test_cells_keep_readable_and_distinct_names():
    cells = ["crop24 ×0.5", "fog+snow", "a=1, b=2", "a 1 b 2", "../..", "?", "a=1, b=2"]
    expected = ["crop24 x0.5", "fog and snow", "a 1 b 2", "a 1 b 2 no. 2", "cell", "cell no. 2"]
    assert list(readable_names(cells).values()) == expected == list(map(legal_name, expected))


def test_the_releases_runs_are_brought_up_to_date_and_not_doubled(released_home):
    def contents():
        return {
            key: (run.info.run_id, run.info.start_time, run.info.end_time, history(client, run, "val/accuracy"))
            for key, run in runs(client, "old").items()
        }

    client, sweep = Store.current().open(), read_sweep("old")
    before, places = contents(), standings(sweep)
    with Recorder("old", sweep.key) as recorder:
        for one in sweep.trials:
            if one.finished:
                recorder.sync(one, partial(read_files, sweep, one), places.get(one.key, Standing()))
    assert contents() == before
    winner = runs(client, "old")[next(iter(places))]
    assert winner.data.tags["wdc.best"] == "true" and "wdc predict" in winner.data.tags["mlflow.note.content"]
    assert (fetch_model(winner.info.run_id, released_home / "fetched") / "model.json").exists()


def test_sync_takes_a_snapshot(client, experiment):
    live = trial(state="running")
    with Recorder(experiment) as recorder:
        recorder.sync(live)
        live.epochs.clear()
    assert len(history(client, runs(client, experiment)["trial"], "val/w2")) == 4


def test_files_are_read_once_and_may_come_later(client, experiment):
    reads = []
    record(experiment, trial(), files=None)
    for _ in range(2):
        with Recorder(experiment) as recorder:
            recorder.sync(trial(), lambda: reads.append(1) or FILES)
            recorder.sync(trial())
    assert len(reads) == 1
    assert_mirrors(client, runs(client, experiment)["trial"], trial())


def test_awkward_metrics_are_all_kept(client, experiment):
    final = {"a=b": 1, "a+b": 2, "../c//": 3, "d" * 300: 4, "nan": math.nan, "val/w2": 7}
    run = client.get_run(record(experiment, trial(count=200, final=final)))
    assert {1, 2, 3, 4} <= set(run.data.metrics.values()) and math.isnan(run.data.metrics["nan"])
    assert [step for step, _ in history(client, run, "val/w2")] == list(range(202))
    assert run.data.metrics["val/w2"] == 7


def test_a_bad_record_blocks_no_other(client, experiment, capsys):
    with Recorder(experiment, patience=0) as recorder:
        recorder.sync(trial("bad"), lambda: {"model": Path("no such file").read_bytes()})
        recorder.sync(trial("good"), lambda: FILES)
    assert not recorder.delivered and "1 run(s) are not up to date" in capsys.readouterr().err
    found = runs(client, experiment)
    assert_mirrors(client, found["good"], trial())
    assert found["bad"].info.status == "FINISHED"
    assert_mirrors(client, client.get_run(record(experiment, trial("bad"))), trial())


def test_the_parent_holds_the_summary_and_the_figures(client, experiment, tmp_path):
    trials = [trial("a", cell=AWKWARD, number=7), trial("b", "failed")]
    for _ in range(2):
        with Recorder(experiment, "parent", {"trials": 2}) as recorder:
            for one in trials:
                recorder.sync(one)
            recorder.sync_parent("complete", trials, {AWKWARD: trials[0]}, {"a": Standing(True, (9,))})
    found = runs(client, experiment)
    parent = found.pop("parent")
    assert {run.data.tags["mlflow.parentRunId"] for run in found.values()} == {recorder.run_id("parent")}
    assert found["a"].info.run_name.startswith("#7 ")
    assert (parent.info.status, parent.data.params) == ("FINISHED", {"sweep.trials": "2"})
    assert (parent.info.start_time, parent.info.end_time) == (1000 * START, 1000 * (START + 180))
    assert history(client, parent, "trials/failed") == [(0, 1)]
    assert parent.data.metrics["best/test/accuracy/x b _ 猫"] == 0.8
    assert "| #7, tied with #9 | 90.0% | 80.0% |" in parent.data.tags["mlflow.note.content"]
    assert artifacts(client, parent) == {"summary.json", "best_by_cell.svg", "learning_curves.svg"}
    for fetch in (fetch_settings, lambda run_id: fetch_model(run_id, tmp_path)):
        with pytest.raises(UserError, match="parent run"):
            fetch(parent.info.run_id)
        with pytest.raises(UserError, match="There is no run"):
            fetch("0" * 32)


def test_fetching_creates_no_store(wdc_home):
    with pytest.raises(UserError, match="There is no run"):
        fetch_settings("0" * 32)
    assert not wdc_home.exists()


def test_a_deleted_experiment_or_run_is_made_anew(client, experiment):
    record(experiment, trial("old"))
    with Recorder(experiment, "parent") as recorder:
        recorder.sync(trial("a", "running"))
        assert recorder.flush(120)
        client.delete_experiment(client.get_experiment_by_name(experiment).experiment_id)
        recorder.sync(trial("a", "interrupted"))
        assert recorder.flush(120)
        client.delete_run(recorder.run_id("a"))
        recorder.sync(trial("a"), lambda: FILES)
    found = runs(client, experiment)
    assert set(found) == {"parent", "a"}
    assert_mirrors(client, found["a"], trial())


def test_credentials_are_stored_nowhere(client, experiment, shared_home, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2-from-the-environment")
    uri = "s3://key:hunter2/a@b@bucket/data?secret_key=hunter2&region=eu"
    failed = trial(
        state="failed", settings={"data.source": uri}, error=f"{uri}: hunter2-from-the-environment", cell=uri
    )
    with Recorder(experiment, "parent", {"cluster.storage": uri}) as recorder:
        recorder.sync(failed, lambda: {"model/model.json": json.dumps({"source": uri}).encode()})
        recorder.sync_parent("running", [failed], {uri: failed})
    assert fetch_settings(recorder.run_id("trial"))["data.source"] == "s3://***@bucket/data?secret_key=***&region=eu"
    assert not [path for path in shared_home.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


@pytest.mark.parametrize("text", ["http://127.0.0.1:5000/a?b=c", "/data/me@work/x", "file:///data/me@work"])
def test_text_without_credentials_is_left_alone(text):
    assert redact(text) == text
