"""Write each event to the ledger first, then pass it on to all that mirror the ledger."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from wdc.records import Standing, State
from wdc.sweep.record.checkpoints import Storage
from wdc.sweep.record.ledger import Ledger, read_files, sweep_folder
from wdc.sweep.record.results import Progress, SweepTrial, standings
from wdc.sweep.record.run_ids import read_run_ids, write_run_ids
from wdc.sweep.record.updates import Update, checkpoint_name
from wdc.sweep.search.studies import Journal
from wdc.sweep.study.plan import Plan

if TYPE_CHECKING:
    from wdc.tracking import Recorder

_SUMMARY_SECONDS = 20.0  # the parent run's summary reads every trial


class Books(ExitStack):
    """The records of one run of a sweep. Leaving the `with` block waits for MLflow to catch up."""

    def __init__(self, plan: Plan, declaration: Mapping[str, Any], ledger: Ledger, progress: Progress) -> None:
        super().__init__()
        self.sweep, self.progress = ledger.sweep, progress
        self.storage = Storage.of(ledger.sweep, plan.cluster.storage)
        self._plan, self._declaration, self._ledger = plan, declaration, ledger
        self._journal: Journal | None = None
        self._recorder: Recorder | None = None
        self._summarised = 0.0
        self._standings: dict[str, Standing] = {}
        self._unnoted: list[SweepTrial] = []  # failed trials whose run ids `wdc status` does not know yet

    def begin(self) -> None:
        """Declare the plan, and bring the mirrors up to date. A sweep that is refused before this leaves no trace."""
        if self._journal:
            return
        self._ledger.declare(**self._declaration, state="running", error=None)
        self._journal = Journal(sweep_folder(self.sweep.name), self._plan.space, self.sweep.objectives)
        if self._plan.config.tracking.enabled:
            from wdc.tracking import Recorder

            self.callback(self._note_run_ids)
            self._recorder = self.enter_context(Recorder(self.sweep.name, self.sweep.key, self.sweep.shared_terms))
        self._summarise("running")
        self._interrupt_trials()  # those of a driver that was killed
        for trial in self.sweep.trials:
            self._journal.add(trial)
            self._sync(trial)

    def add(self, trial: SweepTrial) -> SweepTrial:
        trial = self._ledger.add_trial(trial)
        self._announce(trial)
        return trial

    def resume(self, trial: SweepTrial) -> None:
        if trial.state != "running":
            self._ledger.set_state(trial, "running")
            self._announce(trial)

    def record(self, trial: SweepTrial, update: Update) -> None:
        if update.note:
            self.progress.note(f"Trial {trial.number} {update.note}.")
            return
        for record in update.epochs:
            self._ledger.add_epoch(trial, record)
        if update.state != "running":
            # A trial that lost its checkpoint has run its epochs again, and the ledger keeps their first values.
            rerun = update.epochs[-1].metrics if update.epochs and update.epochs[-1] != trial.epochs[-1] else {}
            self._ledger.add_files(trial, update.files)
            reason = self._why_pruned(trial) if update.state == "pruned" else None
            self._ledger.set_state(trial, update.state, rerun | update.final, update.error, reason)
            self.storage.delete(checkpoint_name(trial.key))
            if self._journal:
                self._journal.add(trial)
            if time.monotonic() - self._summarised > _SUMMARY_SECONDS:
                self._summarise("running")
        self._announce(trial)
        if self._recorder:
            self._unnoted += [trial] if update.state == "failed" else []
            if self._unnoted and self._recorder.run_id(self._unnoted[0].key):
                self._note_run_ids()

    def _interrupt_trials(self) -> None:
        for trial in self.sweep.trials:
            if trial.state == "running":
                with suppress(OSError):  # on a full disk, readers find it interrupted once the driver has gone
                    self._ledger.set_state(trial, "interrupted")
                trial.state = "interrupted"
                self._sync(trial)

    def end(self, state: State, error: str | None = None) -> None:
        """Record how the run ended, if it began and has not ended yet."""
        if not self._journal or self.sweep.state != "running":
            return
        self._interrupt_trials()
        with suppress(OSError):
            self._ledger.declare(state=state, error=error)
        self.sweep.state = state
        self._summarise(state)

    def tidy(self) -> None:
        """Delete all checkpoints but those of unfinished trials. No worker may be running."""
        self.storage.keep_only({checkpoint_name(trial.key) for trial in self.sweep.trials if not trial.finished})

    def _announce(self, trial: SweepTrial) -> None:
        self._sync(trial)
        self.progress.changed(self.sweep, trial)

    def _sync(self, trial: SweepTrial) -> None:
        if self._recorder:
            files = partial(read_files, self.sweep, trial) if trial.state != "failed" else None
            self._recorder.sync(trial, files, self._standings.get(trial.key, Standing()))

    def _summarise(self, state: State) -> None:
        self._summarised = time.monotonic()
        if not self._recorder:
            return
        former, self._standings = self._standings, standings(self.sweep)
        for trial in self.sweep.trials:
            if former.get(trial.key) != self._standings.get(trial.key):
                self._sync(trial)
        leaders = {trial.key: trial for trial in self.sweep.trials if trial.key in self._standings}
        best = {leaders[key].cell: leaders[key] for key, standing in self._standings.items() if standing.best}
        self._recorder.sync_parent(state, self.sweep.trials, best, self._standings)

    def _why_pruned(self, trial: SweepTrial) -> str:
        objective = self.sweep.objectives[0]
        own = f"its {objective.name} of {objective.value(trial):.3g}"
        if self._plan.search.pruner == "hyperband":
            return f"{own} was not among the best that Hyperband had seen at that epoch"
        return f"{own} was worse than the median of its cell's complete trials at that epoch"

    def _note_run_ids(self) -> None:
        if recorder := self._recorder:
            found = {trial.key: run_id for trial in self.sweep.trials if (run_id := recorder.run_id(trial.key))}
            write_run_ids(self.sweep, read_run_ids(self.sweep) | found)
            self._unnoted = [trial for trial in self._unnoted if trial.key not in found]
