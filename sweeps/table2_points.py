#!/usr/bin/env python
"""The paper's Table 2: ModelNet10 under three levels of jitter. All models get the same seconds and search."""

from dataclasses import replace

from wdc.cli.sweep import main
from wdc.sweep import Choice, Range, Sweep

MODELS = {
    "DeepWDC": {"model.kind": "deepwdc", "model.encoder": "gated"},
    "DeepWDC (pointwise)": {"model.kind": "deepwdc", "model.encoder": "pointwise"},
    "softmax control": {"model.kind": "softmax"},
    "PointNet": {"model.kind": "pointnet"},
    "DGCNN": {"model.kind": "dgcnn"},
}
# At their published sizes the baselines would take few steps on two cores. Short validation runs suggested these.
ON_A_CPU = {
    "PointNet": {"model.kind": "pointnet", "model.width": 32, "train.batch_size": 32, "train.optimizer": "adamw"},
    "DGCNN": {"model.kind": "dgcnn", "model.width": 32, "train.batch_size": 16},
}
PRESETS = ["jitter1", "jitter2", "jitter3"]
# The paper trains at the tested severity alone.
AS_IN_THE_PAPER = {"perturb.train_milder": 0}

sweep = Sweep(
    "table2_points",
    settings=AS_IN_THE_PAPER
    | {"data.source": "modelnet10", "train.seconds": 120, "train.threads": 2, "train.device": "cpu"},
    grid={"model": MODELS | ON_A_CPU, "perturb.preset": PRESETS},
)
full = replace(
    sweep,
    name="table2_points_full",
    settings=AS_IN_THE_PAPER
    | {"data.source": "modelnet10", "train.seconds": 120, "train.device": "cuda", "search.seeds": 3},
    grid={"model": MODELS, "perturb.preset": PRESETS},
    search={
        "train.lr": Range(0.005, 0.05, log=True),
        "train.batch_size": Choice([32, 64, 128]),
        "model.width": Choice([32, 64, 128]),
    },
    trials=8,
)

if __name__ == "__main__":
    main(sweep, full=full, report=True)
