"""A small study whose accuracies the tests make up."""

from wdc.sweep import Range, Sweep

STUDY = Sweep(
    "study",
    settings={"perturb.preset": "crop24", "train.epochs": 4},
    grid={"perturb.severity": [0.5, 2]},
    search={"critic.weight": Range(0.0, 1.0)},
    trials=10,
)


def accuracy(trial):
    """Best at a weight of 0.3, and far lower in the severe cell."""
    return (1 - abs(trial.params["critic.weight"] - 0.3)) / (1 + 4 * trial.params["perturb.severity"])


def story(sweep):
    return {cell: [(t.choices, t.state, len(t.epochs)) for t in trials] for cell, trials in sweep.by_cell().items()}
