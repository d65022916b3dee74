"""The checks of the places that results go to: WDC_HOME and MLflow."""

import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

from wdc.doctor.finding import Finding, tried
from wdc.files import home, write_atomically
from wdc.tracking.round_trip import round_trip

_GIB = 2**30


def check_records() -> list[Finding]:
    return [
        tried("storage", _home, "Set WDC_HOME to a folder that you can write to, on a disk that supports file locks."),
        tried("mlflow", round_trip, "Check MLFLOW_TRACKING_URI and its credentials, or else WDC_HOME."),
    ]


def _home() -> Finding:
    home().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".doctor-", dir=home()) as folder, FileLock(Path(folder, "lock"), 10):
        write_atomically(Path(folder, "probe"), bytes(2**20))
    free = shutil.disk_usage(home()).free
    detail = f"{home()} takes files and locks, and has {free / _GIB:.1f} GiB free"
    if free < 2 * _GIB:
        return Finding("storage", "warning", detail, "Decoded data and models need room. Free some, or move WDC_HOME.")
    return Finding("storage", "ok", detail)
