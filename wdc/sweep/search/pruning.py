"""Decide which of a cell's trials stop early. Pruning across cells would just discard the harder perturbations."""

import math
from collections.abc import Sequence

import optuna

from wdc.config import Config
from wdc.metrics import EVERY_EPOCH
from wdc.roles import marks_of
from wdc.sweep.record.results import SweepTrial
from wdc.sweep.search.studies import curve, frozen, tell
from wdc.sweep.study.plan import Cell, Plan

_TRIALS_BEFORE_PRUNING = 2


class Pruner:
    """One cell's pruner. `recall` must be called before the rest.

    It has a study of its own, because Hyperband chooses a bracket by the trial's number, and the sampler's study
    also numbers the proposals that were never run.
    """

    def __init__(self, plan: Plan, cell: Cell) -> None:
        self._objectives, self._cell, self._hyperband = plan.objectives, cell, plan.search.pruner == "hyperband"
        epochs = cell.config.train.epochs
        # Under a time budget, the same epoch is at another point of each trial's schedule.
        lengths = {name for name, field in Config.fields().items() if marks_of(field).length}
        comparable = not cell.config.train.seconds and not lengths & {*cell.space} and cell.trials > 1
        measured = len(plan.objectives) == 1 and plan.objectives[0].name in EVERY_EPOCH
        wanted = plan.search.prune and plan.search.pruner != "none"
        self.epochs = range(math.ceil(epochs / 4), epochs) if wanted and comparable and measured else range(0)
        """The epochs after which a trial may be pruned: not the noisy first quarter, and not the last."""

    def recall(self, finished: Sequence[SweepTrial]) -> None:
        """Start a new study, which knows these trials."""
        if not self.epochs:
            return
        self._live: dict[str, optuna.Trial] = {}
        self._study = optuna.create_study(
            study_name="cell",  # the brackets depend on it
            direction=self._objectives[0].direction,
            sampler=optuna.samplers.RandomSampler(),
            pruner=optuna.pruners.HyperbandPruner(self.epochs.start, self.epochs.stop)
            if self._hyperband
            else optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING),
        )
        for trial in finished:
            self.finish(trial)

    def should_prune(self, trial: SweepTrial) -> bool:
        """The verdict on a running trial's last epoch."""
        live = self._reported(trial)
        return live.user_attrs.get("prune", False) if self._hyperband else live.should_prune()

    def finish(self, trial: SweepTrial) -> None:
        if self.epochs:
            tell(self._reported(trial), frozen(trial, {}, self._objectives))
            del self._live[trial.key]

    def _reported(self, trial: SweepTrial) -> optuna.Trial:
        live = self._live[trial.key] = self._live.get(trial.key) or self._study.ask()
        last = live.user_attrs.get("epoch", 0)
        for epoch, value in curve(trial, self._objectives).items():
            if epoch > last:
                live.report(value, epoch)
                live.set_user_attr("epoch", epoch)
                # Hyperband notes a value at a rung when it is asked, so it is asked once about every epoch, old or new.
                if self._hyperband and epoch in self.epochs:
                    live.set_user_attr("prune", live.should_prune())
        return live
