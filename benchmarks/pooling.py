#!/usr/bin/env python
"""The softmax control's three poolings on validation data, as a Markdown table of means over seeds.

python benchmarks/pooling.py data.source=modelnet10 perturb.preset=jitter2 train.epochs=8
"""

import argparse
import statistics

from wdc.config import Config
from wdc.data import load_data
from wdc.figures.labels import markdown_table
from wdc.settings import choices_of, parse_assignments
from wdc.training import Trial
from wdc.training.suite import robust_validation


def validate(config: Config) -> tuple[float, float]:
    """`val/accuracy` and `val/robust_accuracy`. The test data is not read."""
    trial = Trial(config, load_data(config.data))
    *_, last = trial.epochs()
    return last.metrics["val/accuracy"], robust_validation(trial.evaluator, trial.data, 1, trial.device)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("settings", nargs="*", metavar="key=value")
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_intermixed_args()
    control, rows = Config.build({"model.kind": "softmax"}, parse_assignments(arguments.settings)), []
    for pooling in choices_of(Config.fields()["model.pooling"].annotation):
        runs = [validate(control.updated({"model.pooling": pooling, "train.seed": s})) for s in range(arguments.seeds)]
        rows.append([pooling, *(f"{100 * statistics.fmean(column):.1f}" for column in zip(*runs, strict=True))])
    print(markdown_table(["pooling", "val/accuracy", "val/robust_accuracy"], rows))
