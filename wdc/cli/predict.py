"""`wdc predict`."""

import argparse
from dataclasses import asdict

from wdc.cli.output import add_json, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a --out folder or an MLflow run id")
    parser.add_argument("inputs", metavar="FILE_OR_FOLDER", nargs="+", help="images, meshes or clouds")
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from wdc.api import load

    predictions = load(arguments.model).predict(arguments.inputs)
    if arguments.json:
        print_json({"predictions": [asdict(prediction) for prediction in predictions]})
        return 0
    width = max(len("label"), *(len(prediction.label) for prediction in predictions))
    print(f"{'label':<{width}}  probability  certified radius  file")
    for each in predictions:
        radius = "-" if each.certified_radius is None else f"{each.certified_radius:.3f}"
        print(f"{each.label:<{width}}  {each.probability:>11.3f}  {radius:>16}  {each.file}")
    return 0
