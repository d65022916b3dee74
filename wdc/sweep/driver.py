"""Run a plan from start to end, and leave true records however it ends."""

import atexit
import gc
import signal
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from wdc.cards import why_unavailable
from wdc.errors import UserError
from wdc.files import home
from wdc.sweep.cluster.capacity import Fit, fit
from wdc.sweep.cluster.site import open_site
from wdc.sweep.imports import lasting_objects
from wdc.sweep.record.bookkeeper import Books
from wdc.sweep.record.ledger import find_sweep, open_ledger
from wdc.sweep.record.results import Progress, SweepError, SweepRecord
from wdc.sweep.search.schedule import Schedule, require_a_success
from wdc.sweep.study.candidates import Candidates, fit_to_data
from wdc.sweep.study.comparability import declaration
from wdc.sweep.study.encoders import share_weights
from wdc.sweep.study.plan import Plan
from wdc.tracking.store import Store

_JOB_FOLDERS = "runtime_resources"  # where Ray unpacks a job's --working-dir

atexit.register(gc.freeze)  # Python would spend over a second on the libraries' objects before it exits


def rehearse(plan: Plan, progress: Progress | None = None) -> tuple[Plan, SweepRecord | None]:
    """Make the checks that need no Ray. Returns the plan as it would be run, and the sweep that it would resume."""
    old = find_sweep(plan.name)
    plan, cells = fit_to_data(plan, old)
    _describe_data(cells, progress or Progress())
    declaration(plan, cells, old)
    return plan, old


def run_sweep(plan: Plan, progress: Progress) -> SweepRecord:
    if _JOB_FOLDERS in home().parts:
        raise UserError(f"WDC_HOME={home()} would be deleted with this Ray job. Give an absolute path outside it.")
    try:
        with open_ledger(plan.name) as ledger:
            plan, cells = fit_to_data(plan, ledger.sweep)
            if plan.left_out:
                progress.note(f"Left out {len(plan.left_out)} cell(s) that do not suit the data; --dry-run lists them.")
            _describe_data(cells, progress)
            with Books(plan, declaration(plan, cells, ledger.sweep), ledger, progress) as books:
                with _recording_the_end(books):
                    _run_cells(plan, cells, books)
                    books.begin()
                    _complete(books)
                books.tidy()
            return ledger.sweep
    except OSError as error:
        raise SweepError(f"The sweep stopped: {error}. Run it again once that is put right.") from error


def _describe_data(cells: Sequence[Candidates], progress: Progress) -> None:
    for summary in dict.fromkeys(each.load(each.cell.config.data).summary for each in cells):
        progress.note(summary)


def _run_cells(plan: Plan, cells: Sequence[Candidates], books: Books) -> None:
    ahead = Schedule(plan, cells, books)
    if not (cells := ahead.open_cells):
        return
    from wdc.sweep.cluster import connection

    with ExitStack() as stack:
        stack.enter_context(_handling_sigterm())  # Ray replaces the handler, and this puts the caller's back
        site = stack.enter_context(open_site(books.storage, [each.cell.config for each in cells]))
        share_weights(books.storage, [each.cell for each in cells])
        stack.callback(gc.unfreeze)
        if _JOB_FOLDERS in Path.cwd().parts:  # a node that shares this disk replaces the job's folder with its own copy
            stack.enter_context(chdir(home()))
        site = replace(site, private=stack.enter_context(connection.connect(partial(_import_the_rest, plan))))
        stack.enter_context(_handling_sigterm())
        nodes = connection.live_nodes().values()
        fits = {
            c.cell.name: fit(c.cell.config.train, plan.cluster, nodes, c.machine.get("train.device")) for c in cells
        }
        if site.private and not any(node.get("GPU") for node in nodes):
            _mention_an_unusable_gpu(plan, books.progress)
        connection.check_nodes(site, {layout for layout, _, _ in fits.values()})
        books.progress.note(_outlook(ahead.remaining, fits.values()))
        schedule = Schedule(plan, _on_the_workers(cells, fits, site.private), books)
        # Innermost, so that it comes before Ray's shutdown: `ray job stop` leaves three seconds to tell MLflow.
        stack.enter_context(_recording_the_end(books))
        from wdc.sweep.cluster.attempts import Attempts
        from wdc.sweep.cluster.tuning import run_trials

        books.begin()
        attempts = Attempts(schedule, fits, plan.cluster.retries, books.progress, connection.live_nodes)
        run_trials(attempts, site)
        _complete(books)  # MLflow catches up while Ray shuts down


def _mention_an_unusable_gpu(plan: Plan, progress: Progress) -> None:
    if plan.config.train.device is None and plan.cluster.gpus_per_worker is None and (reason := why_unavailable()):
        progress.note(f"Ray finds no GPU, so the sweep uses the CPU. {reason}")


def _complete(books: Books) -> None:
    require_a_success(books.sweep.trials)
    books.end("complete")


def _import_the_rest(plan: Plan) -> None:
    with lasting_objects():
        import_module("wdc.sweep.cluster.tuning")
        if plan.config.tracking.enabled:
            with suppress(Exception):  # the recorder reports it, and the sweep goes on
                Store.current().import_mlflow()


def _on_the_workers(cells: Sequence[Candidates], fits: Mapping[str, Fit], private: bool) -> list[Candidates]:
    """The cells with their workers' device, and with one precision that suits all of those."""
    from wdc.sweep.cluster.connection import workers_precision

    layouts = {each.cell.name: fits[each.cell.name].layout for each in cells}
    undecided = [each for each in cells if not (each.cell.config.train.precision or "train.precision" in each.machine)]
    one_a_device = {layouts[each.cell.name].device: layouts[each.cell.name] for each in undecided}
    suited = {workers_precision(layout, private) for layout in one_a_device.values()}
    precision = suited.pop() if len(suited) == 1 else "float32"
    return [each.on(layouts[each.cell.name].device, precision) for each in cells]


def _outlook(trials: int, fits: Collection[Fit]) -> str:
    kinds = ", or ".join(
        f"{min(at_once, trials)} at a time, with {layout}" for layout, at_once, _ in dict.fromkeys(fits)
    )
    waits = any(fit.waits for fit in fits)
    return (
        f"{trials} trial(s) to run, {kinds}. {'Waiting for the cluster to grow' if waits else 'Starting the workers'}."
    )


@contextmanager
def _recording_the_end(books: Books) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        books.end("failed", str(error))
        raise
    except BaseException:
        books.end("interrupted")
        raise


@contextmanager
def _handling_sigterm() -> Iterator[None]:
    """Treat SIGTERM like Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
