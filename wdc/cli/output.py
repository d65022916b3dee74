"""What the commands that work on one model share: their settings arguments and their output."""

import argparse
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wdc.records import Score


def add_settings(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("settings", nargs="*", metavar="key=value", help=meaning)
    add_json(parser)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object on standard output")


def print_json(content: Mapping[str, Any]) -> None:
    print(json.dumps(content, allow_nan=False))


def print_metrics(metrics: Mapping[str, Any], views: int = 1) -> None:
    """One aligned line for each metric. Figures from several views are marked."""
    width = max(map(len, metrics))
    for name, value in metrics.items():
        mark = f"  ({views} views)" if views > 1 and "accuracy" in name else ""
        mark += "  (in feature space)" * name.endswith("certified_radius")
        print(f"{name:<{width}}  {value:.4g}{mark}")


def print_suite(scores: Sequence["Score"]) -> None:
    """A line for each perturbation of the suite, with its accuracy at each severity and the origin of its inputs."""
    from wdc.config.presets import STAND_INS

    by_name: dict[str, list[Score]] = {}
    for score in scores:
        if "/" in score.condition:
            by_name.setdefault(score.name, []).append(score)
    if by_name:
        print("\nTest accuracy (%) at each severity:")
    for name, own in by_name.items():
        curve = "  ".join(f"×{score.severity:g} {100 * score.accuracy:5.1f}" for score in own)
        origins = {"published files" if score.published else "generated" for score in own}
        note = f". {STAND_INS[name]}" if name in STAND_INS and "generated" in origins else ""
        print(f"  {name:<{max(map(len, by_name))}}  {curve}  {' and '.join(sorted(origins))}{note}")
