"""Two long checks of a sweep. Each prints its figures as JSON, and exits non-zero if it fails.

python benchmarks/soak.py kills [--kills 20]     SIGKILLs at random moments lose and double nothing
python benchmarks/soak.py scale [--trials 2000]  late trials are as quick as early ones, and memory stays flat
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import psutil

from wdc.config import Config
from wdc.sweep import PERTURBATION_GRID, Progress, SweepRecord, SweepTrial, read_file
from wdc.sweep.record.ledger import find_sweep, read_sweep

TRIVIAL = {"train.epochs": 1, "train.max_batches": 1, "bounds.final": False, "model.width": 8, "test.suite": "none"}
RUN_STATUS = {"complete": "FINISHED", "pruned": "KILLED", "failed": "FAILED", "interrupted": "KILLED"}


def audit(sweep: SweepRecord) -> None:
    """Assert that MLflow has one parent run, and for each trial one run with its true state and each epoch once."""
    from wdc.tracking.store import Store

    client = Store.current().open()
    runs = client.search_runs([client.get_experiment_by_name(sweep.name).experiment_id], max_results=50_000)
    children = {run.data.tags["wdc.trial"]: run for run in runs if "wdc.trial" in run.data.tags}
    assert len(runs) == len(sweep.trials) + 1, f"{len(runs)} runs for {len(sweep.trials)} trials and a parent"
    (parent,) = (run for run in runs if "wdc.trial" not in run.data.tags)
    assert parent.info.status == RUN_STATUS[sweep.state], f"the parent is {parent.info.status}"
    for trial in sweep.trials:
        run = children[trial.key]
        assert (run.data.tags["wdc.state"], run.info.status) == (trial.state, RUN_STATUS[trial.state]), trial.number
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        steps = sorted(point.step for point in client.get_metric_history(run.info.run_id, "val/accuracy"))
        assert steps == [record.epoch for record in trial.epochs] == list(range(len(steps))), (trial.number, steps)
        if trial.state == "failed":
            assert run.data.tags["wdc.error"]
        elif trial.finished:
            stored = {file.path for file in client.list_artifacts(run.info.run_id, "model")}
            assert any(path.endswith("MLmodel") or path.endswith(".safetensors") for path in stored), trial.number


def assert_weights_are_those_of_an_unbroken_run(sweep: SweepRecord, trial: SweepTrial) -> None:
    from wdc.data import load_data
    from wdc.training import Trial

    config = Config.build(trial.settings, {"perturb.function": None})
    replay = Trial(config, load_data(config.data))
    for record in replay.epochs():
        if record.epoch == trial.epochs[-1].epoch:
            break
    name = "model/model.safetensors"
    assert replay.finish(evaluate=False).files[name] == read_file(sweep, trial, name), f"trial {trial.number} differs"


def assert_gone(processes: Iterable[psutil.Process], timeout: float = 90) -> None:
    def lives(process: psutil.Process) -> bool:
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline, left = time.monotonic() + timeout, list(processes)
    while left := [process for process in left if lives(process)]:
        assert time.monotonic() < deadline, f"left behind: {left}"
        time.sleep(0.2)


def without_agents(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    """Ray's two agents outlive a killed driver by a minute, in which they only try to report the death."""
    others = []
    for process in processes:
        with suppress(psutil.Error):
            others += [] if "agent" in " ".join(process.cmdline()[:3]).lower() else [process]
    return others


def kills(count: int, seed: int) -> dict[str, Any]:
    """Kill the driver at random: mostly among the trials, and one time in four while it starts."""
    rng, name = random.Random(seed), "kills"
    settings = TRIVIAL | {"train.epochs": 8, "train.max_batches": 8, "perturb.preset": "crop24"}
    command = [sys.executable, "-m", "wdc", "sweep", "--name", name, *(f"{k}={v}" for k, v in settings.items())]
    finished: dict[str, SweepTrial] = {}
    cut_short, everyone = set(), []

    def progress() -> tuple[int, int]:
        trials = sweep.trials if (sweep := find_sweep(name)) else []
        return len(trials), sum(len(trial.epochs) for trial in trials)

    for _ in range(count):
        before = progress()[1]
        driver = psutil.Popen([*command, "--trials", "10000"], stdout=subprocess.DEVNULL)
        early = rng.random() < 0.25
        while not early and progress()[1] == before and driver.poll() is None:
            time.sleep(0.2)
        time.sleep(rng.uniform(0, 20 if early else 6))
        assert driver.poll() is None, f"the driver ended by itself, with {driver.returncode}"
        family = driver.children(recursive=True)
        driver.kill()
        driver.wait()
        assert_gone(without_agents(family))
        everyone += family
        trials = {trial.key: trial for trial in sweep.trials} if (sweep := find_sweep(name)) else {}
        assert all(trials[key] == trial for key, trial in finished.items()), "a finished trial has changed"
        finished = {key: trial for key, trial in trials.items() if trial.finished}
        cut_short |= trials.keys() - finished.keys()

    per_cell = progress()[0] // 2 + 2
    subprocess.run([*command, "--trials", str(per_cell)], check=True, stdout=subprocess.DEVNULL)
    sweep = read_sweep(name)
    assert [len(trials) for trials in sweep.by_cell().values()] == [per_cell, per_cell]
    assert set(sweep.counts()) <= {"complete", "pruned"}, sweep.counts()
    assert all(trial == finished.get(trial.key, trial) for trial in sweep.trials), "a finished trial has changed"
    audit(sweep)
    assert_gone(everyone)
    for trial in sweep.trials:
        if trial.key in cut_short:
            assert_weights_are_those_of_an_unbroken_run(sweep, trial)
    return {"kills": count, "trials": len(sweep.trials), "resumed_with_equal_weights": len(cut_short), "passed": True}


class Meter(Progress):
    """When each trial finished, and now and then the memory of the driver and all its processes."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.finishes: list[float] = []
        self.megabytes: list[float] = []

    def changed(self, sweep: SweepRecord, trial: SweepTrial) -> None:
        if trial.finished:
            self.finishes.append(time.perf_counter())
            if len(self.finishes) % self.window == 0:
                total = 0
                for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
                    with suppress(psutil.Error):
                        total += process.memory_info().rss
                self.megabytes.append(round(total / 2**20))


def scale(trials: int) -> dict[str, Any]:
    """All trials in one cell, which is the hardest case for the sampler. Start-up is not counted."""
    window = min(100, trials // 3)
    meter = Meter(window)
    pins = {"perturb.preset": "crop24", "perturb.severity": 1}
    sweep = PERTURBATION_GRID.run(TRIVIAL | pins, name="scale", trials=trials, progress=meter)
    audit(sweep)
    first, last = meter.finishes[window] - meter.finishes[0], meter.finishes[-1] - meter.finishes[-1 - window]
    growth = max(meter.megabytes) / meter.megabytes[0]
    return {
        "trials": len(sweep.trials),
        "window": window,
        "first_seconds": first,
        "last_seconds": last,
        "ratio": last / first,
        "megabytes": meter.megabytes,
        "passed": len(sweep.trials) == trials and last / first <= 1.5 and growth <= 1.1,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=["kills", "scale"])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="of the moments of the kills")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(WDC_HOME=folder, RAY_worker_niceness="0")  # or other work on the machine starves the workers
        for variable in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
            os.environ.pop(variable, None)
        result = kills(arguments.kills, arguments.seed) if arguments.check == "kills" else scale(arguments.trials)
    print(json.dumps(result))
    sys.exit(not result["passed"])
