#!/usr/bin/env python
"""CIFAR-10-C's benchmark: train on clean CIFAR-10, and test under fifteen corruptions that the model never saw."""

from dataclasses import replace

from wdc.cli.sweep import main
from wdc.sweep import Sweep

MODELS = {
    "DeepWDC": {"model.kind": "deepwdc", "train.augment": "robust"},
    **{
        f"softmax {pooling}": {"model.kind": "softmax", "model.pooling": pooling, "train.augment": "robust"}
        for pooling in ("mean", "max", "both")
    },
    "DeepWDC (mild augmentation)": {"model.kind": "deepwdc", "train.augment": True},
}
PROTOCOL = {"data.source": "cifar10", "perturb.preset": "none", "train.mirror": True, "test.suite": "common"}

sweep = Sweep(
    "cifar10_c",
    settings=PROTOCOL | {"train.seconds": 600, "train.threads": 2, "train.device": "cpu"},
    grid={"model": MODELS},
)
full = replace(
    sweep,
    name="cifar10_c_full",
    settings=PROTOCOL | {"train.epochs": 200, "train.device": "cuda", "model.width": 512, "model.depth": 9},
    trials=3,
)

if __name__ == "__main__":
    main(sweep, full=full, report=True)
