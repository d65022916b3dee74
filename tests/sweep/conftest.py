import itertools
import socket
import sys

import pytest
from pyarrow import fs

from tests.sweep.processes import Process
from tests.sweep.studies import accuracy
from wdc.records import EpochRecord
from wdc.sweep import Progress
from wdc.sweep.record.bookkeeper import Books
from wdc.sweep.record.ledger import find_sweep, open_ledger, read_sweep
from wdc.sweep.record.updates import Update
from wdc.sweep.search.schedule import Schedule
from wdc.sweep.study.candidates import fit_to_data
from wdc.sweep.study.comparability import declaration


@pytest.fixture
def start(tmp_path, wdc_home, monkeypatch):
    """Starts commands, and afterwards ends all that they left."""
    wdc_home.mkdir()
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or a loaded machine starves the workers
    started, numbers = [], itertools.count()

    def start(*command, **options):
        started.append(Process(command, tmp_path / f"process-{next(numbers)}.log", **options))
        return started[-1]

    yield start
    for process in reversed(started):
        process.kill_family()


@pytest.fixture
def free_port():
    def free_port():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    return free_port


@pytest.fixture
def s3_uri(start, free_port, monkeypatch):
    """A URI, credentials included, of a folder in a bucket of a real S3-compatible server."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    port = free_port()
    server = start(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port)
    server.until(lambda: "Running on" in server.output)
    query = f"scheme=http&endpoint_override=127.0.0.1:{port}&region=us-east-1"
    files, _ = fs.FileSystem.from_uri(f"s3://key:hunter2secret@bucket?{query}&allow_bucket_creation=true")
    files.create_dir("bucket")
    return f"s3://key:hunter2secret@bucket/checkpoints?{query}"


@pytest.fixture
def play(request):
    def play(sweep, overrides=None, *, name="", trials=None, score=accuracy, updates=None):
        """Run trials one at a time. With `updates`, stop dead after that many epochs."""
        settings = {"tracking.enabled": False} | (overrides or {})
        plan, cells = fit_to_data(
            plan := sweep.plan(settings, name=request.node.name + name, trials=trials), find_sweep(plan.name)
        )
        sent = itertools.count()
        with open_ledger(plan.name) as ledger:
            books = Books(plan, declaration(plan, cells, ledger.sweep), ledger, Progress())
            schedule = Schedule(plan, cells, books)
            books.begin()
            while start := schedule.start():
                trial, ending = start.trial, Update(state="complete")
                for epoch in range(start.config.train.epochs + 1):
                    if next(sent) == updates:
                        return ledger.sweep
                    if (value := score(trial)) is None:
                        ending = Update(state="failed", error="ValueError: no good")
                        break
                    record = EpochRecord(epoch=epoch, metrics={"val/accuracy": value})
                    if schedule.hear(trial.key, Update([record], awaits_verdict=epoch in start.prunable)):
                        ending = Update(state="pruned")
                        break
                schedule.hear(trial.key, ending)
            assert schedule.remaining == 0
        return read_sweep(plan.name)

    return play
