"""Ray Tune's part: it keeps a trial going for each group, and brings each epoch's news to the schedule.

A Tune trial is only a stand-in that holds no resources. The training is done by the pool's warm groups.
"""

import os
import time
import warnings
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

import ray
from ray import cloudpickle, tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from wdc.sweep.record.updates import Job, Update

if TYPE_CHECKING:  # the stand-ins import this module, and should not import PyTorch and Optuna
    from wdc.sweep.search.schedule import Schedule

# Tune keeps every trial in memory and scans them all in each step, so a long sweep is run as several experiments.
_TRIALS_PER_GROUP = 200
_HOLD_SECONDS = 0.02
_TUNE_SWITCHES = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the ledger is what a sweep resumes from
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class StandIn(tune.Trainable):
    """Each step awaits the trial's next news. Once there is no more, it idles until `_Gate` lets it end."""

    def setup(self, config: dict[str, Any]) -> None:
        self._pool: Any = ray.get_actor(config["pool"])
        self._over = False

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._over = False
        return True

    def step(self) -> dict[str, Any]:
        if self._over:
            time.sleep(_HOLD_SECONDS)
            return {"update": None, "over": True}
        update: Update = ray.get(self._pool.collect.remote(self.config["key"]))
        self._over = update.state != "running"
        return {"update": update, "over": self._over}


class _Gate(tune.Stopper):
    """Ends a stand-in only when no other is starting.

    Tune hands a freed actor to a trial whose own is still starting, and discards that one. If trials are shorter than
    an actor's start, it then starts and discards a process for every trial, without end.
    """

    def __init__(self) -> None:
        self.starting: set[str] = set()

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return result["over"] and not self.starting

    def stop_all(self) -> bool:
        return False


class _Source(Searcher):
    def __init__(self, schedule: "Schedule", pool: str, gate: _Gate, most: int) -> None:
        super().__init__(metric="over", mode="max")
        self._gate = gate
        self._schedule, self._pool_name, self._pool, self._left = schedule, pool, ray.get_actor(pool), most

    def suggest(self, trial_id: str) -> Any:
        if not self._left:
            return Searcher.FINISHED
        if not (start := self._schedule.start()):
            return None if self._schedule.remaining else Searcher.FINISHED
        self._left -= 1
        self._gate.starting.add(trial_id)
        # Straight to the pool, so that training starts while Tune is still finding an actor for the stand-in.
        trial = start.trial
        self._pool.submit.remote(
            Job(trial.key, cloudpickle.dumps(start.config), trial.data_fingerprint, start.prunable)
        )
        return {"key": trial.key, "pool": self._pool_name}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        """The schedule has heard of it from `_Relay`."""

    def save(self, checkpoint_path: str) -> None:
        """There is nothing to save that the ledger lacks."""

    def save_to_dir(self, *args: Any, **kwargs: Any) -> None:
        pass


class _Relay(tune.Callback):
    def __init__(self, schedule: "Schedule", pool: str, gate: _Gate) -> None:
        self._schedule, self._pool, self._gate = schedule, ray.get_actor(pool), gate

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._gate.starting.discard(trial.trial_id)

    def on_trial_result(self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any) -> None:
        key, update = trial.config["key"], result.pop("update")  # or Tune would keep the model's files
        if update is None:
            return
        prune = self._schedule.hear(key, update)
        if update.awaits_verdict:
            self._pool.decide.remote(key, prune)


def run_trials(schedule: "Schedule", pool: str, groups: int, scratch: str) -> None:
    """Run all that the schedule has on the pool of this name."""
    node = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    nothing = tune.PlacementGroupFactory([{"CPU": 0, "memory": 1}], bundle_label_selector=[node])
    with patch.dict(os.environ, _TUNE_SWITCHES), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"ray\.")
        while schedule.remaining:
            gate = _Gate()
            # Not `Tuner`, which pickles its searcher and callbacks, and through them the open ledger.
            tune.run(
                StandIn,
                resources_per_trial=nothing,
                search_alg=_Source(schedule, pool, gate, _TRIALS_PER_GROUP * groups),
                callbacks=[_Relay(schedule, pool, gate)],
                stop=gate,
                num_samples=-1,
                max_concurrent_trials=groups,
                reuse_actors=True,
                fail_fast="raise",  # type: ignore[arg-type]
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                storage_path=scratch,
                verbose=0,
            )
