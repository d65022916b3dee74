"""Which trial is offered to Tune, and what becomes of one that ends badly."""

from collections import Counter
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass

import cloudpickle

from wdc.errors import DivergedError
from wdc.figures.labels import cause_of
from wdc.sweep.cluster.blame import Blame
from wdc.sweep.cluster.capacity import Fit, Nodes, Resources, hold_together, room
from wdc.sweep.record.results import Progress, SweepError, SweepTrial
from wdc.sweep.record.updates import Job, Layout, Place, Update
from wdc.sweep.search.schedule import Schedule

_FAILURES_BEFORE_STOPPING = 10


@dataclass(eq=False)
class Attempt:
    """A trial's time in one Tune trial."""

    trial: SweepTrial
    job: Job
    places: frozenset[Place] = frozenset()
    advanced: bool = False
    """Whether it has finished an epoch that the ledger lacked."""
    over: bool = False


class Attempts:
    def __init__(
        self,
        schedule: Schedule,
        fits: Mapping[str, Fit],
        retries: int,
        progress: Progress,
        live_nodes: Callable[[], Nodes],
    ) -> None:
        """`fits` are by cell."""
        self.schedule, self._fits, self._retries, self._progress = schedule, fits, retries, progress
        self._live_nodes, self._nodes = live_nodes, live_nodes()
        self.at_once = max(fit.at_once for fit in fits.values())
        self._open: list[Attempt] = []
        self._freed: Layout | None = None
        self._blame = Blame()
        self._losses: Counter[str] = Counter()  # of each trial's workers, since it last finished an epoch
        self._sound_cells: set[str] = set()
        self._failures_in_a_row = 0
        self._any_started = False

    @property
    def active(self) -> list[Attempt]:
        return [attempt for attempt in self._open if not attempt.over]

    def start(self) -> Attempt | None:
        """The next trial that there is room for. One that can use the process that was freed last comes first."""
        if len(self.active) >= self.at_once:
            return None
        fitting = {fit.layout for fit in set(self._fits.values()) if self._has_room_for(fit)}
        for layouts in (fitting & {self._freed}, fitting):
            if start := self.schedule.start({cell for cell, fit in self._fits.items() if fit.layout in layouts}):
                trial, config, prunable = start
                layout = self._fits[trial.cell].layout
                nodes = tuple(sorted(place.node for place in self._avoided(layout) if place.card is None))
                job = Job(trial.key, cloudpickle.dumps(config), trial.data_fingerprint, prunable, layout, nodes)
                self._open.append(Attempt(trial, job))
                return self._open[-1]
        return None

    def hear(self, attempt: Attempt, update: Update) -> bool:
        """Take in a worker's news. Returns whether the trial should stop, and raises if the sweep cannot go on."""
        trial = attempt.trial
        if update.halt:
            raise update.halt
        if update.state == "failed":
            if not self._excused(attempt, update.places or attempt.places, update.error or ""):
                self._fail(attempt, update)
            return False
        if update.places:
            attempt.places, self._any_started = update.places, True
            if self.is_on_an_avoided_card(attempt):
                self._put_back(attempt)
            return attempt.over
        known = len(trial.epochs)
        prune = self.schedule.hear(trial.key, update)
        if len(trial.epochs) > max(known, 1) or trial.finished:
            attempt.advanced, attempt.over, self._failures_in_a_row = True, trial.finished, 0
            del self._losses[trial.key]
            self._sound_cells.add(trial.cell)
            for place, cause in self._blame.worked(trial.key, attempt.places).items():
                self._progress.note(f"No more trials go to {place}, where trials fail that run elsewhere: {cause}")
        return prune

    def lose(self, attempt: Attempt, cause: str) -> None:
        """Hear that an attempt's process has died. The trial goes on, unless it seems to be what kills its workers."""
        if attempt.over or self._excused(attempt, attempt.places, cause):
            return
        self._losses[attempt.trial.key] += 1
        if (losses := self._losses[attempt.trial.key]) <= self._retries:
            self._put_back(attempt, "lost its workers, and will go on from its last epoch when others are free")
        elif not self._any_started:
            raise SweepError(f"The workers do not start: {cause}")
        else:
            error = f"{cause}\nIts workers died {losses} time(s) in a row: killed, crashed or out of memory."
            self._fail(attempt, Update(state="failed", error=error))

    def is_on_an_avoided_card(self, attempt: Attempt) -> bool:
        return any(place.card is not None for place in attempt.places & self._avoided(attempt.job.layout))

    def close(self, attempt: Attempt) -> None:
        """Hear that an attempt no longer holds its resources."""
        self._open.remove(attempt)
        self._freed = attempt.job.layout

    def _excused(self, attempt: Attempt, places: Set[Place], error: str) -> bool:
        """Try the trial again if the fault may lie with its place."""
        self._nodes = self._live_nodes()
        places, cause = {place for place in places if place.node in self._nodes}, cause_of(error)
        if attempt.advanced or not self._blame.excuses(
            attempt.trial.key, places, cause, lambda avoided: room(self._without(avoided), attempt.job.layout) > 0
        ):
            return False
        self._put_back(attempt, f"failed at once on {_named(places)}, and will be tried elsewhere: {cause}")
        return True

    def _fail(self, attempt: Attempt, update: Update) -> None:
        attempt.over = True
        self._blame.forget(attempt.trial.key)
        self.schedule.hear(attempt.trial.key, update)
        cause = cause_of(update.error or "")
        if DivergedError.__name__ not in cause:  # a search may well propose many such settings in a row
            self._failures_in_a_row += not attempt.advanced and attempt.trial.cell in self._sound_cells
        if self._failures_in_a_row >= _FAILURES_BEFORE_STOPPING:
            raise SweepError(
                f"{self._failures_in_a_row} trials in a row have failed at once where others had run, the last on "
                f"{_named(attempt.places)} with: {cause}\n"
                "Run the same command to go on, and add search.retry_failed=true to replace them."
            )

    def _put_back(self, attempt: Attempt, note: str = "") -> None:
        attempt.over = True
        self.schedule.put_back(attempt.trial.key)
        if note:
            self._progress.note(f"Trial {attempt.trial.number} {note}.")

    def _has_room_for(self, fit: Fit) -> bool:
        layouts = [attempt.job.layout for attempt in self.active]
        avoided = self._avoided(fit.layout)
        most = min(fit.at_once, room(self._without(avoided), fit.layout)) if avoided else fit.at_once
        if not most and not layouts:
            raise SweepError(f"There is no room for {fit.layout} without {_named(avoided)}, where trials fail.")
        alone = set(layouts) <= {fit.layout}
        return layouts.count(fit.layout) < most and (
            alone or hold_together(self._without(avoided), [*layouts, fit.layout])
        )

    def _avoided(self, layout: Layout) -> Set[Place]:
        """A doubt gives way if it leaves no room for these trials. A ban does not."""
        avoided = self._blame.avoided
        return avoided if avoided and room(self._without(avoided), layout) else self._blame.banned

    def _without(self, places: Set[Place]) -> list[Resources]:
        closed = {place.node for place in places if place.card is None}
        cards = Counter(place.node for place in places)
        nodes = self._nodes.items()
        return [{**has, "GPU": has.get("GPU", 0) - cards[node]} for node, has in nodes if node not in closed]


def _named(places: Set[Place]) -> str:
    return " and ".join(sorted(map(str, places))) or "an unknown node"
