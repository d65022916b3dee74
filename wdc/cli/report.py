"""`wdc report`."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sweep", metavar="SWEEP", help="the sweep's name, as `wdc status` lists it")
    parser.add_argument("--out", metavar="DIR", type=Path, help="where to write (default: in the sweep's folder)")


def run(arguments: argparse.Namespace) -> int:
    from wdc.sweep import read_sweep

    sweep = read_sweep(arguments.sweep)

    from wdc.report import write_report

    print(write_report(sweep, arguments.out))
    return 0
