"""Optuna's part: one study per cell, which proposes settings and prunes trials.

The studies live in memory and are rebuilt from the ledger, so there is no second store to fall out of step.
"""

import math
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from wdc.sweep.record.results import Objective, SweepTrial, non_dominated, ranked
from wdc.sweep.study.candidates import Candidates, Choices, Identity, identity
from wdc.sweep.study.options import SearchOptions
from wdc.sweep.study.space import Choice, Dimension, Space, choose

JOURNAL = "optuna.log"
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
_SAMPLER_ATTEMPTS = 10
_TRIALS_BEFORE_PRUNING = 2
_RECENT, _BEST = 250, 25  # TPE counts a tenth of the trials as good, and at most 25

optuna.logging.set_verbosity(optuna.logging.ERROR)


class CellSearch:
    """The search in one cell. Pruning across cells would just discard the harder perturbations."""

    def __init__(
        self,
        candidates: Candidates,
        objectives: Sequence[Objective],
        options: SearchOptions,
        past: Sequence[SweepTrial],
    ) -> None:
        self._candidates, self._cell, self._objectives, self._options = candidates, candidates.cell, objectives, options
        self._live: dict[Identity, optuna.Trial] = {}
        self._seen = {identity(trial.choices) for trial in past}
        self._finished = [trial for trial in past if trial.finished]
        self._rebuild()

    def propose(self) -> Choices:
        """Valid values that the cell has not tried."""
        # A seed per proposal, so a resumed search draws what an unbroken one would.
        seed = zlib.crc32(f"{self._options.seed} {self._cell.name} {len(self._seen)}".encode())
        random_trials = self._options.random_trials or min(10, max(2, self._cell.trials // 2))
        self._study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials)
        for _ in range(_SAMPLER_ATTEMPTS):
            live = self._study.ask()
            if self._is_fresh(choices := self._suggest(live)):
                self._live[identity(choices)] = live
                break
            self._study.tell(live, state=TrialState.FAIL)  # the sampler ignores it, and nobody else sees it
        else:
            choices = next(filter(self._is_fresh, self._candidates.draws(seed)))
            self.adopt(choices)
        self._seen.add(identity(choices))
        return choices

    def adopt(self, choices: Choices) -> None:
        """Tell the study of a running trial that it did not propose."""
        self._study.enqueue_trial(choices)
        live = self._live[identity(choices)] = self._study.ask()
        self._suggest(live)

    def prunable(self, epochs: int) -> range:
        """The epochs after which a trial may be pruned: not the noisy first quarter, and not the last."""
        # Under a time budget, the same epoch is at another point of each trial's schedule.
        comparable = not self._cell.config.train.seconds and not {"train.epochs", "train.seconds"} & {*self._cell.space}
        if self._options.prune and comparable and len(self._objectives) == 1 and self._cell.trials > 1:
            return range(max(1, math.ceil(epochs / 4)), epochs)
        return range(0)

    def should_prune(self, trial: SweepTrial) -> bool:
        return self._reported(trial).should_prune()

    def finish(self, trial: SweepTrial) -> None:
        live, frozen = self._reported(trial), _frozen(trial, self._cell.space, self._objectives)
        self._study.tell(live, frozen.values if frozen.state == TrialState.COMPLETE else None, frozen.state)
        del self._live[identity(trial.choices)]
        self._finished.append(trial)
        if len(self._finished) % _RECENT == 0:
            self._rebuild()

    def _rebuild(self) -> None:
        """Start a study from the recent trials and the best older ones, since a proposal costs time for each."""
        cut = max(0, len(self._finished) // _RECENT - 1) * _RECENT
        older = self._finished[:cut]
        best = ranked(older, self._objectives)[:_BEST] + non_dominated(older, self._objectives)
        self._study = optuna.create_study(
            directions=[objective.direction for objective in self._objectives],
            pruner=optuna.pruners.MedianPruner(n_startup_trials=_TRIALS_BEFORE_PRUNING),
        )
        for trial in {trial.key: trial for trial in best + self._finished[cut:]}.values():
            self._study.add_trial(_frozen(trial, self._cell.space, self._objectives))
        for choices in list(self._live):
            self.adopt(dict(choices))

    def _reported(self, trial: SweepTrial) -> optuna.Trial:
        live = self._live[identity(trial.choices)]
        last = live.user_attrs.get("epoch", 0)
        for epoch, value in _curve(trial, self._objectives).items():
            if epoch > last:
                live.report(value, epoch)
                live.set_user_attr("epoch", epoch)
        return live

    def _is_fresh(self, choices: Choices) -> bool:
        return identity(choices) not in self._seen and not self._candidates.problem(choices)

    def _suggest(self, live: optuna.Trial) -> Choices:
        def pick(name: str, dimension: Dimension) -> object:
            if isinstance(dimension, Choice):
                return live.suggest_categorical(name, dimension.values)
            if dimension.whole:
                return live.suggest_int(name, int(dimension.low), int(dimension.high), log=dimension.log)
            return live.suggest_float(name, dimension.low, dimension.high, log=dimension.log)

        return choose(self._cell.space, self._cell.config.flat(), pick)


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
            self._studies[trial.cell].add_trial(_frozen(trial, self._space, self._objectives))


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


def _curve(trial: SweepTrial, objectives: Sequence[Objective]) -> dict[int, float]:
    """The objective after each epoch of training. Optuna takes such values for a single objective only."""
    name = objectives[0].name if len(objectives) == 1 else None
    return {record.epoch: record.metrics[name] for record in trial.epochs if record.epoch and name in record.metrics}


def _frozen(trial: SweepTrial, space: Space, objectives: Sequence[Objective]) -> FrozenTrial:
    state, values = _STATES[trial.state], [objective.value(trial) for objective in objectives]
    if any(map(math.isnan, values)):
        state = TrialState.FAIL
    params = {name: value for name, value in trial.choices.items() if name in space}  # this run may have pinned some
    return optuna.trial.create_trial(
        state=state,
        values=None if state == TrialState.FAIL else values,
        params=params,
        distributions={name: _distribution(space[name]) for name in params},
        intermediate_values=_curve(trial, objectives),
        user_attrs={"wdc.trial": trial.key, "number": trial.number},
    )
