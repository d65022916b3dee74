"""`wdc export`."""

import argparse
import sys
from pathlib import Path

from wdc.cli.output import add_settings, print_json
from wdc.errors import ExportError, UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a --out folder or an MLflow run id")
    parser.add_argument("--out", metavar="FILE.onnx", type=Path, required=True, help="the file to write")
    add_settings(parser, "model.encoder=file.py:name, if the model was trained with your own encoder")


def run(arguments: argparse.Namespace) -> int:
    from wdc.api import load
    from wdc.export import check_target, export
    from wdc.settings import parse_assignments

    given = parse_assignments(arguments.settings)
    encoder = given.pop("model.encoder", None)
    if given:
        raise UserError(f"{', '.join(given)} has no effect on an export. It takes only model.encoder.")
    out = arguments.out.expanduser()
    check_target(out)
    try:
        difference = export(load(arguments.model, encoder), out)
    except ExportError as error:
        print(f"wdc: {error}", file=sys.stderr)
        return 1
    if arguments.json:
        print_json({"out": str(out), "largest_difference": difference})
    else:
        print(f"Wrote {out}. ONNX Runtime's answers are within {difference:.1g} of wdc's.")
    return 0
