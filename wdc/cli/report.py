"""`wdc report`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        metavar="SWEEP_OR_MODEL",
        nargs="+",
        help="a sweep's name, a --out folder, a trial's folder or an MLflow run id; several stand side by side",
    )
    parser.add_argument(
        "--out", metavar="DIR", type=Path, help="where to write (default: in the sweep's folder, or under WDC_HOME)"
    )


def run(arguments: argparse.Namespace) -> int:
    from wdc.report import write_comparison

    print(write_comparison(arguments.sources, arguments.out))
    return 0
