"""A sweep on a Ray that counts two GPUs. The trials run on the CPU, and fail at once if Ray gave them the first."""

import os

import ray
import torch

from benchmarks.soak import TRIVIAL
from tests.sweep.faults import fail_or_dawdle
from wdc.cli.sweep import main
from wdc.sweep import Sweep
from wdc.sweep.cluster import tuning


def device(worker, job):
    broken = list(map(str, ray.get_gpu_ids())) == ["0"]
    fail_or_dawdle(broken and torch.AcceleratorError("uncorrectable ECC error"), 2)
    return torch.device("cpu")


class OnPretendCards(tuning.Trainable):
    def setup(self, config, site):
        from wdc.sweep.cluster.worker import Worker

        Worker._device = device
        super().setup(config, site)


if __name__ == "__main__":
    tuning.Trainable = OnPretendCards
    os.environ.update(RAY_OVERRIDE_RESOURCES='{"CPU": 2, "GPU": 2}', CUDA_VISIBLE_DEVICES="0,1")
    main(Sweep("cards", settings=TRIVIAL | {"tracking.enabled": False}, trials=24))
