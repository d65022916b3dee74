"""A sweep of short trials whose processes, but for the first, are ready only after a trial has ended."""

import os
import sys
import time
from pathlib import Path

from benchmarks.soak import TRIVIAL
from wdc.sweep import Sweep
from wdc.sweep.cluster import tuning

HOME = Path(os.environ["WDC_HOME"])


class Late(tuning.Trainable):
    def setup(self, config, site):
        super().setup(config, site)
        (HOME / f"process-{os.getpid()}").touch()
        try:
            (HOME / "first").mkdir()
        except FileExistsError:
            while not any(HOME.glob("sweeps/late/trials/*")):
                time.sleep(0.1)
            time.sleep(1)


if __name__ == "__main__":
    tuning.Trainable = Late
    threads = [int(word) for word in sys.argv[1:]]
    sweep = Sweep("late", settings=TRIVIAL | {"tracking.enabled": False}, grid={"train.threads": threads}, trials=20)
    os.environ["RAY_OVERRIDE_RESOURCES"] = f'{{"CPU": {max(2, sum(threads))}}}'
    sweep.run()
