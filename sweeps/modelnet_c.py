#!/usr/bin/env python
"""ModelNet-C's benchmark: train on clean ModelNet40, and test under seven corruptions that the model never saw."""

from dataclasses import replace

from cifar10c import MODELS

from wdc.cli.sweep import main
from wdc.sweep import Sweep

PROTOCOL = {"data.source": "modelnet40", "perturb.preset": "none", "test.suite": "common"}

sweep = Sweep(
    "modelnet_c",
    settings=PROTOCOL | {"train.seconds": 600, "train.threads": 2, "train.device": "cpu"},
    grid={"model": MODELS},
)
full = replace(
    sweep,
    name="modelnet_c_full",
    settings=PROTOCOL | {"train.epochs": 300, "train.device": "cuda", "model.width": 768, "model.depth": 6},
    trials=3,
)

if __name__ == "__main__":
    main(sweep, full=full, report=True)
