"""The folder of one `wdc train` run: its record, its checkpoint while it lasts, and its results."""

import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from wdc.config.stored import by_content, code_changes, fixed
from wdc.errors import UserError
from wdc.files import home, write_atomically
from wdc.records import MODEL_FILES, RESULT_FILES, TrialRecord
from wdc.settings import differences

_RECORD, _CHECKPOINT = "run.json", "checkpoint.safetensors"

Fingerprint = Callable[[dict[str, Any]], str]
"""Gives the fingerprint of the data that some settings name."""


class _Stored(BaseModel):
    format_version: Literal[1, 2] = 2
    trial: TrialRecord
    reported: bool = False
    """Whether the finished run has reached its user and MLflow. Until then the same command takes it up again."""


@dataclass
class RunFolder:
    path: Path
    record: TrialRecord

    @property
    def checkpoint(self) -> Path:
        return self.path / _CHECKPOINT

    def save(self, reported: bool = False) -> None:
        stored = _Stored(trial=self.record, reported=reported)
        write_atomically(self.path / _RECORD, stored.model_dump_json().encode())

    def complete(self, metrics: dict[str, float], files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            write_atomically(self.path / name, content)
        self.record.final, self.record.state, self.record.ended = metrics, "complete", time.time()
        self.save()
        self.checkpoint.unlink(missing_ok=True)

    def results(self) -> dict[str, bytes]:
        return {name: (self.path / name).read_bytes() for name in RESULT_FILES if (self.path / name).exists()}


def read_run(folder: Path) -> TrialRecord:
    """The record in an `--out` folder."""
    if not (stored := _read(folder)):
        raise UserError(f"{folder} holds no run: it has no {_RECORD}.")
    return stored.trial


def check_out(out: Path, data_places: list[Path]) -> Path:
    """The absolute `--out` folder. Refuses one that results cannot be written to, or that would be read as data."""
    out = out.expanduser().resolve()
    for place in data_places:
        if place.is_dir() and out.is_relative_to(place) and not _is_passed_over(out, place):
            raise UserError(f"--out {out} lies in the data folder {place}, and would be read as data. Choose another.")
    for file in (out / name for name in (*RESULT_FILES, _RECORD, _CHECKPOINT)):
        blocking = [
            folder for folder in file.parents if folder.is_file() or (folder.is_symlink() and not folder.exists())
        ]
        if blocking or file.is_dir():
            raise UserError(
                f"Cannot write {file}, because {(blocking or [file])[0]} is in the way. Choose another --out."
            )
    return out


@contextmanager
def open_run(out: Path | None, new: TrialRecord, fingerprint: Fingerprint) -> Iterator[RunFolder]:
    """Hold a run's folder: `out`, or else an unfinished one under WDC_HOME that `new` continues, or else a new one."""
    for path in [out] if out else [*_unreported(new, fingerprint), home() / "runs" / new.key[:12]]:
        lock = FileLock(path / ".lock", blocking=False)
        try:
            path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            if out:
                raise UserError(f"Another wdc train is using {path}.") from None
            continue
        except OSError as error:
            raise UserError(f"Cannot write to {path}: {error}") from error
        try:
            stored = _read(path)
            if out or not (stored and stored.reported):
                yield RunFolder(path, _continued(path, stored, new, fingerprint))
                return
        finally:
            lock.release()


def require_unused(path: Path) -> None:
    if taken := [name for name in (_RECORD, *RESULT_FILES, _CHECKPOINT) if (path / name).exists()]:
        raise UserError(f"{path} already holds {taken[0]}, which would be overwritten. Choose another --out.")


def _is_passed_over(out: Path, place: Path) -> bool:
    """Hidden folders and WDC_HOME are never read as data."""
    in_home = out.is_relative_to(home()) and not place.is_relative_to(home())
    return in_home or any(part.startswith(".") for part in out.relative_to(place).parts)


def _changes(old: TrialRecord, new: TrialRecord, fingerprint: Fingerprint) -> list[str]:
    """What keeps `new` from going on with `old`."""
    params = new.params | old.kept_by(new)
    was, now = (by_content(fixed(each), old.code) for each in (old.params, params))
    was = {name: value for name, value in was.items() if value is not None or new.settings[name] is not None}
    if changes := differences(was, now) + code_changes(old.code, new.code):
        return changes
    return differences(
        {"the data's fingerprint": old.data_fingerprint}, {"the data's fingerprint": fingerprint(params)}
    )


def _unreported(new: TrialRecord, fingerprint: Fingerprint) -> Iterator[Path]:
    for file in sorted((home() / "runs").glob(f"*/{_RECORD}")):
        with suppress(OSError, UserError):  # another run that is damaged is no obstacle to this one
            if file.read_bytes().endswith(b'"reported":true}'):  # quicker than parsing every run that was ever made
                continue
            old = read_run(file.parent)
            if not (_changes(old, new, fingerprint) or _lacks_its_model(file.parent, old)):
                yield file.parent


def _read(path: Path) -> _Stored | None:
    try:
        stored = _Stored.model_validate(json.loads((path / _RECORD).read_bytes()))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        raise UserError(f"{path / _RECORD} is not a run that this release can read.") from error
    stored.trial.migrate()
    return stored


def _lacks_its_model(path: Path, record: TrialRecord) -> bool:
    return record.state == "complete" and not all((path / name).exists() for name in MODEL_FILES)


def _continued(path: Path, stored: _Stored | None, new: TrialRecord, fingerprint: Fingerprint) -> TrialRecord:
    if stored is None:
        require_unused(path)
        return new
    old = stored.trial
    if changes := _changes(old, new, fingerprint):
        raise UserError("\n  ".join([f"{path} holds a run with other settings. Choose another --out.", *changes]))
    if _lacks_its_model(path, old):
        raise UserError(f"{path} holds a finished run whose model is gone. To train it again, choose another --out.")
    if old.state != "complete":
        old.params, old.code = new.params | old.kept_by(new), new.code
    return old
