"""Which trial runs next, and what becomes of its news. This knows nothing of Ray."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from wdc.config import Resolved
from wdc.sweep.record.bookkeeper import Books
from wdc.sweep.record.results import SweepError, SweepTrial, best_trial
from wdc.sweep.record.updates import Update
from wdc.sweep.search.pruning import Pruner
from wdc.sweep.search.sampling import Proposer
from wdc.sweep.search.studies import forgets_now, remembered
from wdc.sweep.study.candidates import Candidates, Choices
from wdc.sweep.study.plan import Plan

_FAILURES_BEFORE_GIVING_UP = 3


class Start(NamedTuple):
    """A trial that has been recorded as running, and what its workers need to know."""

    trial: SweepTrial
    config: Resolved
    prunable: range


class Lane:
    """One cell's trials: first the interrupted ones, then the search, then the best settings with other seeds."""

    def __init__(self, plan: Plan, candidates: Candidates, past: Sequence[SweepTrial], books: Books) -> None:
        self.cell, self.candidates, self._objectives, self._books = candidates.cell, candidates, plan.objectives, books
        drawn = sum(not trial.repeat_of for trial in past)
        past = [trial for trial in past if not (plan.search.retry_failed and trial.state == "failed")]
        self._tried = [trial for trial in past if not trial.repeat_of]
        self._repeats = [trial for trial in past if trial.repeat_of]
        self._waiting = [trial for trial in past if not trial.finished]
        self._finished = [trial for trial in self._tried if trial.finished]
        self._proposer, self._pruner = Proposer(plan, candidates, self._tried, drawn), Pruner(plan, self.cell)
        self._recall()
        self.running: dict[str, SweepTrial] = {}

    @property
    def turn(self) -> tuple[bool, int, int]:
        """The cell with the lowest goes next."""
        return not self._waiting, len(self._tried) + len(self._repeats) - len(self._waiting), len(self.running)

    @property
    def remaining(self) -> int:
        """How many more trials may start."""
        unsearched = max(0, self.cell.trials - len(self._tried))
        undecided = unsearched or any(not trial.repeat_of for trial in (*self._waiting, *self.running.values()))
        if undecided and self.cell.space:
            return len(self._waiting) + unsearched + self.cell.seeds - 1
        return len(self._waiting) + (self.cell.planned if unsearched else len(self._missing_seeds()))

    def start(self) -> Start | None:
        """The next trial, unless there is none or it depends on one that is still running."""
        if self._waiting:
            trial = self._waiting.pop(0)
            self._books.resume(trial)
            if not trial.repeat_of:
                self._proposer.adopt(trial.choices)
        elif len(self._tried) < self.cell.trials:
            self._tried.append(trial := self._create(self._proposer.propose(), self.cell.config.train.seed, None))
        elif missing := self._missing_seeds():
            leader, seed = missing[0]
            self._repeats.append(trial := self._create(leader.choices, seed, leader.key))
        else:
            return None
        self.running[trial.key] = trial
        config = self.candidates.make(trial.choices | {"train.seed": trial.settings["train.seed"]}).resolved
        return Start(trial, config, range(0) if trial.repeat_of else self._pruner.epochs)

    def hear(self, key: str, update: Update) -> bool:
        """Record news of a running trial. Returns whether to prune it."""
        trial = self.running[key]
        self._books.record(trial, update)
        if trial.finished:
            del self.running[key]
            if not trial.repeat_of:
                self._proposer.finish(trial)
                self._pruner.finish(trial)
                self._finished.append(trial)
                if forgets_now(self._finished):
                    self._recall()
        # A trial that lost its checkpoint runs epochs again that it has already passed.
        is_latest = update.awaits_verdict and update.epochs[-1].epoch == trial.epochs[-1].epoch
        return is_latest and self._pruner.should_prune(trial)

    def put_back(self, key: str) -> None:
        self._waiting.append(self.running.pop(key))

    def _recall(self) -> None:
        trials = remembered(self._finished, self._objectives)
        self._proposer.recall(trials)
        self._pruner.recall(trials)

    def _missing_seeds(self) -> list[tuple[SweepTrial, int]]:
        if self.cell.seeds == 1:
            return []
        if not self.cell.space:  # the one candidate has won already, so its repeats need not wait for it
            leader = next((trial for trial in self._tried if trial.state != "failed"), None)
        elif all(trial.finished for trial in self._tried):
            leader = best_trial(self._tried, self._objectives)
        else:
            leader = None
        if not leader:
            return []
        done = {trial.settings["train.seed"] for trial in self._repeats if trial.repeat_of == leader.key}
        seeds = ((self.cell.config.train.seed + step) % 2**32 for step in range(1, self.cell.seeds))
        return [(leader, seed) for seed in seeds if seed not in done]

    def _create(self, choices: Choices, seed: int, repeat_of: str | None) -> SweepTrial:
        candidate = self.candidates.make(choices | {"train.seed": seed})
        trial = SweepTrial(
            **candidate.record(),
            number=len(self._books.sweep.trials),
            cell=self.cell.name,
            choices=choices,
            repeat_of=repeat_of,
        )
        return self._books.add(trial)


class Schedule:
    """Takes the cells in turn, so that an unfinished sweep covers its grid and trials at once rarely share a study."""

    def __init__(self, plan: Plan, cells: Sequence[Candidates], books: Books) -> None:
        past = books.sweep.by_cell()
        self._lanes = {c.cell.name: Lane(plan, c, past.get(c.cell.name, []), books) for c in cells}
        self._books, self._grid_size = books, len(plan.cells)
        self._running: dict[str, Lane] = {}
        self._failures = 0

    @property
    def remaining(self) -> int:
        return sum(lane.remaining for lane in self._lanes.values())

    @property
    def open_cells(self) -> list[Candidates]:
        """Those that may start more trials."""
        return [lane.candidates for lane in self._lanes.values() if lane.remaining]

    def start(self, cells: Container[str] | None = None) -> Start | None:
        """The next trial, of any cell or of one of these."""
        lanes = [lane for name, lane in self._lanes.items() if cells is None or name in cells]
        for lane in sorted(lanes, key=lambda lane: lane.turn):
            if start := lane.start():
                self._running[start.trial.key] = lane
                return start
        return None

    def put_back(self, key: str) -> None:
        """Have a running trial start again, before any new one."""
        self._running.pop(key).put_back(key)

    def hear(self, key: str, update: Update) -> bool:
        """Record news of a trial. Returns whether to prune it, and raises if the sweep cannot go on."""
        prune = self._running[key].hear(key, update)
        if update.state != "running":
            del self._running[key]
        if update.state == "failed":
            self._failures += 1
            # Every cell gets its turn first: one model that fails says nothing of the others.
            if self._failures >= max(_FAILURES_BEFORE_GIVING_UP, self._grid_size):
                require_a_success(self._books.sweep.trials)
        return prune


def require_a_success(trials: Sequence[SweepTrial]) -> None:
    """Raise if every trial that has finished has failed."""
    finished = [trial for trial in trials if trial.finished]
    if finished and all(trial.state == "failed" for trial in finished):
        raise SweepError(
            f"All {len(finished)} finished trial(s) failed, the last with:\n{finished[-1].error}\n"
            "Once that is put right, add search.retry_failed=true or use another --name."
        )
