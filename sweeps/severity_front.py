#!/usr/bin/env python
"""How much accuracy does each step of severity cost? The two as objectives, with a Pareto front per preset."""

from wdc.cli.sweep import main
from wdc.sweep import Range, Sweep

sweep = Sweep(
    "severity_front",
    settings={"train.epochs": 10},
    grid={"perturb.preset": ["affine", "crop24", "jitter3"]},
    search={"perturb.severity": Range(0.1, 2.0), "critic.weight": Range(0.01, 0.3, log=True)},
    objectives={"val/accuracy": "maximize", "perturb.severity": "maximize"},
    trials=12,
)

if __name__ == "__main__":
    main(sweep)
