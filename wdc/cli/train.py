"""`wdc train`."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wdc.cli.output import add_settings, print_json, print_metrics, print_suite
from wdc.errors import DivergedError

if TYPE_CHECKING:
    from wdc.api import Progress, Result
    from wdc.config import Config

_QUICK = {"train.epochs": 1, "train.seconds": None, "train.max_batches": 3, "bounds.refit_steps": 5}
_HEADLINES = (
    "train/loss",
    "val/accuracy",
    "test/accuracy",
    "robust/clean",
    "robust/mean",
    "robust/mce",
    "val/w2",
    "val/delta_k",
    "norm/l1",
)
_TRACED_STEPS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "wdc train [FILE.toml] [key=value ...] [options]"
    add_settings(parser, "settings, such as perturb.preset=crop24; a TOML file of them may come first")
    parser.add_argument("--from-run", metavar="RUN_ID", help="start from the settings of an MLflow run")
    parser.add_argument("--out", metavar="DIR", type=Path, help="where to store the model (default: under WDC_HOME)")
    parser.add_argument("--quick", action="store_true", help="run only a few batches of everything")
    parser.add_argument("--detect-anomaly", action="store_true", help="stop at the operation that first gives a NaN")
    parser.add_argument("--profile", metavar="FILE.json", type=Path, help="write a profiler trace of the first steps")


def run(arguments: argparse.Namespace) -> int:
    config = _config(arguments)

    from wdc.data import locate

    locate(config.data)  # every mistake so far is reported before torch is imported

    import torch

    from wdc.api import train

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a terminated run is recorded as interrupted
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))
        stack.enter_context(torch.autograd.set_detect_anomaly(arguments.detect_anomaly))
        after_step = stack.enter_context(_tracing(arguments.profile)) if arguments.profile else None
        try:
            result = train(config, out=arguments.out, progress=stack.enter_context(_progress_bar(after_step)))
        except DivergedError as error:
            print(f"wdc: {error} --detect-anomaly shows where it began.", file=sys.stderr)
            return 1
    if arguments.json:
        views = result.config.perturb.views
        print_json(result.metrics | {"perturb.views": views, "out": str(result.out), "run_id": result.run_id})
    else:
        _summarise(result)
    return 0


def _config(arguments: argparse.Namespace) -> "Config":
    from wdc.config import Config
    from wdc.settings import parse_assignments, read_toml

    words = list(arguments.settings)
    names_file = words and (Path(words[0]).is_file() if "=" in words[0] else words[0].lower().endswith(".toml"))
    from_file = read_toml(Path(words.pop(0))) if names_file else {}
    layers: list[dict[str, Any]] = [from_file, _QUICK if arguments.quick else {}, parse_assignments(words)]
    config = Config.build(*layers)
    if arguments.from_run:
        from wdc.tracking import fetch_record

        record = fetch_record(arguments.from_run)

        from wdc.training.replay import replayed

        config = replayed(record, {name: value for layer in layers for name, value in layer.items()})
    return config


@contextmanager
def _progress_bar(after_step: Callable[[], None] | None) -> Iterator["Progress"]:
    """A bar on standard error. It is redrawn only between steps, so that it never writes over a debugger's prompt."""
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining} {desc}"
    interval = 0.2 if sys.stderr.isatty() else 10
    with tqdm(total=1, bar_format=layout, mininterval=interval, miniters=0, delay=0.1, leave=False) as bar:

        def show(share: float, history: list[Any]) -> None:
            bar.desc = f"epoch {len(history)}, val/accuracy {history[-1].metrics['val/accuracy']:.3f}"
            bar.update(min(share, 1) - bar.n)
            if after_step:
                after_step()

        yield show


@contextmanager
def _tracing(path: Path) -> Iterator[Callable[[], None]]:
    from torch import profiler

    path.parent.mkdir(parents=True, exist_ok=True)
    schedule = profiler.schedule(wait=0, warmup=1, active=_TRACED_STEPS, repeat=1)
    with profiler.profile(schedule=schedule, on_trace_ready=lambda done: done.export_chrome_trace(str(path))) as trace:
        yield trace.step


def _summarise(result: "Result") -> None:
    from wdc.figures.claims import claim_of, measured_text
    from wdc.figures.labels import DELTA_CAVEAT
    from wdc.records import Details

    print_metrics(
        {name: result.metrics[name] for name in _HEADLINES if name in result.metrics}, result.config.perturb.views
    )
    file = result.out / "details.json"
    details = Details.model_validate_json(file.read_bytes()) if file.exists() else Details(class_names=[], confusion=[])
    print_suite(details.scores)
    if bounds := details.bounds:
        print(f"\nBounds. {DELTA_CAVEAT}")
        for bound in sorted(bounds, key=lambda bound: bound.kind):
            print(
                f"  {bound.metric:<26}{bound.value:>10.3g}  {bound.kind:<11} {bound.status:<10}"
                f"{claim_of(bound).name}; measured: {measured_text(bound, result.metrics)}"
            )
    print(f"\nModel: {result.out}")
    if result.run_id:
        print(f"MLflow run: {result.run_id} (open it with `wdc ui`)")
