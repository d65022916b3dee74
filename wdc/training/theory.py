"""Measure the supplement's bounds on a trained model, each beside the quantity that it claims to bound."""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from wdc.config import Config
from wdc.models import Critic, WassersteinHead
from wdc.perturb import Draws
from wdc.records import EpochRecord
from wdc.training.displacement import measure_displacements, sampled_transport
from wdc.training.evaluation import Evaluator, blurred, by_class, correct, critic_delta, join, mean, measure
from wdc.training.feed import Feed, spread
from wdc.training.refit import refit_critic
from wdc.training.verdicts import judge
from wdc.transport import bounds, target_distances

_LEVELS = (0.25, 0.5, 1.0, 2.0, 4.0)
_MOST_PAIRS = 5000


def epoch_bounds(scores: dict[str, Tensor], history: list[EpochRecord]) -> dict[str, float]:
    """The bounds that are cheap enough for every epoch, from validation scores and the earlier epochs."""
    metrics = {f"val/{name}": mean(scores[name]) for name in ("w2", "delta_k", "delta_critic", "delta_quad")}
    radius = math.sqrt(metrics["val/delta_k"])
    initial = (history[0].metrics if history else metrics)["val/delta_k"]
    return metrics | {
        "val/w2_median": scores["w2"].median().item(),
        "val/delta_k_median": scores["delta_k"].median().item(),
        "bound/mean_radius": mean(scores["delta_k"].sqrt()),
        "bound/radius": radius,
        "bound/radius_inside": mean(scores["w2"] <= radius),
        "bound/radius_slack": radius - metrics["val/w2"],
        "bound/decay": bounds.decay(initial, len(history)),
        "bound/certified_radius": mean(scores["radius"]),
    }


@torch.no_grad()
def final_bounds(
    evaluator: Evaluator, train: Feed, val: Feed, config: Config, history: list[EpochRecord]
) -> tuple[dict[str, float], dict[str, Any]]:
    """The costly bounds, on capped samples of validation data, as metrics and as fields of `Details`."""
    head = evaluator.model.head
    assert head
    scores = evaluator.scores(val)
    critic = refit_critic(evaluator, train, config)
    held = _held_out(evaluator, val, critic, config.bounds.inputs)
    classes, dim, _ = head.target_factors.shape
    deltas, epoch = [record.metrics["val/delta_k"] for record in history], max(1, history[-1].epoch)
    moves = measure_displacements(evaluator, val, critic, config, _LEVELS, epoch)
    epsilon, delta = mean(moves["epsilon"]), mean(moves["delta_clean"])
    sensitivity = dim * mean(moves["kappa1"]) * mean(moves["kappa2"])
    log_kappa3, kappa4 = mean(moves["log_kappa3"]), mean(moves["kappa4"])
    log_tails = [bounds.log_tail(level, epoch, epsilon, log_kappa3, dim * kappa4, delta) for level in _LEVELS]
    tails = moves["tail"].mean(0).tolist()
    pairs = _class_pairs(head, scores, delta, sensitivity, epsilon)
    worst, at_one = pairs[0], _LEVELS.index(1.0)
    own_thresholds = bounds.threshold(torch.tensor(worst["separation"]), moves["delta_clean"], sensitivity)
    metrics = {
        "refit/delta_critic": mean(held["delta_refit"]),
        "refit/delta_k": mean(held["delta"]),
        "refit/radius": math.sqrt(mean(held["delta"])),
        **sampled_transport(evaluator, val),
        "decay/rate": bounds.decay_rate(deltas) if len(deltas) > 1 else 0.0,
        "decay/monotone": float(all(later <= earlier for earlier, later in pairwise(deltas))),
        "perturbed/w2": mean(moves["w2"]),
        "perturbed/epsilon": epsilon,
        "perturbed/delta_clean": delta,
        "perturbed/kappa1": mean(moves["kappa1"]),
        "perturbed/kappa2": mean(moves["kappa2"]),
        "perturbed/log_kappa3": log_kappa3,
        "perturbed/kappa4": kappa4,
        "perturbed/tail": tails[at_one],
        "perturbed/log_tail": math.log(max(tails[at_one], 0.5 / moves["probed"].sum().item())),
        "perturbed/certified_flips": moves["certified_flip"].sum().item(),
        "bound/perturbed": bounds.perturbed_radius(sensitivity, epsilon, delta),
        "bound/triangle": mean(moves["delta_quad_clean"].sqrt() + moves["epsilon"]),
        "bound/perturbed_decay": bounds.decay(sensitivity * epsilon + deltas[0], epoch),
        "bound/correct_probability": worst["probability"],
        "bound/correct_probability_per_input": mean(bounds.correct_probability(own_thresholds, epsilon)),
        "bound/log_tail": log_tails[at_one],
        **{
            f"worst_pair/{name}": worst[name] for name in ("first", "second", "threshold", "rank_threshold", "accuracy")
        },
    }
    held["inside"] = held["w2"] <= history[-1].metrics["bound/radius"]
    latest = {"bound/mean_radius": mean(held["delta_k"].sqrt())} | history[-1].metrics  # a stored epoch may lack it
    details = {
        "bounds": judge(latest | metrics, mean(held["trivial"])),
        "curves": {
            "certified_accuracy": certified_accuracy(scores),
            "log_tail": list(zip(_LEVELS, log_tails, strict=True)),
            "measured_tail": list(zip(_LEVELS, tails, strict=True)),
        },
        "per_class": {name: by_class(held[name], held["label"], classes) for name in ("w2", "delta_k", "inside")},
        "pairs": pairs,
        "measures": _pictures(evaluator, val),
    }
    return metrics, details


