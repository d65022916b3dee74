"""Read a recorded trial back: its settings, to replay it, and its model, to use it."""

import json
import tempfile
from pathlib import Path
from typing import Any

from wdc.config import Config
from wdc.errors import UserError
from wdc.records import RESULT_FILES, TrialRecord
from wdc.tracking.content import FORMAT_VERSION, SETTINGS_FILE, SWEEP_TAG, TRIAL_TAG
from wdc.tracking.redact import redact_message
from wdc.tracking.store import Store


def fetch_settings(run_id: str) -> dict[str, Any]:
    """The dotted settings that repeat a run's trial."""
    with tempfile.TemporaryDirectory(prefix="wdc-") as folder:
        stored = json.loads(_download(run_id, SETTINGS_FILE, "settings", Path(folder)).read_bytes())
    if stored.get("format_version") != FORMAT_VERSION:
        raise UserError(f"Run {run_id} was recorded by a newer version of wdc.")
    return stored["settings"]


def fetch_record(run_id: str) -> TrialRecord:
    """A run's trial, with the last value of each metric in place of its epochs."""
    settings = fetch_settings(run_id)
    run = Store.current().open().get_run(run_id).data
    params = {name: run.params.get(name, settings[name]) for name in settings}  # as text, and only those that applied
    typed = Config.build(params).flat()
    record = TrialRecord(
        key=run.tags[TRIAL_TAG],
        cell=run.tags.get("wdc.cell", ""),
        settings=settings,
        params={name: typed[name] for name in params},
        data_fingerprint=run.tags.get("wdc.data_fingerprint", ""),
        state=run.tags.get("wdc.state", "running"),
        final=run.metrics,
    )
    record.migrate()
    return record


def fetch_results(run_id: str, into: Path) -> TrialRecord:
    """Download a run's result files, without its model, into a folder, and return its record."""
    record, client = fetch_record(run_id), Store.current().open()
    for file in client.list_artifacts(run_id):
        if file.path in RESULT_FILES:
            _download(run_id, file.path, "results", into)
    return record


def fetch_model(run_id: str, into: Path) -> Path:
    """Download a run's model below `into`, and return the folder that holds `model.json`."""
    return _download(run_id, "model", "model", into)


def _download(run_id: str, artifact: str, what: str, into: Path) -> Path:
    store = Store.current()
    unknown = UserError(f"There is no run {run_id} in {store}. Check the id, WDC_HOME and MLFLOW_TRACKING_URI.")
    if not (run_id.isascii() and run_id.isalnum()) or (store.sqlite_file and not store.sqlite_file.exists()):
        raise unknown
    try:
        client = store.open()
        tags = client.get_run(run_id).data.tags
        if any(file.path == artifact for file in client.list_artifacts(run_id)):
            into.mkdir(parents=True, exist_ok=True)
            return Path(client.download_artifacts(run_id, artifact, str(into)))
    except Exception as error:  # each kind of database and artifact store raises its own
        if getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST":
            raise unknown from None
        raise UserError(f"Cannot read run {run_id} from {store}: {redact_message(str(error))}") from None
    if SWEEP_TAG in tags:
        raise UserError(f"Run {run_id} is the parent run of a sweep. Give the id of one of its trials.")
    if TRIAL_TAG not in tags:
        raise UserError(f"Run {run_id} was not recorded by wdc.")
    raise UserError(f"Run {run_id} has no {what}; its state is {tags.get('wdc.state')}.")
