"""Make docs/metrics.md from the metrics' own descriptions: `python -m tests.docs.metrics_page`."""

from pathlib import Path

from wdc import metrics

PAGE = Path(__file__).parents[2] / "docs/metrics.md"
OPENING = """# Metrics

MLflow and `--json` use these names. Accuracies are fractions. A metric with a direction can be an
[objective](sweeps.md#objectives). Only DeepWDC has distances, δ and bounds, which [the method](method.md#the-bounds)
defines. δ_k bounds the mean Bures distance, not the true W2.
"""
SECTIONS = {
    "Every epoch": (
        "The step is the epoch. Epoch 0 is measured before training, on up to `bounds.inputs` inputs.",
        metrics.EVERY_EPOCH,
    ),
    "At the end": (
        "The `test/` metrics are under the run's own perturbation, and use the last `val/temperature`. The `robust/`\n"
        "metrics come from [the suite](robustness.md). A pruned trial has only the [norms](perturbations.md#norms).",
        metrics.AT_THE_END,
    ),
    "The costly bounds": (
        "These are measured at the end too, on validation data, unless `bounds.final=false`.",
        metrics.FINAL_BOUNDS,
    ),
    "In `wdc evaluate`": (
        "It gives the `test/` and `robust/` metrics and the norms, and for DeepWDC these as well.",
        metrics.ONLY_IN_EVALUATE,
    ),
}


def render():
    lines = [OPENING]
    for title, (text, table) in SECTIONS.items():
        columns = 3 if any(metric.better for metric in table.values()) else 2
        rows = [("metric", "meaning", "direction"), ("---",) * 3]
        rows += [(f"`{name}`", metric.meaning, metric.better or "") for name, metric in table.items()]
        lines += [f"## {title}", "", text, "", *(f"| {' | '.join(row[:columns])} |" for row in rows), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render())
