"""Record trials to MLflow without ever making the caller wait for it."""

import json
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from wdc.records import Standing, State, TrialRecord
from wdc.tracking.artifacts import sweep_files, trial_files
from wdc.tracking.content import Content, Files, Summary, digest, sweep_content, trial_content
from wdc.tracking.outbox import Outbox, UnreachableError
from wdc.tracking.redact import redact, redact_message
from wdc.tracking.store import Store

if TYPE_CHECKING:
    from wdc.tracking.mirror import Mirror

_FINAL_STATES = ("complete", "pruned", "failed")
_UNPLACED = Standing()
_RUNNING_DELAY = 5.0  # so that fast epochs share a request, and a short trial needs only one
_STALL_SECONDS = 180.0  # room for MLflow's import and a new store on a busy machine


class Recorder:
    """Mirrors trial records into the runs of an experiment, nested under a parent run if `parent_key` is given.

    Leaving the `with` block waits for as long as records keep arriving, but only `patience` seconds for a store
    that fails. Nothing is lost then: a later recorder that is given the same records delivers the rest.
    """

    def __init__(
        self,
        experiment: str,
        parent_key: str | None = None,
        parent_params: Mapping[str, Any] | None = None,
        *,
        patience: float = 10.0,
    ) -> None:
        self._store = Store.current()
        self._experiment = experiment
        self._parent_key = parent_key
        self._parent_params = dict(parent_params or {})
        self._patience = patience
        self._began = time.time()  # or when the earliest trial did
        self._mirror: Mirror | None = None
        self._files: dict[str, Files] = {}
        self._problem = ""
        self._outbox = Outbox(partial(self._deliver, lambda mirror: None), self._note_failure)

    def __enter__(self) -> Self:
        self._outbox.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._outbox.close(self._patience, _STALL_SECONDS)
        if not self.delivered:
            _warn(
                f"{len(self._outbox)} run(s) are not up to date in MLflow at {self._store} "
                f"({self._problem or 'no answer'}). Run the same command again to deliver them."
            )

    @property
    def delivered(self) -> bool:
        """Whether MLflow holds everything that was synced."""
        return len(self._outbox) == 0

    def sync(self, trial: TrialRecord, files: Files | None = None, standing: Standing = _UNPLACED) -> None:
        """Have the trial's run mirror the record as it is now.

        `files` gives the model and the details by artifact name. The background thread calls it once the state
        is final, unless the run already has them.
        """
        self._began = min(self._began, trial.started or self._began)
        if trial.state not in _FINAL_STATES:
            files = None
        elif files := files or self._files.get(trial.key):
            self._files[trial.key] = files  # in case a later call without them takes this one's place in the queue
        snapshot = json.dumps(trial.model_dump(), sort_keys=True, default=str)
        push = partial(self._push_trial, trial.key, snapshot, files, standing)
        self._outbox.put(trial.key, partial(self._deliver, push), _RUNNING_DELAY if trial.state == "running" else 0)

    def sync_parent(
        self,
        state: State,
        trials: Sequence[TrialRecord],
        best: Mapping[str, TrialRecord],
        standings: Mapping[str, Standing] | None = None,
    ) -> None:
        """Have the parent run show the sweep's state and summary and, once the sweep has ended, its figures."""
        best = {redact(cell): trial for cell, trial in best.items()}
        content = self._parent_content(Summary(state, trials, best, standings or {}))
        files = None
        if best and state in _FINAL_STATES:  # a driver that is being stopped has no time to draw
            files = partial(sweep_files, {cell: trial.model_copy(deep=True) for cell, trial in best.items()})
        self._outbox.put(content.key, partial(self._deliver, partial(_push_parent, content, files)))

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until all is delivered, or for `timeout` seconds. Returns whether it is."""
        return self._outbox.flush(timeout)

    def run_id(self, key: str) -> str | None:
        """The id of the run of a trial, or of the parent, once it has been delivered."""
        known = self._mirror.known.get(key) if self._mirror else None
        return known.run_id if known else None

    def _parent_content(self, summary: Summary) -> Content:
        if self._parent_key is None:
            raise ValueError("This recorder was given no parent_key.")
        return sweep_content(self._parent_key, self._experiment, self._parent_params, self._began, summary)

    def _deliver(self, push: Callable[["Mirror"], None]) -> None:
        """Run `push`, and tell a failure of the whole store from a failure of this one record."""
        try:
            mirror = self._mirror = self._mirror or self._connect()
        except Exception as error:
            raise UnreachableError(error) from error
        try:
            push(mirror)
        except Exception:
            try:
                if not mirror.is_active():
                    self._mirror = None
            except Exception as error:
                raise UnreachableError(error) from error
            raise

    def _connect(self) -> "Mirror":
        client = self._store.open()
        from wdc.tracking.mirror import Mirror

        return Mirror(client, self._store, self._experiment, preload=self._parent_key is not None)

    def _push_trial(self, key: str, snapshot: str, files: Files | None, standing: Standing, mirror: "Mirror") -> None:
        parent_id = None
        if self._parent_key is not None:
            if self._parent_key not in mirror.known:
                _push_parent(self._parent_content(Summary("running", [], {}, {})), None, mirror)
            parent_id = mirror.known[self._parent_key].run_id
        version = digest(f"{parent_id}{snapshot}{standing}")
        if not mirror.is_current(key, version, needs_files=files is not None):
            trial = TrialRecord.model_validate(json.loads(snapshot))
            artifacts = partial(trial_files, trial, files) if files else None
            mirror.push(trial_content(trial, parent_id is not None, standing), version, artifacts, parent_id)
        if files:
            self._files.pop(key, None)

    def _note_failure(self, error: Exception) -> None:
        problem = " ".join(redact_message(str(error) or repr(error)).split())[:300]
        if self._store.is_server and re.search(r"\b403\b|Invalid Host header", problem):
            problem += (
                ". A server that is reached by name must be started with "
                f"--allowed-hosts {urlsplit(self._store.given_uri or '').netloc.rpartition('@')[2]}"
            )
        if not self._problem:
            _warn(f"Cannot record to MLflow at {self._store} just now ({problem}). Work goes on, and so do retries.")
        self._problem = problem


def _push_parent(content: Content, files: Files | None, mirror: "Mirror") -> None:
    version = digest(repr(content))
    if not mirror.is_current(content.key, version, needs_files=False):
        mirror.push(content, version, files)


def _warn(message: str) -> None:
    print(f"wdc: {message}", file=sys.stderr)
