"""A sweep of short trials whose stand-ins, but for the first, are ready only after a trial has ended."""

import os
import time
from pathlib import Path

from benchmarks.soak import TRIVIAL
from wdc.sweep import Sweep
from wdc.sweep.cluster import tuning

HOME = Path(os.environ["WDC_HOME"])


class LateStandIn(tuning.StandIn):
    def setup(self, config):
        super().setup(config)
        (HOME / f"stand-in-{os.getpid()}").touch()
        try:
            (HOME / "first").mkdir()
        except FileExistsError:
            while not any(HOME.glob("sweeps/late/trials/*")):
                time.sleep(0.1)
            time.sleep(3)


if __name__ == "__main__":
    tuning.StandIn = LateStandIn
    Sweep("late", settings=TRIVIAL | {"tracking.enabled": False}, trials=20).run({"cluster.concurrency": 2})
