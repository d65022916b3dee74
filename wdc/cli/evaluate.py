"""`wdc evaluate`."""

import argparse

from wdc.cli.output import add_settings, print_json, print_metrics


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a --out folder or an MLflow run id")
    add_settings(parser, "other data.*, perturb.* or test.* settings, such as test.suite=common")
    parser.add_argument("--out", metavar="DIR", help="store the results and each input's predictions, for wdc report")


def run(arguments: argparse.Namespace) -> int:
    from wdc.config import Config
    from wdc.settings import parse_assignments

    settings = parse_assignments(arguments.settings)
    Config.build(settings)  # a mistake is reported before torch is imported

    from wdc.api import evaluate

    metrics = evaluate(arguments.model, settings, out=arguments.out)
    if arguments.json:
        print_json(metrics)
    else:
        views = int(metrics.pop("perturb.views"))
        print_metrics(metrics, views)
    return 0
