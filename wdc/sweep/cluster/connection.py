"""Start or join Ray, and fit a sweep to what it has."""

import logging
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from wdc.config import TrainConfig
from wdc.errors import UserError
from wdc.sweep.cluster.site import Site
from wdc.sweep.record.updates import Layout
from wdc.sweep.study.options import ClusterOptions

Resources = Mapping[str, float]

_LOCAL_SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback, and probe no route for this node's address
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "GLOO_SOCKET_IFNAME": "lo0" if psutil.MACOS else "lo",
}
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
_GIB = 2**30
_AUTOSCALED_TRIALS = 4


@contextmanager
def connect() -> Iterator[bool]:
    """Use the Ray that this process is connected to, or the one at `RAY_ADDRESS`, or else a private one.

    Yields whether it is private.
    """
    if ray.is_initialized():
        yield False
        return
    address = os.environ.get("RAY_ADDRESS") or "local"
    if address.startswith("ray://"):
        raise UserError("A sweep's driver must run on the cluster, not through Ray Client. Use `ray job submit`.")
    with ExitStack() as stack:
        stack.callback(ray.shutdown, wait_for_processes=True)
        if address == "local":
            stack.enter_context(patch.dict(os.environ, _LOCAL_SWITCHES))
            stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))  # read on import
            # Even when it serves no page, the dashboard process asks cloud metadata services where it runs.
            with patch("ray._private.services.start_api_server", return_value=(None, None)):
                ray.init("local", include_dashboard=False, object_store_memory=_GIB // 2, **_QUIET)
        else:
            try:
                ray.init(address, **_QUIET)
            except ConnectionError as error:
                raise UserError(f"Cannot join the Ray cluster at RAY_ADDRESS={address}: {error}") from error
        yield address == "local"


def here() -> NodeAffinitySchedulingStrategy:
    """On the driver's node, so that losing any other node loses only workers."""
    return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)


def live_nodes() -> dict[str, Resources]:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def fit(train: TrainConfig, options: ClusterOptions, nodes: list[Resources]) -> tuple[Layout, int, bool]:
    """What a trial gets, how many run at a time, and whether the first must wait for nodes to come."""
    gpus = options.gpus_per_worker
    if gpus is None:
        gpus = float(train.device == "cuda" or (train.device is None and any(node.get("GPU") for node in nodes)))
    if train.device == ("cpu" if gpus else "cuda"):
        raise UserError(f"train.device={train.device} contradicts cluster.gpus_per_worker={gpus:g}.")
    if 0 < gpus < 1 and train.workers > 1:
        raise UserError(
            "The workers of one trial cannot share a GPU. Use train.workers=1 or cluster.gpus_per_worker=1."
        )
    layout = Layout(train.workers, train.threads or 1, gpus)
    slots = [_slots(node, layout) for node in nodes]
    room, wanted = sum(slots) // layout.workers, options.concurrency
    autoscale = _may_grow(nodes) if options.autoscale is None else options.autoscale
    if room < (wanted or 1) and not autoscale:
        total = {kind: sum(node.get(kind, 0) for node in nodes) for kind in ("CPU", "GPU")}
        raise UserError(
            f"{wanted or 1} trial(s) at a time with {describe(layout)} do not fit: Ray has {total['CPU']:g} CPU(s) "
            f"and {total['GPU']:g} GPU(s) on {len(nodes)} node(s), which is room for {sum(slots)} such worker(s). "
            "Lower train.workers, train.threads, cluster.gpus_per_worker or cluster.concurrency, "
            "or set cluster.autoscale=true if more nodes will come."
        )
    # A group's processes take about 1.5 GiB before any data, and many-core machines run out of that first.
    affordable = max(1, int(sum(node.get("memory", 0) for node in nodes) / (_GIB * (1 + layout.workers / 2))))
    return layout, wanted or max(min(room, affordable), _AUTOSCALED_TRIALS * autoscale), room == 0


def describe(layout: Layout) -> str:
    gpus = f" and {layout.gpus:g} GPU" if layout.gpus else ""
    return f"{layout.workers} worker(s) of {layout.cpus} CPU(s){gpus} each"


def check_nodes(site: Site, layout: Layout) -> None:
    """Have every other node that could hold a worker check what it sees. Nodes that join later check on arrival."""
    others = {node for node, resources in live_nodes().items() if _slots(resources, layout)} - {here().node_id}
    check = ray.remote(num_cpus=0)(_problem)
    for answer in [
        check.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True)).remote(site)
        for node in others
    ]:
        if problem := ray.get(answer):
            raise UserError(problem)


def _problem(site: Site) -> str | None:
    try:
        site.check()
    except UserError as error:
        return str(error)
    return None


def _slots(node: Resources, layout: Layout) -> int:
    """How many workers a node holds. A fraction of a GPU cannot straddle two cards."""
    by_cpu = int(node.get("CPU", 0) // layout.cpus)
    return min(by_cpu, int(node.get("GPU", 0)) * math.floor(1 / layout.gpus + 1e-6)) if layout.gpus else by_cpu


def _may_grow(nodes: list[Resources]) -> bool:
    """Ray has no call for this. But a head without CPUs expects workers, and `ray up` leaves its plan behind."""
    plan = Path.home() / "ray_bootstrap_config.yaml"
    launched = "RAY_ADDRESS" in os.environ and plan.is_file() and b"available_node_types" in plan.read_bytes()
    return launched or not any(node.get("CPU") for node in nodes)
