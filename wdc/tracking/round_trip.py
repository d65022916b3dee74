"""Try the MLflow store with a run that is written, read back and deleted."""

import tempfile
from pathlib import Path

from wdc.tracking.store import Store

_EXPERIMENT = "wdc doctor"


def round_trip() -> str:
    """Raises if the store refuses a run, a metric or a file. One deleted experiment is left, and used again."""
    store = Store.current()
    client, name = store.open(), store.experiment_name(_EXPERIMENT)
    if (earlier := client.get_experiment_by_name(name)) and earlier.lifecycle_stage != "active":
        client.restore_experiment(earlier.experiment_id)
    experiment = store.experiment_id(client, name)
    try:
        run = client.create_run(experiment).info.run_id
        client.log_metric(run, "probe", 1)
        client.log_text(run, "probe", "probe.txt")
        client.set_terminated(run)
        with tempfile.TemporaryDirectory() as folder:
            text = Path(client.download_artifacts(run, "probe.txt", folder)).read_text()
        if (client.get_run(run).data.metrics, text) != ({"probe": 1}, "probe"):
            raise OSError(f"{store} does not give back what it was given.")
    finally:
        client.delete_experiment(experiment)
    return f"{store} keeps runs, metrics and files"