def certified_accuracy(scores: dict[str, Tensor]) -> list[tuple[float, float]]:
    """The share of inputs that are right with at least each radius to spare."""
    radii = torch.linspace(0, scores["radius"].max().item(), 41).tolist()
    return [(radius, mean(correct(scores) & (scores["radius"] >= radius))) for radius in radii]


def _held_out(evaluator: Evaluator, val: Feed, critic: Critic, inputs: int) -> dict[str, Tensor]:
    """The per-epoch sample again, read by the refitted critic too."""
    head, parts = evaluator.model.head, []
    assert head
    positions = spread(len(val), evaluator.most)
    for batch in evaluator.batches(val, positions[spread(len(positions), inputs)]):
        output, labels = evaluator.model(val.observe(batch)), val.labels[batch]
        part = measure(head, output, labels, Draws(val.rows[batch], "blur"))
        refit = critic_delta(head, critic, blurred(head, output.points, Draws(val.rows[batch], "blur")), labels)
        trivial = (output.points.square().sum(-1).mean(-1) + head.floor + head.scale).sqrt()
        parts.append(
            part | {"label": labels, "delta_refit": refit, "delta": refit.maximum(part["delta_k"]), "trivial": trivial}
        )
    return {name: values.cpu() for name, values in join(parts).items()}


def _class_pairs(
    head: WassersteinHead, scores: dict[str, Tensor], delta: float, sensitivity: float, epsilon: float
) -> list[dict[str, float]]:
    """Corollary 1 for the pairs of classes that have validation inputs: lowest probability, then accuracy, first."""
    factors, labels, distances = head.target_factors.cpu().double(), scores["label"], scores["distances"]
    classes, _, rank = factors.shape
    beaten = (distances.gather(1, labels[:, None]) < distances).double()
    wins = beaten.new_zeros(classes, classes).index_add_(0, labels, beaten)
    counts = labels.bincount(minlength=classes)
    first, second = (counts[:, None] + counts).triu(1).nonzero().T
    largest = torch.linalg.matrix_norm(factors, 2).square()
    separation = target_distances(factors)[first, second]
    thresholds = bounds.threshold(separation, delta, sensitivity)
    rank_thresholds = bounds.threshold(rank * (largest[first] + largest[second]), delta, sensitivity)
    table = {
        "first": first,
        "second": second,
        "separation": separation,
        "threshold": thresholds,
        "probability": bounds.correct_probability(thresholds, epsilon),
        "rank_threshold": rank_thresholds,
        "rank_probability": bounds.correct_probability(rank_thresholds, epsilon),
        "accuracy": (wins + wins.T)[first, second] / (counts[first] + counts[second]),
    }
    order = table["accuracy"].argsort(stable=True)
    order = order[table["probability"][order].round(decimals=5).argsort(stable=True)][:_MOST_PAIRS]
    rows = torch.stack([column[order].double() for column in table.values()], 1).tolist()
    return [dict(zip(table, row, strict=True)) for row in rows]


def _pictures(evaluator: Evaluator, val: Feed) -> list[dict[str, Any]]:
    """One label measure for each of a few classes, in the plane of its target's two widest axes."""
    head, pictures = evaluator.model.head, []
    assert head
    for label in val.labels.unique()[:6].tolist():
        position = (val.labels == label).nonzero()[0]
        sample = blurred(head, evaluator.model(val.observe(position)).points, Draws(val.rows[position], "blur"))[0]
        factor = head.target_factors[label]
        plane = torch.linalg.svd(factor).U[:, :2]
        points = (sample[spread(len(sample), 128)] @ plane).double().round(decimals=4)
        target = plane.T @ factor @ factor.T @ plane
        pictures.append({"label": label, "points": points.tolist(), "target": target.tolist()})
    return pictures
