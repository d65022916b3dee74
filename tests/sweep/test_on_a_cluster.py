"""Ray jobs on a head and two worker nodes, with an MLflow server and S3 storage."""

import shutil
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import suppress

import pytest
from pyarrow import fs

from benchmarks.soak import assert_gone, audit
from tests.sweep.processes import CHEAP, ROOT, fault, paused_workers, venv_path, write_script
from wdc.sweep import read_sweep
from wdc.sweep.record.ledger import find_sweep

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False


class Cluster:
    """Its head has no CPUs, like that of an autoscaling cluster."""

    def __init__(self, start, free_port, folder):
        self.start, self.folder = start, folder
        port, dashboard = free_port(), free_port()
        self.address, self.url = f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}"
        self.temp = tempfile.mkdtemp(prefix="ray")  # short, for the sake of socket paths
        subprocess.run(["ray", "get-auth-token", "--generate"], check=True, capture_output=True)
        ports = f"--port={port}", f"--dashboard-port={dashboard}", f"--dashboard-agent-listen-port={free_port()}"
        ports += f"--ray-client-server-port={free_port()}", "--min-worker-port=0", "--max-worker-port=0"
        sizes = "--num-cpus=0", f"--object-store-memory={2**28}"
        self.head = self._node("ray", "start", "--head", "--block", f"--temp-dir={self.temp}", *sizes, *ports)

    def add_node(self, *variables):
        return self._node("env", *variables, sys.executable, ROOT / "tests" / "sweep" / "worker_node.py", self.address)

    def submit(self, name, *command, working_dir=None):
        options = ["--working-dir", "."] if working_dir else []
        job = ["ray", "job", "submit", "--address", self.url, "--submission-id", name, *options]
        return self.start(*job, "--", *command, cwd=working_dir)

    def _node(self, *command):
        # Each node has its own working directory, so /proc/self/cwd stands in for a node's own disk.
        node = self.start(*command, cwd=tempfile.mkdtemp(dir=self.folder))
        node.until(lambda: "Ray runtime started" in node.output)
        return node


@pytest.fixture
def mlflow_server(start, free_port, tmp_path, monkeypatch):
    """Starts the server, on the same port and store each time."""
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")

    def mlflow_server():
        store = f"--backend-store-uri=sqlite:///{tmp_path}/server.db", f"--artifacts-destination={tmp_path}/artifacts"
        server = start(sys.executable, "-m", "mlflow", "server", f"--port={port}", "--workers=1", *store, cwd=tmp_path)
        server.until(lambda: answers(f"http://127.0.0.1:{port}/health"))
        return server

    return mlflow_server


@pytest.fixture
def cluster(start, free_port, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", venv_path())
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    cluster = Cluster(start, free_port, tmp_path)
    yield cluster
    cluster.head.kill_family()
    shutil.rmtree(cluster.temp, ignore_errors=True)


def test_jobs_survive_a_lost_node_a_stop_and_an_mlflow_outage(mlflow_server, s3_uri, cluster, tmp_path, wdc_home):
    """The cluster comes after the two servers, whose environment variables it inherits."""
    server = mlflow_server()
    cells = {
        "held": fault("pauses"),
        "one rank": fault("raises_on_rank_one"),
        "all ranks": fault("raises"),
        "sound": {},
    }
    script = write_script(tmp_path, cells, **{"train.workers": 2, "cluster.concurrency": 1, "cluster.storage": s3_uri})
    bucket, prefix = fs.FileSystem.from_uri(s3_uri)

    def checkpoints():
        found = bucket.get_file_info(fs.FileSelector(prefix, recursive=True, allow_not_found=True))
        return [info for info in found if info.is_file]

    # The job waits for nodes, and its trial spans both.
    (wdc_home / "hold").touch()
    first = cluster.submit("first", "python", script)
    first.until(lambda: "Waiting for the cluster to grow" in first.output)
    nodes = [cluster.add_node(), cluster.add_node()]
    workers = paused_workers(first, count=2)
    assert all(set(workers) & set(node.popen.children(recursive=True)) for node in nodes)
    assert any(info.extension == "safetensors" for info in checkpoints())

    nodes[1].kill_family()
    cluster.add_node()
    assert_gone(workers, timeout=300)
    workers = paused_workers(first, count=2)

    subprocess.run(["ray", "job", "stop", "--address", cluster.url, "first"], check=True, capture_output=True)
    assert_gone(workers)
    stopped = read_sweep("faults")
    assert stopped.counts() == {"interrupted": 1}
    audit(stopped)

    refused = cluster.submit("refused", "python", script, "cluster.storage=file:///proc/self/cwd/checkpoints")
    assert refused.wait() != 0 and "does not share the checkpoint storage" in refused.output, refused.output

    # Training goes on without MLflow, and the records arrive once it is back.
    server.kill_family()
    second = cluster.submit("second", "python", script)
    paused_workers(second, count=2)
    second.until(lambda: "Cannot record to MLflow" in second.output)
    mlflow_server()
    (wdc_home / "hold").unlink()
    assert second.wait() == 0, second.output
    sweep = read_sweep("faults")
    assert [trial.state for trial in sweep.trials] == ["complete", "failed", "failed", "complete"]
    assert sweep.trials[0].epochs[:3] == stopped.trials[0].epochs
    assert all("bad[/bold] input" in trial.error for trial in sweep.trials[1:3])
    assert checkpoints() == []
    audit(sweep)
    records = [path for folder in (wdc_home, tmp_path / "artifacts") for path in folder.rglob("*") if path.is_file()]
    for path in (*records, tmp_path / "server.db", first.log, second.log):
        assert b"hunter2secret" not in path.read_bytes(), path


def test_a_broken_node_is_named_and_left_out_and_an_uploaded_script_keeps_its_results(cluster, tmp_path):
    cluster.add_node()
    broken = cluster.add_node("BROKEN_NODE=1")
    script = write_script(tmp_path / "broken", {"all": fault("needs_a_sound_node")}, **{"tracking.enabled": False})
    job = cluster.submit("broken", "python", script, "--name", "broken", "--trials", "24")
    assert job.wait() == 0 and "No more trials go to the node" in job.output, job.output
    assert read_sweep("broken").counts() == {"complete": 24}
    broken.kill_family()

    (upload := tmp_path / "upload").mkdir()
    shutil.copytree(ROOT / "sweeps", upload / "sweeps")
    settings = [f"{name}={value}" for name, value in CHEAP.items()]
    pins = "perturb.preset=crop24", "cluster.concurrency=1", "--trials", "1"
    grid = cluster.submit("grid", "python", "sweeps/perturbation_grid.py", *settings, *pins, working_dir=upload)
    assert grid.wait() == 0, grid.output
    assert find_sweep("perturbation_grid").counts() == {"complete": 2}
    audit(read_sweep("perturbation_grid"))
