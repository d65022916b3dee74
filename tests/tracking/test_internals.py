"""The private parts of MLflow that wdc uses. A failure here means that a release of MLflow has moved one."""

import sqlite3
from contextlib import closing

from wdc.tracking import internals


def test_the_empty_database_has_the_columns_that_follow_a_move(client, shared_home):
    with closing(sqlite3.connect(shared_home / "mlflow.db")) as database:
        for table, column in internals._PLACES:
            assert column in [row[1] for row in database.execute(f"PRAGMA table_info({table})")], (table, column)
    assert client.get_experiment("0").artifact_location == f"{(shared_home / 'artifacts').as_uri()}/0"


def test_the_servers_application_can_be_made_in_this_process(client, shared_home, monkeypatch):
    monkeypatch.setattr("os.environ", dict(internals.os.environ))
    application = internals.server_application(client.tracking_uri, shared_home / "artifacts")
    assert callable(application.middleware) and application.routes
