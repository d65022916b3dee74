"""`wdc predict`."""

import argparse
import re
from dataclasses import asdict
from pathlib import Path

from wdc.cli.output import add_json, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a --out folder or an MLflow run id")
    parser.add_argument(
        "inputs", metavar="FILE_OR_FOLDER", nargs="+", help="images, meshes or clouds, and settings such as data.up=y"
    )
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    from wdc.api import load
    from wdc.settings import parse_assignments

    settings = [word for word in arguments.inputs if re.match(r"[a-z]+\.\w+=", word) and not Path(word).exists()]
    files = [word for word in arguments.inputs if word not in settings]
    given = parse_assignments(settings)
    model = load(arguments.model, given.pop("model.encoder", None))
    predictions = model.stream(files, given)
    if arguments.json:
        print_json({"predictions": list(map(asdict, predictions)), "certified_radius_in": "feature space"})
        return 0
    width = max(map(len, ["label", *model.class_names]))
    for number, each in enumerate(predictions):
        if not number:
            print(f"{'label':<{width}}  probability  certified radius (in feature space)  file")
        radius = "-" if each.certified_radius is None else f"{each.certified_radius:.3f}"
        print(f"{each.label:<{width}}  {each.probability:>11.3f}  {radius:>35}  {each.file}")
    return 0
