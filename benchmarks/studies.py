"""The default sweep from a cold start, against the plain peer's loop under plain Tune."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sweeps import from_cold, under_plain_tune
from wdc.config import Resolved
from wdc.sweep import PERTURBATION_GRID


def study_vs_plain(settings: dict[str, Any] | None = None) -> dict[str, Any]:
    """The peer runs the trials that wdc drew, each for the epochs that it had. It measures no bounds and no suite."""
    ours, trials = from_cold(_our_study, settings or {})
    plain, accuracies = from_cold(_plain_study, trials)
    best = {"wdc": max(trial["accuracy"] for trial in trials), "plain": max(accuracies)}
    return {"ratio": plain / ours, "plain_seconds": plain, "wdc_seconds": ours, "best_accuracy": best}


def _our_study(settings: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {"params": trial.params, "epochs": trial.epochs[-1].epoch, "accuracy": trial.final.get("test/accuracy", 0)}
        for trial in PERTURBATION_GRID.run({"cluster.concurrency": 2} | settings).trials
    ]


def _plain_study(trials: list[dict[str, Any]]) -> list[float]:
    folder = str(Path(__file__).resolve().parent)  # Ray's workers import this module and the peer from it
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    return under_plain_tune(_plain_trial, trials)


def _plain_trial(trial: dict[str, Any], report: Callable[[dict[str, float]], None]) -> None:
    import plain
    import torch

    from wdc.data import load_data
    from wdc.models import build_classifier
    from wdc.training.feed import as_float
    from wdc.training.optimizer import schedule

    config = Resolved.of(trial["params"])
    data, size = load_data(config.data), config.train.batch_size
    (inputs, labels), val, test = (
        (as_float(torch.tensor(split.store[split.rows, 0])), torch.tensor(split.labels))
        for split in (data.train, data.val, data.test)
    )
    peer = plain.Peer(build_classifier(config, data.spec, len(data.class_names)), config, data.spec.modality)
    perturb, steps = plain.perturbation(config, data.spec.modality, augment=False), len(inputs) // size
    total = steps * config.train.epochs
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: schedule(step / total)) for each in peer.optimizers
    ]

    @torch.no_grad()
    def accuracy(inputs: torch.Tensor, labels: torch.Tensor) -> float:
        found = [peer.model.eval().measure(perturb(some))[1].argmin(1) for some in inputs.split(size)]
        return (torch.cat(found) == labels).float().mean().item()

    for _ in range(trial["epochs"]):
        peer.model.train()
        for batch in torch.randperm(len(inputs)).split(size)[:steps]:
            peer.step(inputs[batch], labels[batch])
            for each in schedules:
                each.step()
        report({"val/accuracy": accuracy(*val)})
    report({"test/accuracy": accuracy(*test)})
