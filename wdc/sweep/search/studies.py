"""The ledger's trials as Optuna's.

Studies live in memory and are rebuilt from the ledger, so there is no second store to fall out of step.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from wdc.sweep.record.results import Objective, SweepTrial, non_dominated, ranked
from wdc.sweep.study.space import Choice, Dimension, Space

JOURNAL = "optuna.log"
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
_RECENT, _BEST = 250, 25  # TPE counts a tenth of the trials as good, and at most 25

optuna.logging.set_verbosity(optuna.logging.ERROR)


def remembered(finished: Sequence[SweepTrial], objectives: Sequence[Objective]) -> list[SweepTrial]:
    """The recent trials and the best older ones. A study holds no more, since each adds to the cost of a proposal."""
    cut = max(0, len(finished) // _RECENT - 1) * _RECENT
    best = ranked(finished[:cut], objectives)[:_BEST] + non_dominated(finished[:cut], objectives)
    return list({trial.key: trial for trial in (*best, *finished[cut:])}.values())


def forgets_now(finished: Sequence[SweepTrial]) -> bool:
    """Whether the last of these trials makes `remembered` drop older ones."""
    return len(finished) % _RECENT == 0


def curve(trial: SweepTrial, objectives: Sequence[Objective]) -> dict[int, float]:
    """The objective after each epoch of training. Optuna takes such values for a single objective only."""
    name = objectives[0].name if len(objectives) == 1 else None
    return {record.epoch: record.metrics[name] for record in trial.epochs if record.epoch and name in record.metrics}


def frozen(trial: SweepTrial, space: Space, objectives: Sequence[Objective]) -> FrozenTrial:
    """A finished trial."""
    state, values = _STATES[trial.state], [objective.value(trial) for objective in objectives]
    if any(map(math.isnan, values)):
        state = TrialState.FAIL
    params = {name: value for name, value in trial.choices.items() if name in space}  # this run may have pinned some
    return optuna.trial.create_trial(
        state=state,
        values=None if state == TrialState.FAIL else values,
        params=params,
        distributions={name: _distribution(space[name]) for name in params},
        intermediate_values=curve(trial, objectives),
        user_attrs={"wdc.trial": trial.key, "number": trial.number},
    )


def tell(live: optuna.Trial, ended: FrozenTrial) -> None:
    live.study.tell(live, ended.values if ended.state == TrialState.COMPLETE else None, ended.state)


class Journal:
    """A copy of the finished trials in a file that optuna-dashboard opens. Each run of the sweep writes it anew."""

    def __init__(self, folder: Path, space: Space, objectives: Sequence[Objective]) -> None:
        (folder / JOURNAL).unlink(missing_ok=True)
        self._storage = JournalStorage(JournalFileBackend(str(folder / JOURNAL), lock_obj=_NoLock()))  # type: ignore[arg-type]
        self._space, self._objectives = space, objectives
        self._studies: dict[str, optuna.Study] = {}

    def add(self, trial: SweepTrial) -> None:
        if trial.repeat_of or not trial.finished:
            return
        with suppress(OSError):  # only a copy: the ledger is what reports a full disk
            if trial.cell not in self._studies:
                directions = [objective.direction for objective in self._objectives]
                study = optuna.create_study(storage=self._storage, study_name=trial.cell, directions=directions)
                study.set_user_attr("objectives", [objective.name for objective in self._objectives])
                self._studies[trial.cell] = study
            self._studies[trial.cell].add_trial(frozen(trial, self._space, self._objectives))


class _NoLock:
    """The sweep's lock already allows one writer, and Optuna's lock file would outlive a killed driver."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Choice):
        return CategoricalDistribution(dimension.values)
    if dimension.whole:
        return IntDistribution(int(dimension.low), int(dimension.high), log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)
