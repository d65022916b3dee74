#!/usr/bin/env python
"""Which encoder, and how large? Accuracy against training time, as a Pareto front."""

from wdc.cli.sweep import main
from wdc.sweep import Choice, Range, Sweep

sweep = Sweep(
    "architecture",
    settings={"perturb.preset": "crop24", "train.epochs": 10},
    search={
        "model.encoder": Choice(["gated", "pointwise"]),
        "model.stem": Choice(["plain", "polar", "cells", "voxels"], when={"model.encoder": "gated"}),
        "model.width": Choice([16, 32, 64, 128]),
        "model.depth": Range(2, 7),
        "model.feature_dim": Choice([16, 32, 64]),
    },
    objectives={"val/accuracy": "maximize", "speed/seconds": "minimize"},
    trials=24,
)

if __name__ == "__main__":
    main(sweep)
