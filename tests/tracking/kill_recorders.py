"""Record one sweep from process after process, each killed around a commit, and print how many were killed.

The processes are forks, so MLflow is imported only once.
"""

import itertools
import os
import signal
import sys

import mlflow.store.tracking.sqlalchemy_store  # noqa: F401
from sqlalchemy import Engine, event

import wdc.figures.cells  # noqa: F401
from tests.figures.examples import trial
from tests.tracking.checks import FILES
from wdc.tracking import Recorder


def record(experiment, writes_allowed):
    writes = []

    @event.listens_for(Engine, "after_cursor_execute")
    def note_write(connection, cursor, statement, *rest):
        connection.info["wrote"] = connection.info.get("wrote") or statement.startswith(("INSERT", "UPDATE"))

    @event.listens_for(Engine, "commit")
    def die_before_commit(connection):
        if connection.info.pop("wrote", False):
            writes.append(1)
            if len(writes) > writes_allowed:
                os.kill(os.getpid(), signal.SIGKILL)

    trials = [trial("a"), trial("b")]
    with Recorder(experiment, "parent") as recorder:
        for one in trials:
            recorder.sync(one, lambda: FILES)
        recorder.sync_parent("complete", trials, {"cell": trials[0]})
    return recorder.delivered


for killed in itertools.count():
    if (child := os.fork()) == 0:
        os._exit(0 if record(sys.argv[1], writes_allowed=1 + killed // 30) else 1)
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        print(killed)
        sys.exit(status)
