"""`wdc status`."""

import argparse
import sys

from wdc.cli.output import add_json, print_json
from wdc.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sweep", nargs="?", metavar="SWEEP", help="show this sweep in full, and not a line for each")
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from wdc.cli import sweep_display as display
    from wdc.sweep import list_sweeps, read_sweep

    if arguments.sweep is not None:
        sweep = read_sweep(arguments.sweep)
        if arguments.json:
            print_json(display.sweep_json(sweep))
        else:
            display.print_sweep(sweep)
    else:
        overviews, unreadable = [], {}
        for name in list_sweeps():
            try:
                overviews.append(display.overview(read_sweep(name)))
            except (UserError, OSError) as error:
                unreadable[name] = str(error)
                print(f"wdc: The sweep {name} is left out. {error}", file=sys.stderr)
        if arguments.json:
            print_json({"sweeps": overviews, "unreadable": unreadable})
        elif overviews or not unreadable:
            display.print_overviews(overviews)
    return 0
