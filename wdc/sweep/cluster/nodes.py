"""Run a function once on every node of a cluster."""

from collections.abc import Callable
from typing import NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from wdc.sweep.cluster.connection import connect

_SEEING_EVERY_CARD = {"env_vars": {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}}


class Node(NamedTuple):
    name: str
    gpus: int


def on_every_node[T](function: Callable[[], T], seconds: float) -> dict[Node, T | Exception]:
    """Each node's result, or why there is none. The function reserves nothing, so it runs beside other work."""
    with connect():
        remote = ray.remote(num_cpus=0, max_calls=1, max_retries=0, runtime_env=_SEEING_EVERY_CARD)(lambda: function())
        tasks = {}
        for node in filter(lambda each: each["Alive"], ray.nodes()):
            name, gpus = f"{node['NodeManagerHostname']} ({node['NodeID'][:8]})", int(node["Resources"].get("GPU", 0))
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            tasks[Node(name, gpus)] = remote.options(scheduling_strategy=there).remote()
        _, late = ray.wait(list(tasks.values()), num_returns=len(tasks), timeout=seconds)
        answers: dict[Node, T | Exception] = {}
        for node, task in tasks.items():
            try:
                answers[node] = TimeoutError(f"No answer within {seconds:g} s.") if task in late else ray.get(task)
            except ray.exceptions.RayError as error:
                answers[node] = error
        return answers
