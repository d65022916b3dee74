"""What a sweep costs: against plain Ray Tune, against bare processes, two trials at a time against one, and per trial.

python benchmarks/sweeps.py [KEY ...] [--trials N]
"""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from wdc.config import Config
from wdc.sweep import Progress, Sweep, SweepRecord, SweepTrial

USUAL = {"perturb.preset": "crop24", "train.epochs": 10, "train.threads": 1}
SHORT = USUAL | {"train.epochs": 2, "bounds.final": False}
TRIVIAL = SHORT | {"train.epochs": 1, "train.max_batches": 1, "model.width": 8}
_FRESH = multiprocessing.get_context("spawn")


class Stopwatch(Progress):
    """When each trial finished."""

    def __init__(self) -> None:
        self.ends: list[float] = []

    def changed(self, sweep: SweepRecord, trial: SweepTrial) -> None:
        if trial.finished:
            self.ends.append(time.time())


def sweep_vs_tune(trials: int = 24) -> dict[str, float]:
    """Wall time of short trials from a cold process, with MLflow, two at a time. The accuracies must agree."""
    ours, our_accuracies = from_cold(_our_sweep, trials)
    plain, plain_accuracies = from_cold(_plain_tune, trials)
    if our_accuracies != plain_accuracies:
        raise AssertionError(f"The two sweeps differ: {our_accuracies} against {plain_accuracies}")
    return {"ratio": plain / ours, "tune_seconds": plain, "wdc_seconds": ours}


def bare_from_cold(trials: int = 24) -> dict[str, float]:
    """Wall time of those short trials in two processes that store nothing. No sweep can be quicker."""
    return {"bare_seconds": from_cold(partial(_bare_ends, SHORT, 2), trials)[0]}


def sweep_of_bare(trials: int = 10) -> dict[str, float]:
    """A warm sweep's trials per second, with MLflow, as a share of two processes' that store nothing."""
    swept, bare = _swept(USUAL, 2, trials), _bare(USUAL, 2, trials)
    return {"ratio": bare / swept, "sweep_seconds_per_trial": swept, "bare_seconds_per_trial": bare}


def two_groups_vs_one(trials: int = 10) -> dict[str, float]:
    """A warm sweep's trials per second, with MLflow, two at a time against one."""
    one, two = _swept(USUAL, 1, trials // 2), _swept(USUAL, 2, trials)
    return {"ratio": one / two, "one_group_seconds_per_trial": one, "two_groups_seconds_per_trial": two}


def two_bare_vs_one(trials: int = 10) -> dict[str, float]:
    """The same for bare processes, which shows what the machine's second core is worth."""
    return {"ratio": _bare(USUAL, 1, trials // 2) / _bare(USUAL, 2, trials)}


def trial_overhead(trials: int = 60) -> dict[str, float]:
    """What a warm sweep adds to a trivial trial."""
    swept, bare = _swept(TRIVIAL, 1, trials), _bare(TRIVIAL, 1, trials)
    return {"overhead_seconds": swept - bare, "sweep_seconds_per_trial": swept, "bare_seconds_per_trial": bare}


def _swept(settings: dict[str, Any], at_once: int, trials: int) -> float:
    watch = Stopwatch()
    with _scratch_home():
        Sweep("timed", settings=settings, trials=trials).run({"cluster.concurrency": at_once}, progress=watch)
    return _seconds_per_trial(watch.ends, at_once)


def _bare(settings: dict[str, Any], at_once: int, trials: int) -> float:
    with _scratch_home():
        return _seconds_per_trial(_bare_ends(settings, at_once, trials), at_once)


def _bare_ends(settings: dict[str, Any], at_once: int, trials: int) -> list[float]:
    with ProcessPoolExecutor(at_once, _FRESH) as processes:
        return sorted(processes.map(_train, [settings | {"train.seed": seed} for seed in range(trials)]))


def _seconds_per_trial(ends: list[float], at_once: int) -> float:
    """From one trial's end to the next in its process, so all that lies between trials counts.

    Each process's first two trials are its warm-up.
    """
    warm = ends[at_once:]
    return statistics.fmean(later - end for end, later in zip(warm, warm[at_once:], strict=False)) / at_once


@contextmanager
def _scratch_home() -> Iterator[None]:
    from wdc.data import load_data

    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, WDC_HOME=folder):
        for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
            os.environ.pop(name, None)
        load_data(Config().data)  # nobody pays for filling the cache
        yield


def from_cold(sweep: Callable[[Any], list[Any]], trials: Any) -> tuple[float, list[Any]]:
    with _scratch_home():
        start = time.perf_counter()
        with ProcessPoolExecutor(1, _FRESH) as process:
            accuracies = process.submit(sweep, trials).result()
        return time.perf_counter() - start, accuracies


def _our_sweep(trials: int) -> list[float]:
    record = Sweep("ours", settings=SHORT, trials=trials).run({"cluster.concurrency": 2})
    return [trial.final["test/accuracy"] for trial in record.trials]


@cache
def _digits() -> Any:
    from wdc.data import load_data

    return load_data(Config().data)


def _train(settings: dict[str, Any]) -> float:
    """Returns when it ended."""
    from wdc.training import Trial

    trial = Trial(Config.build(settings), _digits())
    list(trial.epochs())
    trial.finish()
    return time.time()


def _plain_tune(trials: int) -> list[float]:
    def train(seed: int, report: Callable[[dict[str, float]], None]) -> None:
        from wdc.data import load_data
        from wdc.training import Trial

        config = Config.build(SHORT, {"train.seed": seed})
        trial = Trial(config, load_data(config.data))
        for record in trial.epochs():
            report(record.metrics)
        report(trial.finish().metrics)

    return under_plain_tune(train, range(trials))


def under_plain_tune(train: Callable[..., None], trials: Sequence[Any]) -> list[float]:
    """A Tune function that holds its CPU, with reused actors and Tune's MLflow callback. It stores no model.

    Ray is started as leanly as for wdc's sweep, and Tune's own log files and table are off.
    """
    from wdc.tracking.store import QUIET

    folder = Path(os.environ["WDC_HOME"])
    os.environ.update(QUIET, TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1")
    os.chdir(folder)

    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback

    from wdc.sweep.cluster.connection import connect

    callback = MLflowLoggerCallback(f"sqlite:///{folder}/mlflow.db", experiment_name="plain")
    with connect():
        results = tune.Tuner(
            tune.with_resources(lambda choice: train(trials[choice["trial"]], tune.report), {"cpu": 1}),
            param_space={"trial": tune.grid_search(list(range(len(trials))))},
            tune_config=tune.TuneConfig(max_concurrent_trials=2, reuse_actors=True),
            run_config=tune.RunConfig(storage_path=str(folder / "tune"), callbacks=[callback], verbose=0),
        ).fit()
    return [result.metrics["test/accuracy"] for result in results]


if __name__ == "__main__":
    functions = sweep_vs_tune, bare_from_cold, sweep_of_bare, two_groups_vs_one, two_bare_vs_one, trial_overhead
    benchmarks = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", nargs="*", metavar="KEY", help=", ".join(benchmarks))
    parser.add_argument("--trials", type=int)
    arguments = parser.parse_args()
    sizes = [arguments.trials] if arguments.trials else []
    print(json.dumps({key: benchmarks[key](*sizes) for key in arguments.keys or benchmarks}, indent=2))
