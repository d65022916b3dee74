"""Each bound in words: what it is called, what it claims, and what a verdict on it means."""

from collections.abc import Mapping
from typing import NamedTuple

from wdc.records import Bound


class Claim(NamedTuple):
    name: str
    text: str


_CLAIMS = {
    "bound/mean_radius": Claim(
        "Distance to the target", "On average, an input lies within this distance of its class's target."
    ),
    "bound/radius": Claim(
        "Distance, as √δ_k", "The mean distance to the target is at most √δ_k, which a few hard inputs can inflate."
    ),
    "refit/radius": Claim(
        "Distance, with a stricter critic", "The same, with a critic that was trained further and is harder to satisfy."
    ),
    "bound/triangle": Claim(
        "Distance once perturbed", "On average, a perturbed input lies within this distance of its class's target."
    ),
    "bound/certified_radius": Claim(
        "Certified radius, in feature space",
        "No move of the feature points that is smaller than this changes a prediction. It says nothing of pixels.",
    ),
    "bound/decay": Claim(
        "Ideal decay", "The distance to the target would be this small if training followed the paper's ideal flow."
    ),
    "bound/perturbed": Claim(
        "The paper's distance once perturbed", "A perturbed input would lie within this distance of its target."
    ),
    "bound/perturbed_decay": Claim(
        "Ideal decay once perturbed", "That distance would shrink to this under the ideal flow."
    ),
    "bound/correct_probability": Claim(
        "Accuracy on the hardest pair", "The two hardest classes would be told apart at least this often."
    ),
    "bound/log_tail": Claim(
        "Share of points that move far", "The logarithm of the share of feature points that move far is at most this."
    ),
}


def claim_of(bound: Bound) -> Claim:
    return _CLAIMS.get(bound.metric, Claim(bound.source, ""))


def saw_none(bound: Bound, metrics: Mapping[str, float]) -> bool:
    """Whether the measured value is only the floor that stands for the logarithm of a count of none."""
    return bound.measured_metric == "perturbed/log_tail" and metrics.get("perturbed/tail") == 0


def measured_text(bound: Bound, metrics: Mapping[str, float]) -> str:
    if bound.measured_metric == "perturbed/certified_flips":
        return f"{bound.measured:.0f} changed"
    return "none seen" if saw_none(bound, metrics) else f"{bound.measured:.3g}"
