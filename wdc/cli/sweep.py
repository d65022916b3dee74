"""`wdc sweep`, and the same command line for the scripts that declare a sweep."""

import argparse
import runpy
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from wdc.cli.main import guarded
from wdc.cli.output import add_settings, print_json
from wdc.errors import UserError

if TYPE_CHECKING:
    from wdc.sweep import Sweep


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "wdc sweep [STUDY.toml | FILE.py] [key=value ...] [key=a,b,c ...] [options]"
    parser.epilog = "The file declares a study. With no file, the perturbation grid runs."
    _add_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from wdc.sweep import PERTURBATION_GRID

    words = arguments.settings
    names_file = words and (
        Path(words[0]).is_file() or ("=" not in words[0] and words[0].lower().endswith((".py", ".toml")))
    )
    return _run(_declared_in(Path(words.pop(0))) if names_file else PERTURBATION_GRID, arguments)


def main(
    sweep: "Sweep", argv: Sequence[str] | None = None, *, full: "Sweep | None" = None, report: bool = False
) -> NoReturn:
    """Run a script's sweep with the script's arguments, and exit.

    `full` is a larger version of the study, which `--full` chooses. With `report`, its table is printed at the end.
    """
    parser = argparse.ArgumentParser(description=f"Run or resume the sweep {sweep.name}.")
    _add_options(parser)
    if full:
        parser.add_argument("--full", action="store_true", help="use the full budget, on GPUs")
    arguments = parser.parse_intermixed_args(argv)
    sys.exit(guarded(lambda: _run(full if full and arguments.full else sweep, arguments, report)))


def _add_options(parser: argparse.ArgumentParser) -> None:
    add_settings(parser, "settings; one value pins a setting, and a list such as a,b,c makes it an axis")
    parser.add_argument("--name", metavar="SWEEP", help="the sweep to start or resume, and its MLflow experiment")
    parser.add_argument("--trials", metavar="N", type=int, help="trials per grid cell; more extends a sweep")
    parser.add_argument("--dry-run", action="store_true", help="check everything, show the plan and run nothing")
    parser.add_argument("--toml", action="store_true", help="print the study as a TOML file, and run nothing")


def _declared_in(path: Path) -> "Sweep":
    from wdc.sweep import Sweep
    from wdc.sweep.study.toml_file import read_study

    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    if path.suffix.lower() == ".toml":
        return read_study(path)
    if path.suffix.lower() not in (".py", ""):
        raise UserError(f"{path} is not a study. Give a .toml or a .py file.")
    sys.path.insert(0, str(path.resolve().parent))  # as `python FILE.py` would
    names = runpy.run_path(str(path), run_name=path.stem + "_sweep")
    found = {name: value for name, value in names.items() if isinstance(value, Sweep)}
    if "sweep" not in found and len(found) != 1:
        raise UserError(f"{path} must declare one sweep, as `sweep = wdc.Sweep(...)`.")
    return found.get("sweep") or found.popitem()[1]


def _run(sweep: "Sweep", arguments: argparse.Namespace, report: bool = False) -> int:
    from wdc.cli import sweep_display as display
    from wdc.settings import parse_assignments
    from wdc.sweep import SweepError
    from wdc.sweep.imports import import_quickly
    from wdc.sweep.record.ledger import find_sweep
    from wdc.sweep.study.overrides import split_lists
    from wdc.sweep.study.toml_file import to_toml

    overrides = split_lists(parse_assignments(arguments.settings))
    sweep = sweep.changed(overrides, name=arguments.name, trials=arguments.trials)
    plan = sweep.plan()
    if arguments.toml:
        print(to_toml(sweep), end="")
        return 0
    import_quickly("wdc.sweep.driver")
    from wdc.sweep.driver import rehearse, run_sweep

    if arguments.dry_run:
        with display.watching() as progress:
            plan, old = rehearse(plan, progress)
        if arguments.json:
            print_json(display.plan_json(plan))
        else:
            display.print_plan(plan, old)
        return 0
    try:
        with redirect_stdout(sys.stderr), display.watching() as progress:
            record = run_sweep(plan, progress)
    except SweepError as error:
        if stopped := find_sweep(plan.name):
            display.print_failures(stopped, stderr=True)
        print(f"wdc: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("wdc: interrupted. Run the same command again to resume.", file=sys.stderr)
        return 130
    if arguments.json:
        print_json(display.sweep_json(record))
    else:
        display.print_sweep(record)
        display.print_next_steps(record, plan.config.tracking.enabled)
    if report:
        from wdc.report import write_report

        page = write_report(record)
        table = page.with_name("table.md").read_text(encoding="utf-8")
        print(f"\n{table}\nReport: {page}", file=sys.stderr if arguments.json else sys.stdout)
    return 0
