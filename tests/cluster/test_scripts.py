"""The local and Slurm scripts, with real Ray and MLflow processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import requests

CLUSTER = Path(__file__).parents[2] / "cluster"
RAYS_FIXED_PORTS = {10001, 10002, 52365}  # Ray Client, the first worker and the dashboard's agent


@pytest.fixture
def user_home(tmp_path, wdc_home, monkeypatch):
    """An empty home, so the scripts must bring their own guard against Ray's metadata probes, and a long TMPDIR."""
    (home := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(home))
    (long_temp := tmp_path / ("long" * 30)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long_temp))
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]))
    for name in ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "RAY_AUTH_MODE"):
        monkeypatch.delenv(name, raising=False)
    return home


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=200)


def local(*arguments):
    return run(sys.executable, CLUSTER / "local.py", *arguments)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def processes_of(wdc_home):
    """The live processes that have inherited a test's own WDC_HOME."""
    found = psutil.process_iter(["environ"])
    return [p for p in found if (p.info["environ"] or {}).get("WDC_HOME") == str(wdc_home) and p.pid != os.getpid()]


def assert_all_end(wdc_home):
    deadline = time.monotonic() + 20
    while (left := processes_of(wdc_home)) and time.monotonic() < deadline:
        time.sleep(0.2)
    assert not left


def test_a_taken_port_is_named_before_anything_starts(user_home, wdc_home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = local("start", f"--port={free_port()}", f"--dashboard-port={taken.getsockname()[1]}")
    assert result.returncode == 2
    assert "--dashboard-port" in result.stderr
    assert not processes_of(wdc_home)


def test_stop_spares_a_stranger_with_a_recorded_id(user_home, wdc_home):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        (wdc_home / "head").mkdir(parents=True)
        (wdc_home / "head/ray.json").write_text(json.dumps({"version": 1, "pid": stranger.pid, "started": 0}))
        assert local("status").returncode == 1
        assert local("stop").returncode == 0
        assert stranger.poll() is None


@pytest.mark.slow
def test_a_local_head_runs_a_job_and_stops_without_a_trace(user_home, wdc_home):
    (user_home / "note").write_text("seen from the job")
    ray, dashboard, mlflow = free_port(), free_port(), free_port()
    options = f"--port={ray}", f"--dashboard-port={dashboard}", f"--mlflow-port={mlflow}", "--num-cpus=1"
    try:
        started = local("start", *options)
        assert started.returncode == 0, started.stderr
        assert "already running" in local("start", *options).stderr
        assert requests.get(f"http://127.0.0.1:{mlflow}/health", timeout=120).ok
        assert requests.get(f"http://127.0.0.1:{dashboard}/api/jobs/", timeout=60).status_code == 401

        command = "cat ~/note ~/ray_bootstrap_config.yaml; echo $WDC_HOME; ls cluster/local.py"
        job = run("ray", "job", "submit", f"--address=http://127.0.0.1:{dashboard}", "--", "sh", "-c", command)
        assert job.returncode == 0, job.stdout + job.stderr
        assert f"seen from the job{{}}{wdc_home}" in job.stdout

        ours = {process.pid for process in processes_of(wdc_home)}
        ours |= {child.pid for pid in ours for child in psutil.Process(pid).children()}
        listening = [c.laddr for c in psutil.net_connections() if c.pid in ours and c.status == psutil.CONN_LISTEN]
        assert {ray, dashboard, mlflow} <= {address.port for address in listening}
        assert not RAYS_FIXED_PORTS & {address.port for address in listening}
        assert {address.ip for address in listening} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}, listening
    finally:
        local("stop")
    assert_all_end(wdc_home)
    assert not any(map(psutil.pid_exists, ours))
    assert (user_home / "note").exists()
    assert not (user_home / "ray_bootstrap_config.yaml").exists()


@pytest.mark.slow
def test_the_slurm_script_runs_its_command_on_ray_and_passes_on_the_exit_status(
    user_home, wdc_home, tmp_path, monkeypatch
):
    """Slurm's two commands are stand-ins for an allocation of this one machine."""
    stand_ins = {"scontrol": "echo 127.0.0.1", "srun": 'shift 4; SLURM_GPUS_ON_NODE=2 exec "$@"'}
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    for name, value in {"JOB_ID": os.getpid(), "JOB_NODELIST": "node1", "CPUS_PER_TASK": 1, "GPUS_ON_NODE": 4}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    script = "import ray; ray.init(); print(ray.cluster_resources()); raise SystemExit(7)"
    result = run(CLUSTER / "slurm.sbatch", "-c", script)
    assert result.returncode == 7, result.stdout + result.stderr
    assert "'CPU': 1.0" in result.stdout and "'GPU': 2.0" in result.stdout
    assert not list(wdc_home.iterdir())
    assert_all_end(wdc_home)
