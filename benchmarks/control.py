"""DeepWDC beside its softmax control, at equal epochs over three seeds, as a Markdown table of test figures.

python benchmarks/control.py SWEEP [--epochs 20] data.source=modelnet10 [key=value ...]
"""

import argparse
import statistics

import wdc
from wdc.figures.labels import markdown_table
from wdc.settings import parse_assignments
from wdc.sweep import Sweep, SweepRecord, SweepTrial, trial_folder

PRESETS = ["jitter1", "jitter2", "jitter3", "crop24"]  # those that do not suit the data are left out
KINDS = ["deepwdc", "softmax"]
CHANGES = {"4 views": {"perturb.views": 4}, "8 views": {"perturb.views": 8}}
PAPERS_PROTOCOL = {"perturb.train_milder": 0, "model.pooling": "both"}


def study(name: str, epochs: int) -> Sweep:
    shares = {"all": {"train.epochs": epochs}, "tenth": {"train.epochs": 4 * epochs, "data.train_fraction": 0.1}}
    return Sweep(
        name,
        settings={"train.threads": 1, "bounds.final": False, "search.prune": False, **PAPERS_PROTOCOL},
        grid={"perturb.preset": PRESETS, "model.kind": KINDS, "rows": shares},
        trials=3,
    )


def figures(sweep: SweepRecord, whole: SweepTrial, tenth: SweepTrial) -> dict[str, float]:
    """One seed's row. The changed conditions are scored with the model that was trained without them."""
    model = wdc.load(trial_folder(sweep, whole))
    return {
        "accuracy": whole.metrics["test/accuracy"],
        **{name: model.evaluate(change)["test/accuracy"] for name, change in CHANGES.items()},
        "a tenth of the data": tenth.metrics["test/accuracy"],
        "surest four fifths": whole.metrics["test/selective_accuracy"],
        "calibration error": whole.metrics["test/calibration_error"],
    }


def table(sweep: SweepRecord) -> str:
    cells = {tuple(sweep.axes[cell].values()): trials for cell, trials in sweep.by_cell().items() if trials}
    lines = []
    for preset, kind in dict.fromkeys(labels[:2] for labels in cells):
        seeds = zip(cells[preset, kind, "all"], cells[preset, kind, "tenth"], strict=True)
        rows = [figures(sweep, *trials) for trials in seeds]
        columns = {name: [100 * row[name] for row in rows] for name in rows[0]}
        lines.append([preset, kind, *map(_mean_and_error, columns.values())])
    return markdown_table(["preset", "model", *columns], lines)


def _mean_and_error(values: list[float]) -> str:
    return f"{statistics.fmean(values):.1f} ± {statistics.stdev(values) / len(values) ** 0.5:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", metavar="SWEEP", help="the sweep to start or resume")
    parser.add_argument("settings", nargs="*", metavar="key=value")
    parser.add_argument("--epochs", type=int, default=20, help="on a tenth of the data, four times as many")
    arguments = parser.parse_intermixed_args()
    print(table(study(arguments.name, arguments.epochs).run(parse_assignments(arguments.settings))))
