"""What a cell's trials ask for, and how many of them the nodes hold."""

import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from wdc.config import TrainConfig
from wdc.errors import UserError
from wdc.sweep.record.updates import Layout
from wdc.sweep.study.options import ClusterOptions

Resources = Mapping[str, float]
Nodes = Mapping[str, Resources]
"""By Ray's ids."""

_GIB = 2**30
_AUTOSCALED_TRIALS = 4


class Fit(NamedTuple):
    layout: Layout
    at_once: int
    """How many such trials run at a time, if no others do."""
    waits: bool
    """Whether the first must wait for nodes to come."""


def fit(train: TrainConfig, options: ClusterOptions, nodes: Collection[Resources], recorded: str | None = None) -> Fit:
    """`recorded` is the device that the sweep began on, which it keeps unless the user asks for another."""
    gpus = options.gpus_per_worker
    if gpus is None:
        gpus = float((train.device or recorded or ("cuda" if _total(nodes, "GPU") else "cpu")) == "cuda")
    if train.device == ("cpu" if gpus else "cuda"):
        raise UserError(f"train.device={train.device} contradicts cluster.gpus_per_worker={gpus:g}.")
    if 0 < gpus < 1 and train.workers > 1:
        raise UserError(
            "The workers of one trial cannot share a GPU. Use train.workers=1 or cluster.gpus_per_worker=1."
        )
    layout = Layout(train.workers, train.threads or 1, gpus)
    most, wanted = room(nodes, layout), options.concurrency
    autoscale = _may_grow(nodes) if options.autoscale is None else options.autoscale
    if most < (wanted or 1) and not autoscale:
        remedy = "Lower train.workers, train.threads, cluster.gpus_per_worker or cluster.concurrency"
        if gpus and not _total(nodes, "GPU"):
            remedy = "Set train.device=cpu to do without GPUs"
        raise UserError(
            f"{wanted or 1} trial(s) at a time with {layout} do not fit: Ray has {_total(nodes, 'CPU'):g} CPU(s) "
            f"and {_total(nodes, 'GPU'):g} GPU(s) on {len(nodes)} node(s), which is room for "
            f"{sum(slots(node, layout) for node in nodes)} such worker(s). "
            f"{remedy}, or set cluster.autoscale=true if more nodes will come."
        )
    # A trial's processes take about 1.5 GiB before any data, and many-core machines run out of that first.
    affordable = max(1, int(_total(nodes, "memory") / (_GIB * (1 + layout.workers / 2))))
    return Fit(layout, wanted or max(min(most, affordable), _AUTOSCALED_TRIALS * autoscale), most == 0)


def slots(node: Resources, layout: Layout) -> int:
    """How many workers a node holds. A fraction of a GPU cannot straddle two cards."""
    by_cpu = int(node.get("CPU", 0) // layout.cpus)
    return min(by_cpu, int(node.get("GPU", 0)) * math.floor(1 / layout.gpus + 1e-6)) if layout.gpus else by_cpu


def room(nodes: Collection[Resources], layout: Layout) -> int:
    """How many trials the nodes hold."""
    return sum(slots(node, layout) for node in nodes) // layout.workers


def hold_together(nodes: Collection[Resources], layouts: Collection[Layout]) -> bool:
    """Whether the nodes have the CPUs and GPUs for all these trials, in sum."""
    cpus = sum(layout.workers * layout.cpus for layout in layouts)
    gpus = sum(layout.workers * layout.gpus for layout in layouts)
    return cpus <= _total(nodes, "CPU") and gpus <= _total(nodes, "GPU") + 1e-6


def _total(nodes: Collection[Resources], kind: str) -> float:
    return sum(node.get(kind, 0) for node in nodes)


def _may_grow(nodes: Collection[Resources]) -> bool:
    """Ray has no call for this. But a head without CPUs expects workers, and `ray up` leaves its plan behind."""
    plan = Path.home() / "ray_bootstrap_config.yaml"
    launched = "RAY_ADDRESS" in os.environ and plan.is_file() and b"available_node_types" in plan.read_bytes()
    return launched or not any(node.get("CPU") for node in nodes)
