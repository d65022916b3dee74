"""`wdc preview`."""

import argparse
from pathlib import Path

from wdc.cli.output import add_settings, print_json
from wdc.errors import UserError
from wdc.files import write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "data.* and perturb.* settings; with no preset, every preset is shown")
    parser.add_argument(
        "--out", metavar="FILE.png", type=Path, default=Path("preview.png"), help="default: %(default)s"
    )


def run(arguments: argparse.Namespace) -> int:
    from wdc.config import Config
    from wdc.data import load_data
    from wdc.settings import parse_assignments

    config = Config.build(parse_assignments(arguments.settings))
    if arguments.out.suffix.lower() != ".png":
        raise UserError(f"--out must name a .png file, not {arguments.out}.")
    data = load_data(config.data)

    from wdc.training.preview import preview

    result = preview(config, data)
    write_atomically(arguments.out, result.picture)
    if arguments.json:
        print_json(result.norms | {"rows": result.rows, "out": str(arguments.out)})
        return 0
    print(f"{'':<18}", *(f"{name:>16}" for name in result.norms))
    for caption, norms in result.rows.items():
        print(f"{caption:<18}", *(f"{value:>16.4g}" for value in norms.values()))
    print(f"\nSamples: {arguments.out}")
    return 0
