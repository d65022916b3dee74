"""What the commands that work on one model share: their settings arguments and their output."""

import argparse
import json
from collections.abc import Mapping
from typing import Any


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
        print(f"{name:<{width}}  {value:.4g}{mark}")
