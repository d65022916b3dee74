"""Run a sweep's trials on Ray Tune, which places them, reuses their processes and stops them."""

import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from wdc.sweep.cluster.attempts import Attempt, Attempts
from wdc.sweep.cluster.connection import environment
from wdc.sweep.cluster.internals import actor_of, deaths_as_trial_errors, end_actors
from wdc.sweep.cluster.site import Site
from wdc.sweep.cluster.trainable import Trainable
from wdc.sweep.record.results import SweepError

# Tune keeps every trial in memory and scans them all in each step, so a long sweep is run as several experiments.
_TRIALS_PER_SLOT = 200
_START_SECONDS = 30.0  # a trial that is pending for longer is waiting for room, and not for its process to start
_TUNE_SWITCHES = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the ledger is what a sweep resumes from
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class _Halt(BaseException):
    """Carries an error past Tune, which would turn it into text and wait for the running epochs."""


@contextmanager
def _halting() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _Halt(error) from None


class _Searcher(Searcher):
    """Proposes new trials, and again those that lost their workers."""

    def __init__(self, attempts: Attempts) -> None:
        super().__init__(metric="news", mode="max")
        self.attempts = attempts
        self.open: dict[str, Attempt] = {}
        self.proposed_at: dict[str, float] = {}
        self._kinds: dict[object, int] = {}

    @property
    def is_done(self) -> bool:
        return len(self.proposed_at) >= _TRIALS_PER_SLOT * self.attempts.at_once or not self.attempts.schedule.remaining

    @_halting()
    def suggest(self, trial_id: str) -> Any:
        if self.is_done:
            return None if self.attempts.active else Searcher.FINISHED
        if not (attempt := self.attempts.start()):
            return None
        self.open[trial_id], self.proposed_at[trial_id] = attempt, time.monotonic()
        kind = self._kinds.setdefault((attempt.job.layout, attempt.job.avoided_nodes), len(self._kinds))
        return {"job": attempt.job, "kind": kind}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self.attempts.close(self.open.pop(trial_id))

    def save_to_dir(self, *args: Any, **kwargs: Any) -> None:
        """There is nothing to save that the ledger lacks."""


class _Scheduler(FIFOScheduler):
    """Records each result, passes the pruner's verdict on, and decides when a trial gives up its process."""

    def __init__(self, searcher: _Searcher) -> None:
        super().__init__()
        self._searcher, self._attempts = searcher, searcher.attempts
        self._controller: Any = None
        self._groups: dict[Any, str] = {}  # the last trial on each of Ray Train's placement groups

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._controller = tune_controller

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        """Give a freed process to the newest trial, unless one has been waiting for room.

        Tune would give it to one whose own is still starting, and discard that. With trials that are shorter than a
        process's start, it would start and discard a process for every trial.
        """
        ages = self._pending_for()
        overdue = [trial for trial, seconds in ages.items() if seconds > _START_SECONDS]
        return max(overdue, key=ages.__getitem__) if overdue else min(ages, key=ages.__getitem__, default=None)

    @_halting()
    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        attempt = self._searcher.open[trial.trial_id]
        update, group = result["news"].pop()
        if group:
            self._groups[group] = trial.trial_id
        if not attempt.over and self._attempts.hear(attempt, update):
            actor_of(trial).prune.remote()
        # The next step of a spent process raises, and Tune then discards it.
        return self.STOP if attempt.over and not update.spent and not self._lingers(trial, attempt) else self.CONTINUE

    @_halting()
    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        attempt = self._searcher.open[trial.trial_id]
        for group, user in list(self._groups.items()):
            # A process that died between two trials has not told this one which group it had.
            if user == trial.trial_id or not (attempt.places or user in self._searcher.open):
                self._release(group)
        self._attempts.lose(attempt, Path(trial.error_file).read_text(errors="replace").partition("\n")[2].strip())

    def end(self) -> None:
        if self._controller:
            end_actors(self._controller)
        for group in list(self._groups):
            self._release(group)

    def _release(self, group: Any) -> None:
        """A group's resources stay reserved if the process that started it is killed."""
        ray.util.remove_placement_group(group)
        del self._groups[group]

    def _lingers(self, trial: Trial, attempt: Attempt) -> bool:
        """Whether a trial that is over keeps its process for now."""
        if self._attempts.is_on_an_avoided_card(attempt):  # Ray has no other way to keep trials off a card
            return bool(self._attempts.active) or not self._searcher.is_done
        # Tune discards a freed process while a trial of another kind is starting. One that avoids nodes needs the room.
        return any(
            seconds < _START_SECONDS and other.config["kind"] != trial.config["kind"]
            for other, seconds in self._pending_for().items()
            if other.config["job"].avoided_nodes == attempt.job.avoided_nodes
        )

    def _pending_for(self) -> dict[Trial, float]:
        now, since = time.monotonic(), self._searcher.proposed_at
        live = self._controller.get_live_trials() if self._controller else ()
        return {trial: now - since[trial.trial_id] for trial in live if trial.status == Trial.PENDING}


def run_trials(attempts: Attempts, site: Site) -> None:
    """Run all that the schedule has."""
    switches = _TUNE_SWITCHES | {"TUNE_MAX_PENDING_TRIALS_PG": str(attempts.at_once)}
    with environment(switches), deaths_as_trial_errors(), warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", module=r"ray\.")
        logger = logging.getLogger("ray.tune")  # it would list the trials that have since run again as errors
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        while attempts.schedule.remaining:
            _run_experiment(_Searcher(attempts), site)


def _run_experiment(searcher: _Searcher, site: Site) -> None:
    scheduler = _Scheduler(searcher)
    try:
        # Not `Tuner`, which pickles its searcher, and through it the open ledger.
        tune.run(
            tune.with_parameters(Trainable, site=site),  # not in the config, which Tune stores: it may hold a secret
            search_alg=searcher,
            scheduler=scheduler,
            num_samples=-1,
            reuse_actors=True,
            raise_on_failed_trial=False,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            trial_dirname_creator=lambda trial: trial.trial_id,
            storage_path=site.scratch,
            verbose=0,
        )
    except _Halt as halt:
        raise halt.args[0] from None
    except ray.exceptions.RayError as error:
        raise SweepError(f"Ray has failed: {error}. Run the same command again to resume.") from error
    finally:
        scheduler.end()
