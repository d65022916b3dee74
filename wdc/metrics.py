"""Each metric, described once. Objectives, their fairness and the manual's page are derived from this table."""

from dataclasses import dataclass, replace
from typing import Literal

Direction = Literal["maximize", "minimize"]


@dataclass(frozen=True)
class Metric:
    """What a metric means, and what a search may do with it."""

    meaning: str
    better: Direction | None = None
    """Set if it can be an objective."""
    share: bool = False
    """Whether it is a fraction, which is shown as a percentage."""
    wasserstein: bool = False
    """Whether only a model with the Wasserstein head has it."""
    moved_by: tuple[str, ...] = ()
    """Settings that improve it without making the model any better."""


_SCALE = ("target.floor", "target.scale")
_CRITIC = (*_SCALE, "critic.width")
_QUALITY = {
    "accuracy": Metric("the share of the inputs that is right", "maximize", share=True),
    "balanced_accuracy": Metric("the mean of each class's accuracy", "maximize", share=True),
    "selective_accuracy": Metric("accuracy once the least certain fifth is set aside", "maximize", share=True),
    "cross_entropy": Metric("the mean cross-entropy", "minimize"),
    "calibration_error": Metric("the expected calibration error, over 15 bins", "minimize", share=True),
}


def _of_the_head(meaning: str, better: Direction | None = None, moved_by: tuple[str, ...] = ()) -> Metric:
    return Metric(meaning, better, wasserstein=True, moved_by=moved_by)


EVERY_EPOCH = {
    "train/loss": Metric("the mean objective"),
    **{f"val/{name}": metric for name, metric in _QUALITY.items()},
    "val/temperature": Metric("the divisor of the logits that would calibrate them; no other `val/` metric uses it"),
    "val/w2": _of_the_head("the mean Bures distance to the true class", "minimize", _SCALE),
    "val/w2_median": _of_the_head("the median of that distance", "minimize", _SCALE),
    "val/delta_quad": _of_the_head("mean δ over quadratic critics", "minimize", _SCALE),
    "val/delta_critic": _of_the_head("mean δ by the trained critic", "minimize", _CRITIC),
    "val/delta_k": _of_the_head("the mean of the larger of those two, input by input", "minimize", _CRITIC),
    "val/delta_k_median": _of_the_head("the median of the larger of the two", "minimize", _CRITIC),
    "bound/mean_radius": _of_the_head("the mean of each input's own √δ, which is at most √δ_k", "minimize", _CRITIC),
    "bound/radius": _of_the_head("√δ_k", "minimize", _CRITIC),
    "bound/radius_inside": _of_the_head("the share of the inputs within that radius"),
    "bound/radius_slack": _of_the_head("that radius less `val/w2`"),
    "bound/decay": _of_the_head("Proposition 3's reference curve"),
    "bound/certified_radius": _of_the_head("the mean certified radius, in feature space", "maximize", _SCALE),
    "speed/samples_per_second": Metric("training inputs per second, over all workers", "maximize"),
    "speed/seconds": Metric("the time spent so far in training and validation", "minimize"),
}
AT_THE_END = {
    **{f"test/{name}": replace(metric, better=None) for name, metric in _QUALITY.items()},
    "test/accuracy/NAME": Metric("accuracy on one corruption of CIFAR-10-C, under `data.protocol=clean`", share=True),
    "val/robust_accuracy": Metric(
        "mean validation accuracy under corruptions that the suite `common` does not contain", "maximize", share=True
    ),
    "robust/clean": Metric("test accuracy with no perturbation", share=True),
    "robust/NAME/SEVERITY": Metric("test accuracy under one perturbation at one severity", share=True),
    "robust/NAME": Metric("the mean over that perturbation's severities", share=True),
    "robust/mean": Metric("the mean over the suite's perturbations, without the clean inputs", share=True),
    "robust/mce": Metric("ModelNet-C's mean error relative to DGCNN's, for clouds under `common`; lower is better"),
    "norm/l1": Metric("the perturbation's mean L1 size"),
    "norm/l2": Metric("its mean L2 size"),
    "norm/linf": Metric("its mean L∞ size"),
    "norm/mean_shift": Metric("how far it moves the mean of all values"),
}
FINAL_BOUNDS = {
    name: _of_the_head(meaning)
    for name, meaning in {
        "refit/delta_critic": "δ by the refitted critic",
        "refit/delta_k": "δ_k with that critic too",
        "refit/radius": "the root of that δ_k",
        "sampled/w2": "W2 by exact transport between samples",
        "sampled/floor": "the W2 that sampling alone gives",
        "decay/rate": "δ_k's fitted rate of decay",
        "decay/monotone": "1 if δ_k never rose",
        "perturbed/w2": "the distance to the true class, on the perturbed side of paired inputs",
        "perturbed/epsilon": "E[ε], the mean move of their feature points",
        "perturbed/delta_clean": "δ_k of their clean side",
        "perturbed/kappa1": "the constant κ1 of Proposition 4",
        "perturbed/kappa2": "the constant κ2 of Proposition 4",
        "perturbed/log_kappa3": "the logarithm of the constant κ3 of Proposition 5",
        "perturbed/kappa4": "the constant κ4 of Proposition 5",
        "bound/perturbed": "Proposition 4",
        "bound/triangle": "the triangle bound, which is its valid counterpart",
        "bound/perturbed_decay": "Corollary A",
        "bound/correct_probability": "Corollary 1 for the worst pair of classes, with the mean δ",
        "bound/correct_probability_per_input": "the same, with each input's own δ",
        "worst_pair/first": "the number of that pair's first class",
        "worst_pair/second": "the number of its second class",
        "worst_pair/threshold": "its ε*",
        "worst_pair/rank_threshold": "its ε* in the looser form",
        "worst_pair/accuracy": "its measured accuracy",
        "bound/log_tail": "Proposition 5 at a = 1, as a logarithm",
        "perturbed/tail": "the measured tail",
        "perturbed/log_tail": "the logarithm of that tail",
        "perturbed/certified_flips": "predictions that a move within their certified radius changed; always 0",
    }.items()
}
ONLY_IN_EVALUATE = {
    "test/w2": _of_the_head("`val/w2` on the test data"),
    "test/delta_k": _of_the_head("`val/delta_k` on the test data"),
    "test/delta_quad": _of_the_head("`val/delta_quad` on the test data"),
    "test/certified_radius": _of_the_head("`bound/certified_radius` on the test data"),
}
METRICS = EVERY_EPOCH | AT_THE_END | FINAL_BOUNDS | ONLY_IN_EVALUATE
OBJECTIVES = {name: metric for name, metric in METRICS.items() if metric.better}


def describe(name: str) -> Metric | None:
    """The description of a recorded metric, whose name may hold a perturbation and a severity."""
    if name.startswith("test/accuracy/"):
        name = "test/accuracy/NAME"
    elif name.startswith("robust/") and name not in METRICS:
        name = "robust/NAME/SEVERITY" if name.count("/") > 1 else "robust/NAME"
    return METRICS.get(name)


def uses_test_data(name: str) -> bool:
    return name.startswith(("test/", "robust/"))
