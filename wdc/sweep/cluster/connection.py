"""Start or join Ray, and ask about its nodes."""

import logging
import os
import socket
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import psutil
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from wdc.errors import UserError
from wdc.sweep.cluster.capacity import Nodes, slots
from wdc.sweep.cluster.internals import lean_local_start, on_loopback
from wdc.sweep.cluster.site import Site, short_temp
from wdc.sweep.imports import collector_paused
from wdc.sweep.record.updates import Layout, Place

_LOCAL_SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # what `on_loopback` does, for Ray's other processes
    "RAY_enable_worker_prestart": "0",  # Tune's processes have an environment of their own, and could not use them
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",  # the agents notice at once if the driver is killed
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if psutil.MACOS else "lo",
}
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}


@contextmanager
def connect(meanwhile: Callable[[], None] = lambda: None) -> Iterator[bool]:
    """Use the Ray that this process is connected to, or the one at `RAY_ADDRESS`, or else a private one.

    Yields whether it is private. `meanwhile` is work to do while a private one starts.
    """
    if ray.is_initialized():
        yield False
        return
    address = os.environ.get("RAY_ADDRESS") or "local"
    if address.startswith("ray://"):
        raise UserError("A sweep's driver must run on the cluster, not through Ray Client. Use `ray job submit`.")
    with ExitStack() as stack:
        stack.callback(_shut_down)
        if address == "local":
            stack.enter_context(environment(_LOCAL_SWITCHES | short_temp("RAY_TMPDIR")))
            stack.enter_context(on_loopback())
            with lean_local_start(meanwhile):
                ray.init("local", include_dashboard=False, object_store_memory=2**29, **_QUIET)
        else:
            try:
                ray.init(address, **_QUIET)
            except ConnectionError as error:
                raise UserError(f"Cannot join the Ray cluster at RAY_ADDRESS={address}: {error}") from error
        yield address == "local"


def _shut_down() -> None:
    with collector_paused():  # Ray ends this process if another thread's collection frees one of its objects meanwhile
        ray.shutdown(wait_for_processes=True)


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a while."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def live_nodes() -> Nodes:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def current_place() -> Place:
    return Place(ray.get_runtime_context().get_node_id(), socket.gethostname(), *map(str, ray.get_gpu_ids()[:1]))


def all_nodes_but(nodes: Collection[str]) -> dict[str, str]:
    """A label selector that leaves these nodes out."""
    return {"ray.io/node-id": f"!in({','.join(nodes)})"} if nodes else {}


def check_nodes(site: Site, layouts: Collection[Layout]) -> None:
    """Have every other node that could hold a worker check what it sees. Nodes that join later check on arrival."""
    others = {node for node, has in live_nodes().items() if any(slots(has, layout) for layout in layouts)}
    check = ray.remote(num_cpus=0)(Site.problem)
    checks = [
        check.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True)).remote(site)
        for node in others - {current_place().node}
    ]
    if problem := next(filter(None, ray.get(checks)), None):
        raise UserError(problem)


def workers_precision(layout: Layout, private: bool) -> str:
    """The precision that suits the workers' hardware. On a cluster this waits for a node that can hold one."""
    if private and not layout.gpus:
        return _best_precision(layout.device)
    try:
        return ray.get(ray.remote(num_cpus=layout.cpus, num_gpus=layout.gpus)(_best_precision).remote(layout.device))
    except ray.exceptions.RayError:  # a broken node is dealt with once trials fail on it
        return "float32"


def _best_precision(device: str) -> str:
    from wdc.training.machine import best_precision

    return best_precision(device)
