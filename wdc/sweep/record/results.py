"""A sweep's results as plain data, and the rules that choose among its trials. None of them reads test data."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from wdc.metrics import Direction
from wdc.records import Standing, State, TrialRecord

FINAL_STATES = ("complete", "pruned", "failed")


class Objective(NamedTuple):
    """A metric or a setting that the search optimises."""

    name: str
    direction: Direction

    def value(self, trial: TrialRecord) -> float:
        """The trial's value, or NaN if it has none."""
        value = trial.metrics.get(self.name, trial.params.get(self.name))
        return math.nan if value is None else float(value)

    def score(self, trial: TrialRecord) -> float:
        """The value, signed so that more is better."""
        return self.value(trial) if self.direction == "maximize" else -self.value(trial)


class SweepTrial(TrialRecord):
    """A trial, with its place in the search."""

    choices: dict[str, Any] = {}
    """The values of the searched settings."""
    repeat_of: str | None = None
    """The key of the trial that this one repeats with another seed."""

    @property
    def finished(self) -> bool:
        return self.state in FINAL_STATES


class SweepRecord(BaseModel):
    """All that is known of a sweep so far."""

    name: str
    key: str
    """Unique for ever: it identifies the parent run in MLflow."""
    cells: dict[str, dict[str, Any]] = {}
    """The grid settings of each cell, by its name."""
    axes: dict[str, dict[str, str]] = {}
    """Each cell's label on each axis of the grid: a setting's value, or a bundle's name."""
    searched: list[str] = []
    objectives: list[Objective] = []
    planned: dict[str, int] = {}
    """How many trials each cell is to have, seed repeats included."""
    shared_terms: dict[str, Any] = {}
    """What must stay the same for all trials to be comparable."""
    cell_terms: dict[str, dict[str, Any]] = {}
    """The same for the trials of each cell."""
    state: State = "running"
    error: str | None = None
    trials: list[SweepTrial] = []

    def by_cell(self) -> dict[str, list[SweepTrial]]:
        """The trials of every cell, in the grid's order."""
        found: dict[str, list[SweepTrial]] = {cell: [] for cell in self.cells}
        for trial in self.trials:
            found.setdefault(trial.cell, []).append(trial)
        return found

    def counts(self) -> dict[str, int]:
        """How many trials are in each state."""
        return dict(Counter(trial.state for trial in self.trials))


class SweepError(RuntimeError):
    """A sweep had to stop. What it had finished is kept, and running it again resumes it."""


class Progress:
    """Hears how a sweep is going. This one keeps quiet; the command line's draws a table."""

    def note(self, text: str) -> None:
        """Something that the user should know."""

    def changed(self, sweep: SweepRecord, trial: SweepTrial) -> None:
        """A trial has started, has ended an epoch, or has finished."""


class Best(NamedTuple):
    """A cell's best trial, and the complete reruns of its settings with other seeds."""

    trial: SweepTrial
    repeats: list[SweepTrial]

    @property
    def runs(self) -> list[SweepTrial]:
        return [self.trial, *self.repeats]

    def mean_and_error(self, metric: str) -> tuple[float, float | None] | None:
        """A metric's mean over the seeds and its standard error, which one seed cannot give."""
        values = [run.metrics[metric] for run in self.runs if math.isfinite(run.metrics.get(metric, math.nan))]
        if not values:
            return None
        error = statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else None
        return statistics.fmean(values), error


def ranked(trials: Sequence[SweepTrial], objectives: Sequence[Objective]) -> list[SweepTrial]:
    """The complete trials, best first on the first objective. Later objectives, then age, break ties."""
    # Repeats do not compete: choosing the luckiest seed would bias the mean that they are there to measure.
    complete = (trial for trial in trials if trial.state == "complete" and not trial.repeat_of)
    scored = [trial for trial in complete if not any(map(math.isnan, _scores(trial, objectives)))]
    return sorted(scored, key=lambda trial: _scores(trial, objectives), reverse=True)


def best_trial(trials: Sequence[SweepTrial], objectives: Sequence[Objective]) -> SweepTrial | None:
    return next(iter(ranked(trials, objectives)), None)


def non_dominated(trials: Sequence[SweepTrial], objectives: Sequence[Objective]) -> list[SweepTrial]:
    """The complete trials that no other matches on every objective, best first on the first one."""
    front: list[tuple[list[float], SweepTrial]] = []
    for trial in ranked(trials, objectives):  # in this order only an earlier trial can dominate a later one
        scores = _scores(trial, objectives)
        if not any(all(a >= b for a, b in zip(kept, scores, strict=True)) for kept, _ in front):
            front.append((scores, trial))
    return [trial for _, trial in front]


def best_by_cell(sweep: SweepRecord) -> dict[str, Best]:
    """The best trial of each cell that has a complete one."""
    repeats = defaultdict(list)
    for trial in sweep.trials:
        if trial.repeat_of and trial.state == "complete":
            repeats[trial.repeat_of].append(trial)
    winners = {cell: best_trial(trials, sweep.objectives) for cell, trials in sweep.by_cell().items()}
    return {cell: Best(trial, repeats[trial.key]) for cell, trial in winners.items() if trial}


def standings(sweep: SweepRecord) -> dict[str, Standing]:
    """The best trial of each cell and those that equal it on every objective, by their keys.

    The others name only the best, or each new tie would change them all, and all their runs in MLflow.
    """
    found = {}
    for trials in sweep.by_cell().values():
        order = ranked(trials, sweep.objectives)
        top = [trial for trial in order if _scores(trial, sweep.objectives) == _scores(order[0], sweep.objectives)]
        if top:
            found[top[0].key] = Standing(True, tuple(other.number for other in top[1:]))
            found |= {other.key: Standing(False, (top[0].number,)) for other in top[1:]}
    return found


def pareto_front(sweep: SweepRecord) -> dict[str, list[SweepTrial]]:
    """The front of each cell that has a complete trial."""
    fronts = {cell: non_dominated(trials, sweep.objectives) for cell, trials in sweep.by_cell().items()}
    return {cell: front for cell, front in fronts.items() if front}


def _scores(trial: SweepTrial, objectives: Sequence[Objective]) -> list[float]:
    return [objective.score(trial) for objective in objectives]
