"""The folder of one `wdc train` run: its record, its checkpoint while it lasts, and its results."""

import hashlib
import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from wdc.errors import UserError
from wdc.files import home, write_atomically
from wdc.records import TrialRecord
from wdc.settings import differences

_RESULTS = ("model/model.json", "model/model.safetensors", "details.json", "samples.png")
_FREE_TO_CHANGE = ("tracking.", "train.threads", "train.device", "data.source", "data.archive")


class _Stored(BaseModel):
    format_version: Literal[1] = 1
    trial: TrialRecord
    reported: bool = False
    """Whether the finished run has reached its user and MLflow. Until then the same command takes it up again."""


@dataclass
class RunFolder:
    path: Path
    record: TrialRecord

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    def save(self, reported: bool = False) -> None:
        stored = _Stored(trial=self.record, reported=reported)
        write_atomically(self.path / "run.json", stored.model_dump_json().encode())

    def complete(self, metrics: dict[str, float], files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            write_atomically(self.path / name, content)
        self.record.final, self.record.state = metrics, "complete"
        self.save()
        self.checkpoint.unlink(missing_ok=True)

    def results(self) -> dict[str, bytes]:
        return {name: (self.path / name).read_bytes() for name in _RESULTS if (self.path / name).exists()}


@contextmanager
def open_run(
    out: Path | None, settings: dict[str, Any], params: dict[str, Any], fingerprint: str
) -> Iterator[RunFolder]:
    """Hold a run's folder: `out`, or else the first unfinished one under WDC_HOME that has the same settings."""
    new = TrialRecord(key=uuid.uuid4().hex, settings=settings, params=params, data_fingerprint=fingerprint)
    digest = hashlib.sha256(json.dumps(_identity(new), sort_keys=True).encode()).hexdigest()[:10]
    for attempt in count(1):
        path = out.expanduser().resolve() if out else home() / "runs" / f"{digest}-{attempt}"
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
                yield RunFolder(path, _continued(path, stored, new))
                return
        finally:
            lock.release()


def _identity(record: TrialRecord) -> dict[str, Any]:
    fixed = {name: value for name, value in record.params.items() if not name.startswith(_FREE_TO_CHANGE)}
    return fixed | {"the data": record.data_fingerprint}


def _read(path: Path) -> _Stored | None:
    try:
        return _Stored.model_validate_json((path / "run.json").read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise UserError(
            f"{path / 'run.json'} is not a run that this release can read. Choose another --out."
        ) from error


def _continued(path: Path, stored: _Stored | None, new: TrialRecord) -> TrialRecord:
    if stored is None:
        if taken := [name for name in (*_RESULTS, "checkpoint.safetensors") if (path / name).exists()]:
            raise UserError(f"{path} already holds {taken[0]}, which would be overwritten. Choose another --out.")
        return new
    if changes := differences(_identity(stored.trial), _identity(new)):
        raise UserError("\n  ".join([f"{path} holds a run with other settings. Choose another --out.", *changes]))
    return stored.trial
