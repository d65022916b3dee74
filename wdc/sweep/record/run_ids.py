"""A note of each trial's run id in MLflow, so that `wdc status` can give it without opening the store."""

import json
from collections.abc import Mapping
from contextlib import suppress

from wdc.files import write_atomically
from wdc.sweep.record.ledger import sweep_folder
from wdc.sweep.record.results import SweepRecord

_FILE = "mlflow_runs.json"


def write_run_ids(sweep: SweepRecord, by_key: Mapping[str, str]) -> None:
    with suppress(OSError):  # only a copy: the ledger is what reports a full disk
        write_atomically(sweep_folder(sweep.name) / _FILE, json.dumps(by_key).encode())


def read_run_ids(sweep: SweepRecord) -> dict[str, str]:
    """By the trials' keys. Each run of the sweep writes the note anew, so a missing or damaged one reads as empty."""
    with suppress(OSError, ValueError):
        return json.loads((sweep_folder(sweep.name) / _FILE).read_bytes())
    return {}
