"""Keep the MLflow store in WDC_HOME working after that folder is moved or copied."""

import sqlite3
from contextlib import closing
from pathlib import Path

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
