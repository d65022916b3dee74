#!/usr/bin/env python
"""Do δ and the certified radius foretell what survives corruption any better than softmax confidence does?

python benchmarks/survival.py data.source=modelnet40

It trains twelve small models that differ in augmentation, width and length, and prints a Markdown table. Every sign
is read on clean inputs, and is turned so that more should mean more robust.
"""

import argparse
import statistics
from collections import defaultdict
from itertools import product

import torch
from scipy.stats import mannwhitneyu, spearmanr
from torch import Tensor

from wdc.config import Config
from wdc.data import load_data
from wdc.figures.labels import markdown_table
from wdc.perturb import Perturbation
from wdc.perturb.suites import conditions
from wdc.settings import parse_assignments
from wdc.training import Trial
from wdc.training.evaluation import correct, mean
from wdc.training.feed import Feed

PROTOCOL = {"perturb.preset": "none", "test.suite": "common@0.6", "bounds.inputs": 64}
MODELS = {"train.augment": [False, True, "robust"], "model.width": [32, 64], "train.epochs": [1, 3]}


def signs(scores: dict[str, Tensor], temperature: float) -> dict[str, Tensor]:
    """By input. δ is measured to the true class, so it needs no label only where the answer is right."""
    return {
        "softmax confidence": (scores["logits"].double() / temperature).softmax(1).amax(1),
        "certified radius": scores["radius"],
        "δ": -scores["delta_k"],
    }


def area_under_roc(values: Tensor, survived: Tensor) -> float:
    """The chance that an input which survives has a higher value than one which does not."""
    kept, lost = values[survived].numpy(), values[~survived].numpy()
    return mannwhitneyu(kept, lost).statistic / (len(kept) * len(lost))


def study(config: Config) -> tuple[dict[str, float], dict[str, float], dict[str, float]]:
    """A model's accuracies under corruption, its signs on validation data, and how well each picks out inputs."""
    trial = Trial(config, load_data(config.data))
    *_, last = trial.epochs()
    test, temperature = trial.data.test, last.metrics["val/temperature"]

    def score(perturbation: Perturbation, measured: int = 0) -> dict[str, Tensor]:
        return trial.evaluator.scores(Feed(test, perturbation, 1, trial.device), measured)

    clean = score(Perturbation(), len(test))
    right = correct(clean)
    hits = torch.stack([correct(score(each.perturbation)) for each in conditions(config, trial.data.spec)])
    telling = [each for each in hits[:, right] if 0 < each.sum() < len(each)]
    by_input = {
        name: statistics.fmean(area_under_roc(values[right], survived) for survived in telling)
        for name, values in signs(clean, temperature).items()
    }
    validation = trial.evaluator.scores(trial.val, len(trial.val))
    by_model = {name: mean(values) for name, values in signs(validation, temperature).items()}
    outcome = {"corrupted": mean(hits), "kept": mean(hits[:, right])}
    return outcome, by_model | {"accuracy": last.metrics["val/accuracy"]}, by_input


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("settings", nargs="*", metavar="key=value")
    given = parse_assignments(parser.parse_args().settings)
    outcomes, of_models, of_inputs = columns = [defaultdict(list) for _ in range(3)]
    for values in product(*MODELS.values()):
        results = study(Config.build(PROTOCOL, dict(zip(MODELS, values, strict=True)), given))
        for column, result in zip(columns, results, strict=True):
            for name, value in result.items():
                column[name].append(value)
    rows = []
    for name, values in of_models.items():
        areas = of_inputs.get(name)
        inputs = f"{statistics.fmean(areas):.2f} ({min(areas):.2f} to {max(areas):.2f})" if areas else ""
        rows.append([name, inputs, *(f"{spearmanr(values, each).statistic:.2f}" for each in outcomes.values())])
    print(markdown_table(["sign", "inputs: AUROC", "models: corrupted accuracy", "models: share kept"], rows))
