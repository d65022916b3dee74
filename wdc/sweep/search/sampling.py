"""Propose the settings of a cell's trials."""

import copy
import zlib
from collections.abc import Sequence

import optuna
from optuna.trial import TrialState

from wdc.sweep.record.results import SweepTrial
from wdc.sweep.search.draws import random_point, sobol_point, usable_values
from wdc.sweep.search.studies import frozen, tell
from wdc.sweep.study.candidates import Candidates, Choices, Identity, identity
from wdc.sweep.study.plan import Plan
from wdc.sweep.study.space import Choice, Dimension, choose

_LEARNERS = {"tpe": optuna.samplers.TPESampler, "gp": optuna.samplers.GPSampler}
_SAMPLER_ATTEMPTS = 10


class Proposer:
    """One cell's sampler. `recall` must be called before the rest."""

    def __init__(self, plan: Plan, candidates: Candidates, tried: Sequence[SweepTrial], drawn: int) -> None:
        """`drawn` counts the cell's earlier proposals, those that `search.retry_failed` replaces included."""
        self._plan, self._candidates, self._cell, self._drawn = plan, candidates, candidates.cell, drawn
        self._seen = {identity(trial.choices) for trial in tried}
        self._live: dict[Identity, optuna.Trial] = {}

    def recall(self, finished: Sequence[SweepTrial]) -> None:
        """Start a new study, which knows these trials and the running ones."""
        sampler, objectives = self._plan.search.sampler, self._plan.objectives
        self._study = optuna.create_study(
            directions=[objective.direction for objective in objectives],
            sampler=None if isinstance(sampler, str) else copy.deepcopy(sampler),  # a sampler serves one study
        )
        self._study.stop = lambda: None  # type: ignore[method-assign]  # a grid sampler calls it when it is used up
        for trial in finished:
            self._study.add_trial(frozen(trial, self._cell.space, objectives))
        running, self._live = self._live, {}
        for choices in running:
            self.adopt(dict(choices))

    def propose(self) -> Choices:
        """Valid values that the cell has not tried."""
        choices = self._ask() if self._uses_optuna() else None
        if choices is None:
            options, space = self._plan.search, self._plan.space
            evenly = options.sampler == "qmc" and self._cell.space
            point = (sobol_point if evenly else random_point)(space, options.seed, self._drawn)
            self.adopt(choices := usable_values(self._cell, point, self._is_fresh))
        self._seen.add(identity(choices))
        self._drawn += 1
        return choices

    def adopt(self, choices: Choices) -> None:
        """Tell the study of a running trial that it did not propose."""
        if identity(choices) not in self._live:
            self._study.enqueue_trial(choices)
            live = self._live[identity(choices)] = self._study.ask()
            self._suggest(live)

    def finish(self, trial: SweepTrial) -> None:
        live, ended = self._live.pop(identity(trial.choices)), frozen(trial, self._cell.space, self._plan.objectives)
        for epoch, value in ended.intermediate_values.items():
            live.report(value, epoch)
        tell(live, ended)

    def _uses_optuna(self) -> bool:
        options = self._plan.search
        if not isinstance(options.sampler, str):
            return True
        scored = self._study.get_trials(deepcopy=False, states=(TrialState.COMPLETE, TrialState.PRUNED))
        random_trials = options.random_trials or min(10, max(2, self._cell.trials // 2))
        return options.sampler in _LEARNERS and len(scored) >= random_trials

    def _ask(self) -> Choices | None:
        """The sampler's proposal, unless it keeps proposing what is invalid or has been tried."""
        options = self._plan.search
        if isinstance(options.sampler, str):
            # A seed per proposal, so a resumed search draws what an unbroken one would.
            seed = zlib.crc32(f"{options.seed} {self._cell.name} {self._drawn}".encode())
            self._study.sampler = _LEARNERS[options.sampler](seed=seed, n_startup_trials=1)
        for _ in range(_SAMPLER_ATTEMPTS):
            live = self._study.ask()
            if self._is_fresh(choices := self._suggest(live)):
                self._live[identity(choices)] = live
                return choices
            self._study.tell(live, state=TrialState.FAIL)  # the sampler ignores it, and nobody else sees it
        return None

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
