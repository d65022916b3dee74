"""Find and open the MLflow store. MLflow is imported only once its outside calls are switched off."""

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Self

from wdc.files import home, write_atomically
from wdc.tracking.internals import empty_database, follow_move, import_sql_store
from wdc.tracking.redact import redact

if TYPE_CHECKING:
    from mlflow import MlflowClient

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # it logs the errors that it raises, unredacted and at every retry
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}


@dataclass(frozen=True)
class Store:
    """Where runs are recorded: `MLFLOW_TRACKING_URI` if it is set, or else SQLite under `folder`."""

    folder: Path
    given_uri: str | None = None

    @classmethod
    def current(cls) -> Self:
        """The store that the environment names now."""
        return cls(home(), os.environ.get("MLFLOW_TRACKING_URI") or None)

    def __str__(self) -> str:
        return redact(self.given_uri or str(self.folder / "mlflow.db"))

    @property
    def is_server(self) -> bool:
        """Whether this is a tracking server, which has its own UI and decides where artifacts go."""
        return (self.given_uri or "").startswith(("http://", "https://", "databricks"))

    @property
    def artifacts(self) -> Path:
        """The root of the artifacts of a database that is used without a server."""
        return self.folder / "artifacts"

    @property
    def uri(self) -> str:
        """The tracking URI, credentials included."""
        from sqlalchemy import URL

        return self.given_uri or URL.create("sqlite", database=str(self.folder / "mlflow.db")).render_as_string()

    @property
    def sqlite_file(self) -> Path | None:
        """The database's file, if it is SQLite."""
        from sqlalchemy import make_url

        database = make_url(self.uri).database if self.uri.startswith("sqlite:///") else None
        return Path(database).resolve() if database else None

    def import_mlflow(self) -> None:
        """Load what `open` needs, without touching the store."""
        for name, value in QUIET.items():
            os.environ.setdefault(name, value)
        # MLflow would resend a request whose answer was lost, and so create a run twice. The recorder looks first.
        os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] = "0"
        import_module("mlflow")
        if not self.is_server:
            import_sql_store()

    def open(self) -> "MlflowClient":
        """A client, with a new SQLite file if there is none. The store follows WDC_HOME to a new place."""
        self.import_mlflow()
        from filelock import FileLock
        from mlflow import MlflowClient

        if (file := self.sqlite_file) and not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{file}.lock"):
                if not file.exists():
                    write_atomically(file, empty_database(self.artifacts))
        if file and file == (self.folder / "mlflow.db").resolve():
            follow_move(file, self.artifacts)
        return MlflowClient(self.uri)

    def experiment_name(self, name: str) -> str:
        """What this store calls an experiment. Databricks takes only absolute paths."""
        in_workspace = (self.given_uri or "").startswith("databricks") and not name.startswith("/")
        return f"/Shared/{name}" if in_workspace else name

    def experiment_id(self, client: "MlflowClient", name: str) -> str:
        """The id of the active experiment of that name, which is created if need be."""
        experiment = client.get_experiment_by_name(name)
        if experiment and experiment.lifecycle_stage == "active":
            return experiment.experiment_id
        if experiment:
            # A deleted experiment keeps its name taken, and only an active one can be renamed.
            client.restore_experiment(experiment.experiment_id)
            client.rename_experiment(experiment.experiment_id, f"{name} (deleted {experiment.experiment_id})")
            client.delete_experiment(experiment.experiment_id)
        location = None if self.is_server else self.artifacts.as_uri()
        # Without this tag the UI asks whether the experiment holds language-model traces.
        return client.create_experiment(name, location, {"mlflow.experimentKind": "custom_model_development"})
