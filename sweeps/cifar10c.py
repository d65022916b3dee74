#!/usr/bin/env python
"""CIFAR-10-C at severity 5: trained on its corruptions as in the paper, and on clean CIFAR-10 as is usual."""

from dataclasses import replace

from wdc.cli.sweep import main
from wdc.sweep import Sweep

sweep = Sweep(
    "cifar10c",
    settings={"data.source": "cifar10-c", "train.seconds": 300, "train.threads": 2, "train.device": "cpu"},
    grid={"model.kind": ["deepwdc", "softmax", "resnet18", "densenet121"], "data.protocol": ["mixed", "clean"]},
)
full = replace(  # the paper's 50 epochs, over three seeds
    sweep,
    name="cifar10c_full",
    settings={"data.source": "cifar10-c", "train.epochs": 50, "train.device": "cuda"},
    trials=3,
)

if __name__ == "__main__":
    main(sweep, full=full, report=True)
