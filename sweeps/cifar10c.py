#!/usr/bin/env python
"""CIFAR-10-C at severity 5: trained on its corruptions as in the paper, and on clean CIFAR-10 as is usual."""

from dataclasses import replace

from table1_images import MODELS, ON_A_CPU

from wdc.cli.sweep import main
from wdc.sweep import Sweep

PROTOCOLS = ["mixed", "clean"]

sweep = Sweep(
    "cifar10c",
    settings={"data.source": "cifar10-c", "train.seconds": 300, "train.threads": 2, "train.device": "cpu"},
    grid={"model": MODELS | ON_A_CPU, "data.protocol": PROTOCOLS},
)
full = replace(  # the paper's 50 epochs, over three seeds
    sweep,
    name="cifar10c_full",
    settings={"data.source": "cifar10-c", "train.epochs": 50, "train.device": "cuda"},
    grid={"model": MODELS, "data.protocol": PROTOCOLS},
    trials=3,
)

if __name__ == "__main__":
    main(sweep, full=full, report=True)
