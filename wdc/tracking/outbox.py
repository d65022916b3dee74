"""A queue that one background thread works off, so that a slow or absent server never holds up training."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

ROUND_SECONDS = 0.25
RETRY_SECONDS = 2.0
LONGEST_DELAY = 30.0


class UnreachableError(Exception):
    """Nothing at all can be delivered for now, as opposed to one job having failed."""


@dataclass
class _Job:
    deliver: Callable[[], None]
    failures: int = 0
    due: float = 0.0


class Outbox:
    """Runs the newest job of each key until it succeeds. A job that fails waits without holding up the others."""

    def __init__(self, prepare: Callable[[], object], on_error: Callable[[Exception], None]) -> None:
        self._prepare = prepare
        self._on_error = on_error
        self._jobs: dict[str, _Job] = {}
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._work, name="wdc-tracking", daemon=True)
        self._waiters = 0
        self._outages = 0
        self._last_success = 0.0
        self._closed = False

    def __len__(self) -> int:
        return len(self._jobs)

    def start(self) -> None:
        """Start the thread, which runs `prepare` while there is nothing to deliver yet."""
        with self._changed:
            if self._thread.ident is None:
                self._thread.start()

    def put(self, key: str, deliver: Callable[[], None], delay: float = 0.0) -> None:
        """Queue a job in place of the key's waiting one. It is due after `delay`, or when that one was."""
        with self._changed:
            due = time.monotonic() + delay
            self._jobs[key] = _Job(deliver, due=min(due, self._jobs[key].due) if key in self._jobs else due)
        self.start()

    def flush(self, timeout: float | None) -> bool:
        """Deliver and retry without delay. Returns whether all was delivered in time."""
        with self._changed:
            self._waiters += 1
            self._changed.notify_all()
            try:
                return self._changed.wait_for(lambda: not self._jobs, timeout)
            finally:
                self._waiters -= 1

    def close(self, patience: float, stall: float) -> None:
        """Flush while jobs succeed, and stop after `patience` seconds of failures or `stall` without an outcome."""
        start = last_healthy = time.monotonic()
        try:
            while not self.flush(0.5):
                with self._changed:
                    now, progress = time.monotonic(), max(start, self._last_success)
                    if not (self._outages or all(job.failures for job in self._jobs.values())):
                        last_healthy = now
                if now - max(last_healthy, progress) > patience or now - progress > max(stall, patience):
                    break
        finally:
            with self._changed:
                self._closed = True
                self._changed.notify_all()

    def _work(self) -> None:
        self._attempt(self._prepare)
        while not self._closed:
            with self._changed:
                now = time.monotonic()
                due = [key for key, job in self._jobs.items() if self._waiters or job.due <= now]
            succeeded = self._round(due)
            if due and not succeeded:
                time.sleep(0.5)  # a flush cuts the wait below short, and must not make the retries spin
            with self._changed:
                self._changed.wait_for(lambda: self._closed or (self._waiters and self._jobs), _delay(self._outages))

    def _round(self, keys: list[str]) -> bool:
        """Try each key's job once, unless there is an outage. Returns whether all succeeded."""
        all_succeeded = True
        for key in keys:
            job = self._jobs[key]
            succeeded = self._attempt(job.deliver)
            all_succeeded &= succeeded
            with self._changed:
                if succeeded:
                    self._last_success = time.monotonic()
                    if self._jobs[key] is job:
                        del self._jobs[key]
                    if not self._jobs:
                        self._changed.notify_all()
                else:
                    job.failures += 1
                    job.due = time.monotonic() + _delay(job.failures)
            if self._outages or self._closed:
                break
        return all_succeeded

    def _attempt(self, action: Callable[[], object]) -> bool:
        try:
            action()
        except Exception as error:
            self._outages = self._outages + 1 if isinstance(error, UnreachableError) else 0
            self._on_error(error)
            return False
        self._outages = 0
        return True


def _delay(failures: int) -> float:
    return min(RETRY_SECONDS * (1 + failures), LONGEST_DELAY) if failures else ROUND_SECONDS
