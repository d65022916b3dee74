"""Leave Ray while another thread, as MLflow's does, has the collector free Ray's objects."""

import gc
import threading
import time

import ray

from wdc.sweep.cluster.connection import connect


def drop(references):
    while references:
        cycle = [references.pop()]
        cycle.append(cycle)
        time.sleep(0.0002)


if __name__ == "__main__":
    with connect():
        thread = threading.Thread(target=drop, args=([ray.put(0) for _ in range(3000)],))
        gc.set_threshold(1)
        thread.start()
    thread.join()
