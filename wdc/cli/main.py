"""Choose a command, run it, and turn a user's mistake into one message."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from wdc.errors import UserError

# Each is a module of this package with `add_arguments(parser)` and `run(arguments) -> int`.
COMMANDS = {
    "train": "train one model in this process, without Ray",
    "evaluate": "score a model on other presets, severities or data",
    "predict": "label files or folders",
    "export": "write a model as one ONNX file",
    "inspect": "show what wdc understands of some data, without training",
    "preview": "draw perturbed samples and print their norms",
    "sweep": "run or resume a sweep on Ray",
    "status": "show the progress of sweeps",
    "report": "write a sweep's tables and figures",
    "doctor": "try this machine or cluster, and say what to change",
    "ui": "open MLflow on your results",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run `wdc` and return its exit status."""
    argv = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="wdc", description="Wasserstein distributional classification.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {name: commands.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()}
    name = parser.parse_args(argv[:1] or ["--help"]).command
    command = import_module(f"wdc.cli.{name}")
    command.add_arguments(parsers[name])
    arguments = parsers[name].parse_intermixed_args(argv[1:])
    return guarded(lambda: command.run(arguments))


def guarded(action: Callable[[], int]) -> int:
    """The exit status of `action`: 2 after a user's mistake and 130 after Ctrl-C, without a traceback."""
    try:
        status = action()
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        return 0
    except UserError as error:
        print(f"wdc: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("wdc: interrupted", file=sys.stderr)
        return 130
