#!/usr/bin/env python
"""Which severity is best to train on, when the evaluation's stays fixed?"""

from wdc.cli.sweep import main
from wdc.sweep import Range, Sweep

sweep = Sweep(
    "train_severity",
    settings={"train.epochs": 10, "perturb.severity": 1.0, "search.seeds": 3},
    grid={"perturb.preset": ["affine", "crop24", "jitter3"]},
    search={"perturb.train_severity": Range(0.25, 1.75)},
    trials=8,
)

if __name__ == "__main__":
    main(sweep)
