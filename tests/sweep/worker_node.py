"""Add a node with one CPU to the cluster at the given address, as `ray.cluster_utils` does.

`ray start --address` works only in a mode in which Ray probes an outside address to learn its own.
"""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0}
    node = Node(RayParams(gcs_address=sys.argv[1], num_cpus=1, object_store_memory=2**28, **ports), head=False)
    print("Ray runtime started", flush=True)
    signal.pause()
