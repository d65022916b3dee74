"""The one durable record of a sweep: a file of JSON events that only ever grows.

Optuna's studies and MLflow's runs are rebuilt from it. An event counts once its newline is written, so a driver
that dies in the middle of a write loses that event and no other.
"""

import itertools
import json
import os
import shlex
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wdc.errors import UserError
from wdc.files import home, write_atomically
from wdc.records import EpochRecord, State, TrialRecord
from wdc.settings import nearest
from wdc.sweep.record.results import SweepRecord, SweepTrial

FORMAT_VERSION = 2
_LEDGER = "ledger.jsonl"
_LOCK = "driver.lock"


def sweep_folder(name: str) -> Path:
    """The folder that holds a sweep's ledger, studies and models."""
    if not name.strip() or len(name.encode()) > 200 or name[0] == "." or not name.isprintable() or {*name} & {*"/\\"}:
        raise UserError(f"{name!r} cannot name a sweep: use a short name with no slash and no leading dot.")
    return home() / "sweeps" / name


def unused_name(name: str) -> str:
    """A name like this one that no sweep has, quoted for a shell."""
    names = (f"{name[:150]}_{number}" for number in itertools.count(2))
    return shlex.quote(next(other for other in names if not sweep_folder(other).exists()))


def list_sweeps() -> list[str]:
    """The names of the sweeps in `WDC_HOME`."""
    return sorted(path.parent.name for path in (home() / "sweeps").glob(f"*/{_LEDGER}") if path.stat().st_size)


def find_sweep(name: str) -> SweepRecord | None:
    """A sweep as it stands now, if there is one. What a dead driver left running reads as interrupted."""
    return find_sweep_in(sweep_folder(name))


def find_sweep_in(folder: Path) -> SweepRecord | None:
    """The same for a sweep's folder, wherever it lies."""
    driven = _has_driver(folder)
    sweep, _ = _replay(folder / _LEDGER)
    if sweep and not driven:
        records: list[SweepRecord | SweepTrial] = [sweep, *sweep.trials]
        for record in records:
            if record.state == "running":
                record.state = "interrupted"
    return sweep


def read_sweep(name: str) -> SweepRecord:
    """Like `find_sweep`, but a missing sweep is the user's mistake."""
    if sweep := find_sweep(name):
        return sweep
    names = list_sweeps()
    hint = f"Did you mean {nearest(name, names)}?" if names else "Start one with `wdc sweep`."
    raise UserError(f"There is no sweep {name} in {home()}. {hint}")


def trial_folder(sweep: SweepRecord, trial: TrialRecord) -> Path:
    """Where a finished trial's files lie. Its `model` folder is what `wdc.load` takes."""
    return sweep_folder(sweep.name) / "trials" / str(trial.number)


def read_file(sweep: SweepRecord, trial: TrialRecord, name: str) -> bytes | None:
    """One of a finished trial's files, such as `details.json`."""
    path = trial_folder(sweep, trial) / name
    return path.read_bytes() if path.is_file() else None


def read_files(sweep: SweepRecord, trial: TrialRecord) -> dict[str, bytes]:
    """All of a finished trial's files, by relative path."""
    folder = trial_folder(sweep, trial)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


class Ledger:
    """The writer's side. `sweep` always says what a reader of the file would find."""

    def __init__(self, name: str, file: FileIO, sweep: SweepRecord | None) -> None:
        self._file = file
        self.sweep = sweep or SweepRecord(name=name, key=uuid.uuid4().hex)

    def declare(self, **fields: Any) -> None:
        """Set fields of the sweep's record."""
        identity = {"name": self.sweep.name, "key": self.sweep.key}
        self._append({"event": "sweep", "format_version": FORMAT_VERSION, "fields": identity | fields})

    def add_trial(self, trial: SweepTrial) -> SweepTrial:
        self._append({"event": "trial", "trial": trial.model_dump()})
        return self.sweep.trials[-1]

    def add_epoch(self, trial: SweepTrial, record: EpochRecord) -> None:
        """Record an epoch, unless it is known already: a resumed trial reports its whole history."""
        if not trial.epochs or record.epoch > trial.epochs[-1].epoch:
            # The checkpoint holds the history too, so losing this line to a power cut costs nothing.
            self._append({"event": "epoch", "number": trial.number, "record": record.model_dump()}, durable=False)

    def set_state(
        self,
        trial: SweepTrial,
        state: State,
        final: Mapping[str, float] | None = None,
        error: str | None = None,
        pruned_because: str | None = None,
    ) -> None:
        event = {"event": "state", "number": trial.number, "state": state, "final": final or {}, "error": error}
        self._append(event | {"pruned_because": pruned_because, "time": time.time()})

    def add_files(self, trial: SweepTrial, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            write_atomically(trial_folder(self.sweep, trial) / name, content)

    def _append(self, event: dict[str, Any], durable: bool = True) -> None:
        line = json.dumps(event, separators=(",", ":")).encode() + b"\n"
        start = self._file.seek(0, os.SEEK_END)
        try:
            rest = memoryview(line)
            while rest:
                rest = rest[self._file.write(rest) :]
        except BaseException:
            self._file.truncate(start)  # or the next event would be glued to a torn one
            raise
        _apply(self.sweep, json.loads(line))
        if durable:
            os.fsync(self._file.fileno())


@contextmanager
def open_ledger(name: str) -> Iterator[Ledger]:
    """Become a sweep's only driver. The system frees the lock however the process ends."""
    folder = sweep_folder(name)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=1)  # a reader holds it for an instant
    except Timeout:
        raise UserError(f"Another process is running the sweep {name}. Stop it, or use another --name.") from None
    with lock, FileIO(folder / _LEDGER, "a") as file:
        sweep, length = _replay(folder / _LEDGER)
        file.truncate(length)
        yield Ledger(name, file, sweep)


def _has_driver(folder: Path) -> bool:
    if (folder / _LEDGER).exists():
        with suppress(OSError):  # a copy that cannot be written to has no driver
            try:
                FileLock(folder / _LOCK).acquire(timeout=0.1).lock.release()
            except Timeout:
                return True
    return False


def _replay(path: Path) -> tuple[SweepRecord | None, int]:
    """The sweep that a ledger describes, and the length of its whole lines."""
    if not path.exists():
        return None, 0
    sweep, length = SweepRecord(name="", key=""), 0
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                break
            try:
                _apply(sweep, json.loads(line))
            except (ValueError, LookupError, TypeError) as error:
                raise UserError(f"Cannot read line {number} of {path}: {error}") from error
            length += len(line)
    sweep.name = path.parent.name  # the folder may have been renamed
    return (sweep if length else None), length


def _apply(sweep: SweepRecord, event: dict[str, Any]) -> None:
    if event["event"] == "sweep":
        if event["format_version"] not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"it has format {event['format_version']}, and this wdc reads up to format {FORMAT_VERSION}"
            )
        declared = SweepRecord.model_validate(event["fields"])
        for name in declared.model_fields_set:
            setattr(sweep, name, getattr(declared, name))
    elif event["event"] == "trial":
        sweep.trials.append(SweepTrial.model_validate(event["trial"]))
        sweep.trials[-1].migrate()
    elif event["event"] == "epoch":
        sweep.trials[event["number"]].epochs.append(EpochRecord.model_validate(event["record"]))
    elif not (trial := sweep.trials[event["number"]]).finished:
        trial.final, trial.error, trial.state = event["final"], event["error"], event["state"]
        trial.pruned_because, trial.ended = event.get("pruned_because"), event.get("time") if trial.finished else None
