"""Records to draw, track and report, made without training."""

import math

from wdc.config import Config
from wdc.records import Bound, Details, EpochRecord, TrialRecord

# Means something in HTML, Markdown, LaTeX, matplotlib and spreadsheets.
AWKWARD = "=$\\x^{$ <b>|&_%猫"
START = 1_700_000_000


def epochs(count, accuracy=0.9, bounds=True):
    records = []
    for epoch in range(count + 1):
        delta = 1 + 9 / (1 + epoch)
        metrics = {"val/accuracy": accuracy * (1 + epoch) / (1 + count), "speed/seconds": epoch * (1 + accuracy)}
        if bounds:
            metrics |= {"val/delta_k": delta, "val/w2": 1.5 - accuracy, "bound/radius": math.sqrt(delta)}
            metrics["bound/decay"] = math.sqrt(10) * math.exp(-epoch)
        records.append(EpochRecord(epoch=epoch, metrics=metrics, time=START + 60 * epoch))
    return records


def trial(key="trial", state="complete", count=3, settings=None, **fields):
    flat = Config.build(settings or {}).flat()
    final = {"test/accuracy": 0.8} if state == "complete" else {}
    defaults = {"settings": flat, "params": flat, "epochs": epochs(count), "final": final}
    return TrialRecord(key=key, state=state, **(defaults | fields))


def details(names=("cat", AWKWARD), bounds=True):
    """Details of 100 test inputs if there are two classes."""
    confusion = [[40 if row == column else 10 for column in names] for row in names]
    if not bounds:
        return Details(class_names=list(names), confusion=confusion)
    rows = [
        ("bound/radius", "Proposition 2", "guaranteed", 1.2, "val/w2", 0.6, "holds"),
        ("bound/decay", "Proposition 3", "reference", 1e-9, "val/w2", 0.6, "violated"),
        ("bound/correct_probability", "Corollary 1", "reference", 0, "worst_pair/accuracy", 0.9, "vacuous"),
        ("bound/log_tail", "Proposition 5", "reference", 4321, "perturbed/log_tail", -2, "vacuous"),
        ("bound/certified_radius", "Certified radius", "guaranteed", 0.2, "perturbed/certified_flips", 0, "holds"),
    ]
    return Details(
        class_names=list(names),
        confusion=confusion,
        bounds=[Bound(**dict(zip(Bound.model_fields, row, strict=True))) for row in rows],
        decay_floor=0.04,
        curves={
            "certified_accuracy": [(0, 0.9), (0.5, 0)],
            "log_tail": [(1, 4321), (2, 4320)],
            "measured_tail": [(1, 0.1), (2, 0)],
        },
        measures=[{"label": 1, "points": [[0.1, 0.2], [-0.1, -0.2]], "target": [[1, 0], [0, 0]]}],
    )
