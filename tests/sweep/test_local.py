"""Whole sweeps on a private Ray, with real faults. Ray is slow to start, so each test makes several checks."""

import ipaddress
import os
import re
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from benchmarks.soak import assert_gone, assert_weights_are_those_of_an_unbroken_run, audit, without_agents
from tests.sweep.processes import CHEAP, FAULTS, ROOT, fault, paused_workers, write_script
from wdc.config import DataConfig
from wdc.data import load_data
from wdc.metrics import uses_test_data
from wdc.records import MODEL_FILES
from wdc.sweep import read_sweep
from wdc.sweep.record.ledger import find_sweep, read_files, sweep_folder
from wdc.tracking.store import Store

GRID = ROOT / "sweeps" / "perturbation_grid.py"
RAYS_FIXED_PORT = 52365
ARGUMENTS = [f"{name}={value}" for name, value in CHEAP.items()]


def states(name="faults"):
    return {trial.cell: trial.state for trial in sweep.trials} if (sweep := find_sweep(name)) else {}


def name_of(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def peers(processes):
    found = set()
    for process in processes:
        with suppress(psutil.Error):
            found |= {ipaddress.ip_address(link.raddr.ip) for link in process.net_connections() if link.raddr}
    return {getattr(address, "ipv4_mapped", None) or address for address in found}


def listening(processes):
    found = set()
    for process in processes:
        with suppress(psutil.Error):
            found |= {link.laddr for link in process.net_connections() if link.status == psutil.CONN_LISTEN}
    return found


def assert_pruned_trials_keep_a_model_and_see_no_test_data(sweep):
    assert set(sweep.counts()) == {"complete", "pruned"}
    for trial in sweep.trials:
        files = read_files(sweep, trial)
        tested = any(map(uses_test_data, trial.metrics)), "predictions.parquet" in files
        assert {*tested, trial.epochs[-1].epoch == 4} == {trial.state == "complete"}
        assert set(MODEL_FILES) <= set(files)


def test_failing_trials_and_a_killed_driver_lose_and_double_nothing(start, command, tmp_path, wdc_home):
    cells = {
        "held": fault("pauses"),
        "raises": fault("raises"),
        "nan": {"train.lr": 1e30},
        "memory": fault("hoards"),
        "sound": {},
    }
    script = write_script(tmp_path, cells)
    (wdc_home / "hold").touch()
    (long_temp := tmp_path / ("long" * 30)).mkdir()
    driver = start(sys.executable, script, "cluster.concurrency=2", env=os.environ | {"TMPDIR": str(long_temp)})
    paused_workers(driver)
    driver.until(lambda: states().get("sound") == "complete")

    assert load_data(DataConfig()).summary in driver.output
    assert "Another process" in command("sweep", script, status=2)
    assert command("status", "faults", "--json")["running"] == 1
    assert {address.is_loopback for address in peers([driver.popen, *driver.family])} == {True}
    assert RAYS_FIXED_PORT not in {address.port for address in listening(driver.popen.children(recursive=True))}
    names = [name_of(process) for process in driver.popen.children(recursive=True)]
    assert not any("dashboard.py" in name or "monitor.py" in name for name in names)
    assert sum(name.startswith("ray::") and "Agent" not in name for name in names) <= 2

    driver.popen.kill()
    assert_gone(without_agents(driver.family))
    before = read_sweep("faults")
    assert before.counts() == {"interrupted": 1, "failed": 3, "complete": 1}
    assert [record.epoch for record in before.trials[0].epochs] == [0, 1, 2]

    (wdc_home / "hold").unlink()
    rerun = start(sys.executable, "-m", "wdc", "sweep", script)
    assert rerun.wait() == 0, rerun.output
    assert_gone(rerun.family, timeout=10)
    sweep = read_sweep("faults")
    assert sweep.trials[1:] == before.trials[1:]
    assert sweep.trials[0].state == "complete" and sweep.trials[0].epochs[:3] == before.trials[0].epochs
    for cause in ("ValueError: a [bold]bad[/bold] input", "DivergedError", "MemoryError", "wdc ui"):
        assert cause in rerun.output
    assert not (sweep_folder("faults") / "checkpoints").exists()
    audit(sweep)
    assert_weights_are_those_of_an_unbroken_run(sweep, sweep.trials[0])

    status = command("status", "faults", "--json")
    failed, client = status["trials"][1], Store.current().open()
    assert client.get_run(failed["run_id"]).data.tags["wdc.trial"] == failed["key"]
    assert failed["replay"] == f"wdc train --from-run {failed['run_id']} perturb.function={FAULTS}:raises"
    assert failed["replay"] in rerun.output
    assert client.get_run(status["best"]["sound"]["run_id"]).data.tags["wdc.best"] == "true"
    assert_gone(driver.family)


def test_the_grid_script_prunes_with_two_workers_a_trial(start):
    pins = ["perturb.preset=crop24", "train.workers=2", "tracking.enabled=false", *ARGUMENTS, "train.max_batches=10"]
    driver = start(
        sys.executable, GRID, *pins, "--trials", 6, env=os.environ | {"TTY_COMPATIBLE": "1", "TERM": "xterm"}
    )
    driver.until(lambda: states("perturbation_grid") and any(t.epochs for t in read_sweep("perturbation_grid").trials))
    workers = [process for process in driver.popen.children(recursive=True) if "RayTrainWorker" in name_of(process)]
    assert len(workers) == 2 and not {address.ip for address in listening(workers)} & {"::", "0.0.0.0"}
    driver.until(lambda: len(read_sweep("perturbation_grid").trials) > 6)
    assert all(worker.is_running() for worker in workers), "the group did not stay up between trials"
    assert driver.wait() == 0, driver.output
    assert re.search(r"#\d+ epoch \d", driver.output), "the live table showed no running trial"
    sweep = read_sweep("perturbation_grid")
    assert len(sweep.trials) == 12
    assert_pruned_trials_keep_a_model_and_see_no_test_data(sweep)
    assert not (sweep_folder(sweep.name).parents[1] / "mlflow.db").exists()


@pytest.mark.slow
def test_killed_workers_ctrl_c_a_full_disk_and_a_damaged_checkpoint(start, tmp_path, wdc_home):
    script = write_script(tmp_path, {"held": fault("pauses"), "dies": fault("dies")})
    command = sys.executable, script, "cluster.retries=1", "cluster.concurrency=1"
    (wdc_home / "hold").touch()
    driver = start(*command)
    (worker,) = paused_workers(driver)
    worker.kill()
    assert_gone([worker])
    paused_workers(driver)
    assert "lost its workers" in driver.output

    os.killpg(driver.popen.pid, signal.SIGINT)
    assert driver.wait() == 130 and "Traceback" not in driver.output, driver.output
    assert_gone(driver.family, timeout=10)
    assert states() == {"held": "interrupted"}
    audit(read_sweep("faults"))

    (wdc_home / "hold").rename(wdc_home / "full")
    driver = start(*command)
    assert driver.wait() == 1 and "Cannot write to the checkpoint storage" in driver.output, driver.output
    assert states() == {"held": "interrupted"}
    audit(read_sweep("faults"))

    (wdc_home / "full").unlink()
    (checkpoint,) = (sweep_folder("faults") / "checkpoints").glob("*.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    driver = start(*command)
    assert driver.wait() == 0 and "damaged checkpoint" in driver.output, driver.output
    sweep = read_sweep("faults")
    assert states() == {"held": "complete", "dies": "failed"}
    assert "died 2 time(s) in a row" in sweep.trials[1].error
    audit(sweep)
    assert_weights_are_those_of_an_unbroken_run(sweep, sweep.trials[0])


@pytest.mark.slow
def test_a_sweep_that_cannot_fit_or_only_fails_exits_non_zero(start):
    driver = start(sys.executable, GRID, "train.threads=1000")
    assert driver.wait() == 2 and "do not fit" in driver.output and "Traceback" not in driver.output, driver.output
    assert not find_sweep("perturbation_grid")

    driver = start(sys.executable, GRID, *ARGUMENTS, "train.lr=1e30", "cluster.concurrency=1")
    assert driver.wait() == 1 and "DivergedError" in driver.output, driver.output
    sweep = read_sweep("perturbation_grid")
    assert (sweep.state, sweep.counts()) == ("failed", {"failed": len(sweep.cells)})
    audit(sweep)


@pytest.mark.slow
@pytest.mark.parametrize("threads", [[1], [1, 2]])
def test_short_trials_start_no_process_of_their_own(start, wdc_home, threads):
    driver = start(sys.executable, "-m", "tests.sweep.late_starts", *threads, cwd=ROOT)
    assert driver.wait() == 0, driver.output
    sweep = read_sweep("late")
    assert sweep.counts() == {"complete": 20 * len(threads)}
    assert len(list(wdc_home.glob("process-*"))) <= 2 * len(threads)
    assert {trial.cell for trial in sweep.trials[:2]} == set(sweep.cells)


@pytest.mark.slow
def test_sweeps_share_a_machine_and_cells_with_different_needs_run_side_by_side(start, tmp_path, wdc_home):
    """While the first sweep is held, a second one prunes, and Ray kills the workers of a third for lack of memory."""
    cells = {f"{threads} threads": fault("pauses") | {"train.threads": threads} for threads in (1, 2)}
    held = write_script(tmp_path / "held", cells, **{"tracking.enabled": False})
    (hold := wdc_home / "hold").touch()
    first = start(sys.executable, held, "--name", "held", env=os.environ | {"RAY_OVERRIDE_RESOURCES": '{"CPU": 3}'})
    paused_workers(first, count=2)

    pins = "perturb.preset=crop24", "perturb.severity=1", "cluster.concurrency=1", "train.max_batches=10"
    second = start(sys.executable, GRID, *ARGUMENTS, *pins, "--trials", 8)
    assert second.wait() == 0, second.output
    sweep = read_sweep("perturbation_grid")
    assert_pruned_trials_keep_a_model_and_see_no_test_data(sweep)
    assert_weights_are_those_of_an_unbroken_run(sweep, next(t for t in sweep.trials if t.state == "pruned"))
    audit(sweep)

    script = write_script(tmp_path, {"one": {}}, **{"tracking.enabled": False, "cluster.retries": 0})
    starved = start(sys.executable, script, env=os.environ | {"RAY_memory_usage_threshold": "0.0001"})
    assert starved.wait() == 1 and "memory" in starved.output and "Caught unexpected" not in starved.output
    hold.unlink()
    assert first.wait() == 0 and "lost its workers" not in first.output, first.output


@pytest.mark.slow
def test_a_broken_card_is_held_and_named_while_its_trials_run_on_the_other(start, wdc_home):
    driver = start(sys.executable, "-m", "tests.sweep.broken_card", cwd=ROOT)
    assert driver.wait() == 0, driver.output
    assert read_sweep("cards").counts() == {"complete": 24}
    assert re.search(r"No more trials go to GPU 0 of the node .* uncorrectable", driver.output), driver.output


@pytest.mark.slow
def test_groups_and_single_workers_take_turns_on_the_same_cpus(start):
    pins = "perturb.preset=crop24", "perturb.severity=1", "train.workers=2,1", "tracking.enabled=false"
    environment = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"CPU": 2}'}
    driver = start(sys.executable, GRID, *ARGUMENTS, *pins, "--trials", 2, env=environment)
    assert driver.wait() == 0 and "lost its workers" not in driver.output, driver.output
    assert sorted(trial.params["train.workers"] for trial in read_sweep("perturbation_grid").trials) == [1, 1, 2, 2]


@pytest.mark.slow
def test_the_driver_survives_garbage_that_is_collected_while_ray_shuts_down(start):
    driver = start(sys.executable, "-m", "tests.sweep.late_garbage", cwd=ROOT)
    assert driver.wait() == 0, driver.output
