#!/usr/bin/env python3
"""Start or stop a Ray head and MLflow on this machine. Both listen on loopback, and Ray asks for its token."""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from wdc.errors import UserError
from wdc.files import home, write_atomically
from wdc.sweep.cluster.site import short_temp
from wdc.tracking.server import HOST
from wdc.tracking.store import Store

CHECKOUT = Path(__file__).resolve().parents[1]
STATE = home() / "head"
RAY = [sys.executable, "-m", "ray.scripts.scripts"]
ENVIRONMENT = {
    **os.environ,
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
    "WDC_HOME": str(home()),
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # one node, so Ray probes no route for its address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
}


def start(ray_port: int, dashboard_port: int, mlflow_port: int, ray_options: list[str]) -> None:
    if running():
        raise UserError(f"A head is already running for {home()}. Stop it first.")
    store = Store.current()
    check_port("--port", ray_port)
    check_port("--dashboard-port", dashboard_port)
    if not store.is_server:
        check_port("--mlflow-port", mlflow_port)
    subprocess.run([*RAY, "get-auth-token", "--generate"], env=ENVIRONMENT, stdout=subprocess.DEVNULL, check=True)
    head = [*RAY, "start", "--head", "--block", f"--port={ray_port}", f"--dashboard-port={dashboard_port}"]
    # Ray's defaults for these are fixed ports, which another Ray on this machine may hold.
    head += ["--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0"]
    head += [f"--ray-client-server-port={free_port()}"]
    head += [*ray_options, f"--node-ip-address={HOST}", f"--dashboard-host={HOST}"]
    temp = short_temp("RAY_TMPDIR") | short_temp("TMPDIR")  # the dashboard keeps a socket in the second
    try:
        servers = {"ray": (launch("ray", head, {"HOME": str(stand_in_home())} | temp), "Ray runtime started")}
        if not store.is_server:
            ui = [sys.executable, "-m", "wdc", "ui", f"--port={mlflow_port}"]
            servers["mlflow"] = launch("mlflow", ui, {}), f"http://{HOST}:{mlflow_port}"
        for name, (process, greeting) in servers.items():
            wait_for(name, process, greeting)
    except BaseException:
        stop()
        raise
    print(f"Ray:    http://{HOST}:{dashboard_port}  (its token: ray get-auth-token)")
    print(f"MLflow: {store if store.is_server else f'http://{HOST}:{mlflow_port}'}")
    print(f"Next:   ray job submit --address http://{HOST}:{dashboard_port} --working-dir . -- ", end="")
    print("python sweeps/perturbation_grid.py")


def stop() -> None:
    """End what `start` launched, and nothing else. `ray stop` would end every process with one of Ray's names."""
    roots = running()
    processes = [member for root in roots for member in (root, *root.children(recursive=True))]
    for signalled, patience in ((roots, 15), (processes, 5)):
        for process in signalled:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        psutil.wait_procs(signalled, timeout=patience)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for record in STATE.glob("*.json"):
        record.unlink()
    shutil.rmtree(STATE / "home", ignore_errors=True)


def running() -> list[psutil.Process]:
    """The launched processes that are alive. The start time tells one from a stranger that reuses its id."""
    alive = []
    for record in (json.loads(path.read_bytes()) for path in STATE.glob("*.json")):
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(record["pid"])
            if abs(process.create_time() - record["started"]) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def check_port(option: str, port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on port {port}; choose another with {option}. {error}") from error


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def launch(name: str, command: list[str], changes: dict[str, str]) -> psutil.Popen:
    with (STATE / f"{name}.log").open("wb") as log:
        process = psutil.Popen(
            command,
            cwd=CHECKOUT,  # jobs that bring no working directory run here
            env=ENVIRONMENT | changes | {"PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    record = {"version": 1, "pid": process.pid, "started": process.create_time()}
    write_atomically(STATE / f"{name}.json", json.dumps(record).encode())
    return process


def wait_for(name: str, process: psutil.Popen, greeting: str) -> None:
    log = STATE / f"{name}.log"
    deadline = time.monotonic() + 300
    while process.poll() is None and time.monotonic() < deadline:
        if greeting.encode() in log.read_bytes():
            return
        time.sleep(0.2)
    raise UserError(f"{name} did not start. {log} ends with:\n{log.read_text(errors='replace')[-2000:]}")


def stand_in_home() -> Path:
    """Links to all of the user's home, and the one file that keeps Ray from asking cloud metadata services."""
    folder = STATE / "home"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    for entry in Path.home().iterdir():
        with suppress(FileExistsError):
            (folder / entry.name).symlink_to(entry)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `ray start`.", allow_abbrev=False)
    parser.add_argument("action", choices=["start", "stop", "status"])
    parser.add_argument("--port", type=int, default=6379, help="Ray's own port")
    parser.add_argument("--dashboard-port", type=int, default=8265, help="Ray's dashboard and job server")
    parser.add_argument("--mlflow-port", type=int, default=5000)
    arguments, ray_options = parser.parse_known_args()
    try:
        with FileLock(STATE / "lock"):
            if arguments.action == "start":
                start(arguments.port, arguments.dashboard_port, arguments.mlflow_port, ray_options)
            elif arguments.action == "stop":
                stop()
            elif alive := running():
                print(f"Running as {', '.join(str(process.pid) for process in alive)}, with logs in {STATE}.")
            else:
                sys.exit("Not running.")
    except UserError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
