"""`wdc inspect`."""

import argparse

from wdc.cli.output import add_settings, print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a data set's name, or a path to your own data")
    add_settings(parser, "data.* settings")


def run(arguments: argparse.Namespace) -> int:
    from wdc.config import Config
    from wdc.data.loading import inspect_data
    from wdc.settings import parse_assignments

    source = {"data.source": arguments.source.removeprefix("data.source=")}
    facts = inspect_data(Config.build(source, parse_assignments(arguments.settings)).data)
    if arguments.json:
        print_json(facts)
        return 0
    splits = facts["class_counts"]
    rows = [["class", *(name + "*" * (name in facts["drawn_splits"]) for name in splits)]]
    rows += [[name, *(f"{counts[name]:,}" for counts in splits.values())] for name in facts["classes"]]
    width = max(len(row[0]) for row in rows)
    print(facts["summary"], end="\n\n")
    for name, *cells in rows:
        print(f"{name:<{width}}", *(f"{cell:>9}" for cell in cells))
    if facts["drawn_splits"]:
        print("* The source has no such split, so it is drawn from the training data.")
    for note in facts["notes"]:
        print(f"\n{note}")
    return 0
