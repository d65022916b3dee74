"""Whether each bound holds, says nothing, or is violated."""

from typing import Literal

from wdc.records import Bound

Kind = Literal["guaranteed", "reference"]
_ROUNDING = 1e-4


def judge(metrics: dict[str, float], trivial: float) -> list[Bound]:
    """Each bound's verdict. A bound on a distance is vacuous above `trivial`, which holds for any two measures."""

    def row(metric: str, source: str, kind: Kind, of: str, violated: bool, vacuous: bool) -> Bound:
        return Bound(
            metric=metric,
            source=source,
            kind=kind,
            value=metrics[metric],
            measured_metric=of,
            measured=metrics[of],
            status="violated" if violated else "vacuous" if vacuous else "holds",
        )

    def upper(metric: str, source: str, kind: Kind, of: str, limit: float = trivial) -> Bound:
        return row(metric, source, kind, of, metrics[of] > metrics[metric] + _ROUNDING, metrics[metric] >= limit)

    probability, flips = metrics["bound/correct_probability"], metrics["perturbed/certified_flips"]
    missed, radius = metrics["worst_pair/accuracy"] < probability, metrics["bound/certified_radius"]
    return [
        upper("bound/mean_radius", "Proposition 2, input by input", "guaranteed", "val/w2"),
        upper("bound/radius", "Proposition 2", "guaranteed", "val/w2"),
        upper("refit/radius", "Proposition 2, refitted critic", "guaranteed", "val/w2"),
        upper("bound/decay", "Proposition 3", "reference", "val/w2"),
        upper("bound/perturbed", "Proposition 4", "reference", "perturbed/w2"),
        upper("bound/triangle", "Triangle inequality", "guaranteed", "perturbed/w2"),
        upper("bound/perturbed_decay", "Corollary A", "reference", "perturbed/w2"),
        row("bound/correct_probability", "Corollary 1", "reference", "worst_pair/accuracy", missed, probability == 0),
        upper("bound/log_tail", "Proposition 5", "reference", "perturbed/log_tail", limit=0),
        row(
            "bound/certified_radius",
            "Certified radius",
            "guaranteed",
            "perturbed/certified_flips",
            flips > 0,
            radius == 0,
        ),
    ]
