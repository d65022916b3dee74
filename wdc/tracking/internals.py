"""Every use of a part of MLflow that it does not promise to keep. A test of each fails if a release moves it."""

import os
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Any

# In an MLmodel file. No signature allows both paths and arrays, and with this MLflow passes either on unchanged.
CHECKS_ITS_OWN_INPUTS = {"is_signature_from_type_hint": True}
_SQL_STORE = "mlflow.store.tracking.sqlalchemy_store"
# The columns in which MLflow records an absolute place. It has no call that changes them.
_PLACES = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def follow_move(database: Path, artifacts: Path) -> None:
    """Point the database at the artifacts beside it, if it still points at where they were."""
    new = artifacts.as_uri()
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        # The default experiment is made with the database, in a folder below the artifacts' root.
        found = connection.execute("SELECT artifact_location FROM experiments WHERE experiment_id = 0").fetchone()
        old = found[0].removesuffix("/0") if found else new
        if old == new or not (old.startswith("file:") and old.endswith(f"/{artifacts.name}")):
            return
        for table, column in _PLACES:
            connection.execute(
                f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                {"old": old, "new": new},
            )


def import_sql_store() -> Any:
    """The class through which MLflow's client uses a database. It takes as long to import as the rest of MLflow."""
    return import_module(_SQL_STORE).SqlAlchemyStore


def empty_database(artifacts: Path) -> bytes:
    """MLflow's schema, built in memory: on disk each migration waits for a sync, and a kill leaves half a schema."""
    engine = import_sql_store()("sqlite:///:memory:", artifacts.as_uri()).engine
    try:
        with closing(engine.raw_connection()) as connection:
            return connection.serialize()
    finally:
        engine.dispose()


def server_application(uri: str, artifacts: Path) -> Any:
    """The web application that `mlflow server` runs."""
    from mlflow.server import ARTIFACT_ROOT_ENV_VAR, BACKEND_STORE_URI_ENV_VAR
    from mlflow.server.fastapi_app import create_fastapi_app

    os.environ.update({BACKEND_STORE_URI_ENV_VAR: uri, ARTIFACT_ROOT_ENV_VAR: artifacts.as_uri()})
    return create_fastapi_app()
