"""What a sweep costs: against Ray's documented recipe, with two groups against one, and per trial.

python benchmarks/sweeps.py [sweep_vs_stock] [two_groups_vs_one] [trial_overhead] [--trials N]
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from wdc.config import Config
from wdc.sweep import Progress, Sweep, SweepRecord, SweepTrial

USUAL = {"perturb.preset": "crop24", "train.epochs": 10, "train.threads": 1}
SHORT = USUAL | {"train.epochs": 2, "bounds.final": False}
TRIVIAL = SHORT | {"train.epochs": 1, "train.max_batches": 1, "model.width": 8}


class Stopwatch(Progress):
    """When each trial finished."""

    def __init__(self) -> None:
        self.finishes: list[float] = []

    def changed(self, sweep: SweepRecord, trial: SweepTrial) -> None:
        if trial.finished:
            self.finishes.append(time.perf_counter())


def sweep_vs_stock(trials: int = 24) -> dict[str, float]:
    """Wall time of short trials from a cold process, with MLflow, two at a time. The accuracies must agree."""
    ours, our_accuracies = _cold(_our_sweep, trials)
    stock, stock_accuracies = _cold(_stock_sweep, trials)
    if our_accuracies != stock_accuracies:
        raise AssertionError(f"The two sweeps differ: {our_accuracies} against {stock_accuracies}")
    return {"ratio": stock / ours, "stock_seconds": stock, "wdc_seconds": ours}


def two_groups_vs_one(trials: int = 14) -> dict[str, float]:
    """Trials per second once the groups are warm, with MLflow."""
    one, two = (_seconds_per_trial(USUAL, groups, trials) for groups in (1, 2))
    return {"ratio": one / two, "one_group_seconds_per_trial": one, "two_groups_seconds_per_trial": two}


def trial_overhead(trials: int = 60) -> dict[str, float]:
    """What a warm sweep adds to a trivial trial, against the bare loop in this process."""
    swept = _seconds_per_trial(TRIVIAL, 1, trials)
    with _scratch_home():
        _train(TRIVIAL)
        start = time.perf_counter()
        for seed in range(trials):
            _train(TRIVIAL | {"train.seed": seed})
        bare = (time.perf_counter() - start) / trials
    return {"overhead_seconds": swept - bare, "sweep_seconds_per_trial": swept, "bare_seconds_per_trial": bare}


def _seconds_per_trial(settings: dict[str, Any], groups: int, trials: int) -> float:
    watch = Stopwatch()
    with _scratch_home():
        Sweep("timed", settings=settings, trials=trials).run({"cluster.concurrency": groups}, progress=watch)
    warm = watch.finishes[groups - 1 :]
    return (warm[-1] - warm[0]) / (len(warm) - 1)


@contextmanager
def _scratch_home() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, WDC_HOME=folder):
        for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
            os.environ.pop(name, None)
        yield


def _cold(sweep: Callable[[int], list[float]], trials: int) -> tuple[float, list[float]]:
    from wdc.data import load_data

    with _scratch_home():
        load_data(Config().data)  # neither side pays for filling the cache
        start = time.perf_counter()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            accuracies = process.submit(sweep, trials).result()
        return time.perf_counter() - start, accuracies


def _our_sweep(trials: int) -> list[float]:
    record = Sweep("ours", settings=SHORT, trials=trials).run({"cluster.concurrency": 2})
    return [trial.final["test/accuracy"] for trial in record.trials]


def _train(settings: dict[str, Any]) -> None:
    from wdc.data import load_data
    from wdc.training import Trial

    config = Config.build(settings)
    trial = Trial(config, load_data(config.data))
    list(trial.epochs())
    trial.finish()


def _stock_sweep(trials: int) -> list[float]:
    """The recipe of Ray's user guide: a `TorchTrainer` inside each Tune trial. It saves no checkpoints or models."""
    from wdc.tracking.store import Store

    store = Store.current()
    store.open()  # also switches MLflow's telemetry off

    import ray.train
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.train.torch import TorchTrainer
    from ray.tune.integration.ray_train import TuneReportCallback

    from wdc.sweep.cluster.connection import connect

    folder = Path(os.environ["WDC_HOME"])
    os.chdir(folder)

    def train_loop(settings: dict[str, Any]) -> None:
        from wdc.data import load_data
        from wdc.training import Trial

        config = Config.build(settings)
        trial = Trial(config, load_data(config.data))
        for record in trial.epochs():
            ray.train.report(record.metrics)
        (folder / f"{config.train.seed}.json").write_text(json.dumps(trial.finish().metrics))

    def driver(choices: dict[str, Any]) -> None:
        run = ray.train.RunConfig(f"seed-{choices['seed']}", str(folder / "train"), callbacks=[TuneReportCallback()])
        settings = SHORT | {"train.seed": choices["seed"]}
        scaling = ray.train.ScalingConfig(num_workers=1)
        TorchTrainer(train_loop, train_loop_config=settings, scaling_config=scaling, run_config=run).fit()

    with connect():
        tune.Tuner(
            # The guide's driver holds a CPU, which on two cores would halve the concurrency.
            tune.with_resources(driver, tune.PlacementGroupFactory([{"CPU": 0, "memory": 1}])),
            param_space={"seed": tune.grid_search(list(range(trials)))},
            tune_config=tune.TuneConfig(max_concurrent_trials=2),
            run_config=tune.RunConfig(
                storage_path=str(folder / "tune"),
                callbacks=[MLflowLoggerCallback(store.uri, experiment_name="stock")],
                verbose=0,
            ),
        ).fit()
    return [json.loads((folder / f"{seed}.json").read_text())["test/accuracy"] for seed in range(trials)]


if __name__ == "__main__":
    benchmarks = {function.__name__: function for function in (sweep_vs_stock, two_groups_vs_one, trial_overhead)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", nargs="*", metavar="KEY", help=", ".join(benchmarks))
    parser.add_argument("--trials", type=int)
    arguments = parser.parse_args()
    sizes = [arguments.trials] if arguments.trials else []
    print(json.dumps({key: benchmarks[key](*sizes) for key in arguments.keys or benchmarks}, indent=2))
