#!/usr/bin/env python
"""What does the critic buy? Its weight and its capacity over three seeds, beside the softmax control.

Across widths, compare val/delta_quad: a wider critic finds a larger δ_k in the same model.
"""

from wdc.cli.sweep import main
from wdc.sweep import Sweep

sweep = Sweep(
    "critic_ablation",
    settings={"perturb.preset": "crop24", "train.epochs": 10},
    grid={
        "critic": {
            "softmax control": {"model.kind": "softmax"},
            "weight 0": {"critic.weight": 0, "critic.width": 64},
            "weight 0.1": {"critic.weight": 0.1, "critic.width": 64},
            "weight 0.5": {"critic.weight": 0.5, "critic.width": 64},
            "weight 0.1, narrow": {"critic.weight": 0.1, "critic.width": 8},
            "weight 0.1, wide": {"critic.weight": 0.1, "critic.width": 1024},
        }
    },
    trials=3,
)

if __name__ == "__main__":
    main(sweep)
