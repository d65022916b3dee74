#!/usr/bin/env python
"""Does Σ matter? Each family at three ranks, over three seeds."""

from wdc.cli.sweep import main
from wdc.sweep import Sweep

sweep = Sweep(
    "target_ablation",
    settings={"perturb.preset": "crop24", "train.epochs": 10, "model.feature_dim": 32},
    grid={"target.family": ["axis", "orthogonal", "random", "wishart", "learned"], "target.rank": [1, 3, 16]},
    trials=3,
)

if __name__ == "__main__":
    main(sweep)
