"""Test one trained model under its own perturbation and under every condition of its suite."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wdc.code_identity import digest
from wdc.config import Config, PerturbConfig
from wdc.config.presets import DGCNN_ACCURACY, LEVELS
from wdc.config.test import TestConfig
from wdc.data.datasets.benchmarks import Published
from wdc.data.types import Data, Split
from wdc.errors import UserError
from wdc.perturb import Perturbation
from wdc.perturb.suites import Condition, conditions, validation_conditions
from wdc.records import Details, Score
from wdc.training.evaluation import Evaluator, by_class, confusion, correct, mean, quality
from wdc.training.feed import Feed, spread
from wdc.training.predictions import PredictionFile

_CLEAN = Condition("clean", 0.0, Perturbation())


@dataclass(frozen=True)
class Tested:
    """All that the test data says of a model. `scores` are by input, under its own perturbation."""

    metrics: dict[str, float]
    details: Details
    predictions: bytes
    scores: dict[str, Tensor]


def check_suite(config: Config, data: Data) -> Published | None:
    """Refuse a suite that does not suit the data. Returns the published files that it uses, if any."""
    wanted = conditions(config, data.spec)
    if not config.test.source:
        return None
    if data.test.store.shape[1] > 1:
        raise UserError(
            "A model that is trained on CIFAR-10-C has seen the images of test.source. Use data.protocol=clean."
        )
    published = Published(Path(config.test.source), data)
    published.check([(each.name, each.severity) for each in wanted])
    return published


def run_suite(evaluator: Evaluator, data: Data, config: Config, device: torch.device, measured: int = 0) -> Tested:
    """Score the test data. One condition is held at a time, and with several ranks all must make this call."""

    def score(split: Split, perturbation: Perturbation, measured: int = 0) -> dict[str, Tensor]:
        return evaluator.scores(Feed(split, perturbation, config.perturb.views, device), measured)

    test, own = _cut(data.test, evaluator.most), _own_condition(config, data)
    scores, fingerprint = score(test, own.perturbation, measured), test.fingerprint
    file, results = PredictionFile(data.class_names), []
    for key, condition, split in chain([("test", own, test)], _inputs(config, data, test, evaluator.most)):
        done = condition.perturbation if split is test else Perturbation()
        found = scores if split is test and done.definition == own.definition else score(split, done)
        file.add(key, found["row"], found["label"], found["logits"].argmax(1))
        results.append(
            Score(
                condition=key,
                name=condition.name,
                severity=condition.severity,
                accuracy=mean(correct(found)),
                definition=digest(f"{fingerprint if split is test else split.fingerprint} {done.definition}"),
                published=split is not test,
            )
        )
    metrics = quality(scores, "test") | robust_metrics(results[1:])
    for name, split in data.extra_tests.items():
        metrics[f"test/accuracy/{name}"] = mean(correct(score(split, own.perturbation)))
    details = Details(
        class_names=list(data.class_names),
        confusion=confusion(scores).tolist(),
        test_fingerprint=fingerprint,
        scores=results,
        per_class={"accuracy": by_class(correct(scores), scores["label"], len(data.class_names))},
    )
    return Tested(metrics, details, file.close(), scores)


def robust_validation(evaluator: Evaluator, data: Data, views: int, device: torch.device) -> float:
    """`val/robust_accuracy`, which reads no test data."""
    feeds = (Feed(data.val, each.perturbation, views, device) for each in validation_conditions(data.spec))
    return statistics.fmean(mean(correct(evaluator.scores(feed))) for feed in feeds)


def robust_metrics(scores: Sequence[Score]) -> dict[str, float]:
    """Each condition's accuracy, and their summaries. Every perturbation counts once, whatever its severities."""
    metrics = {f"robust/{score.condition}": score.accuracy for score in scores}
    by_name: dict[str, dict[float, float]] = defaultdict(dict)
    for score in scores:
        if score.condition != "clean":
            by_name[score.name][score.severity] = score.accuracy
    means = {name: statistics.fmean(curve.values()) for name, curve in by_name.items()}
    metrics |= {f"robust/{name}": value for name, value in means.items()}
    if means:
        metrics["robust/mean"] = statistics.fmean(means.values())
    if all(level in by_name[name] for name in DGCNN_ACCURACY for level in LEVELS):
        errors = {name: 1 - statistics.fmean(by_name[name][level] for level in LEVELS) for name in DGCNN_ACCURACY}
        metrics["robust/mce"] = statistics.fmean(errors[name] / (1 - DGCNN_ACCURACY[name]) for name in errors)
    return metrics


def _inputs(config: Config, data: Data, test: Split, most: int | None) -> Iterator[tuple[str, Condition, Split]]:
    """Each condition with its key and its inputs: `test`, to be perturbed, or the published ones."""
    if config.test.suite == "none":
        return
    published = config.test.source and Published(Path(config.test.source), data)
    comes_corrupted = test.store.shape[1] > 1
    for condition in [_CLEAN] * (not comes_corrupted) + conditions(config, data.spec):
        key = "clean" if condition is _CLEAN else condition.key
        if published and published.has(condition.name, condition.severity) and _is_plain(condition, data):
            yield key, condition, published.split(condition.name, condition.severity, partial(_positions, most=most))
        else:
            yield key, condition, test


def _is_plain(condition: Condition, data: Data) -> bool:
    """Whether it is what its name says. A run's own perturbation keeps its preset's name when it has changed it."""
    if condition is _CLEAN:
        return True
    preset = PerturbConfig(preset=condition.name)
    return condition.perturbation == Perturbation.of(preset, data.spec.modality, condition.severity)


def _own_condition(config: Config, data: Data) -> Condition:
    alone = config.model_copy(update={"test": TestConfig(suite="severities@1")})
    return next(iter(conditions(alone, data.spec)), _CLEAN)


def _positions(count: int, most: int | None) -> np.ndarray:
    return spread(count, most).numpy()


def _cut(split: Split, most: int | None) -> Split:
    chosen = _positions(len(split), most)
    return replace(split, rows=split.rows[chosen], labels=split.labels[chosen])
