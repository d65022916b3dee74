import itertools
import socket
import sys

import pytest
from pyarrow import fs

from tests.sweep.processes import Process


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
