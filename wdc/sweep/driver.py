"""Run a plan from start to end, and leave true records however it ends."""

import signal
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import replace
from pathlib import Path

from wdc.errors import UserError
from wdc.files import home
from wdc.sweep.cluster.site import open_site
from wdc.sweep.record.bookkeeper import Books
from wdc.sweep.record.ledger import find_sweep, open_ledger
from wdc.sweep.record.results import Progress, SweepError, SweepRecord
from wdc.sweep.search.schedule import Schedule, require_a_success
from wdc.sweep.study.candidates import Candidates, fit_to_data
from wdc.sweep.study.comparability import declaration
from wdc.sweep.study.plan import Plan

_RESTARTS = 2
_JOB_FOLDERS = "runtime_resources"  # where Ray unpacks a job's --working-dir


def rehearse(plan: Plan) -> tuple[Plan, SweepRecord | None]:
    """Make the checks that need no Ray. Returns the plan as it would be run, and the sweep that it would resume."""
    old = find_sweep(plan.name)
    plan, cells = fit_to_data(plan, old)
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
            with Books(plan, declaration(plan, cells, ledger.sweep), ledger, progress) as books:
                with _recording_the_end(books):
                    for alike in _by_layout(cells):
                        _run_cells(plan, alike, books)
                    books.begin()
                    require_a_success(books.sweep.trials)
                books.end("complete")
                books.tidy()
            return ledger.sweep
    except OSError as error:
        raise SweepError(f"The sweep stopped: {error}. Run it again once that is put right.") from error


def _by_layout(cells: Sequence[Candidates]) -> list[list[Candidates]]:
    """Cells whose trials need other workers run after one another, each set on groups of its own."""
    alike: dict[object, list[Candidates]] = {}
    for candidates in cells:
        train = candidates.cell.config.train
        alike.setdefault((train.workers, train.threads, train.device), []).append(candidates)
    return list(alike.values())


def _run_cells(plan: Plan, cells: Sequence[Candidates], books: Books) -> None:
    for restarts in range(_RESTARTS + 1):
        schedule = Schedule(plan, cells, books)
        if not schedule.remaining:
            return
        from ray.exceptions import RayError

        try:
            _run_on_ray(plan, cells, schedule, books)
            return
        except RayError as error:
            if restarts == _RESTARTS:
                raise SweepError(f"Ray keeps failing: {error}") from error
            books.progress.note(f"One of Ray's own processes failed ({type(error).__name__}). Starting afresh.")
            books.interrupt_trials()


def _run_on_ray(plan: Plan, cells: Sequence[Candidates], schedule: Schedule, books: Books) -> None:
    from ray.exceptions import RayError

    from wdc.sweep.cluster import connection as cluster
    from wdc.sweep.cluster.pool import open_pool

    configs = [candidates.cell.config for candidates in cells]
    with ExitStack() as stack:
        stack.enter_context(_handling_sigterm())  # Ray replaces the handler, and this puts the caller's back
        site = stack.enter_context(open_site(books.storage, configs))
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="wdc-", ignore_cleanup_errors=True))
        if _JOB_FOLDERS in Path.cwd().parts:  # a node that shares this disk replaces the job's folder with its own copy
            stack.enter_context(chdir(home()))
        private = stack.enter_context(cluster.connect())
        stack.enter_context(_handling_sigterm())
        layout, groups, waits = cluster.fit(configs[0].train, plan.cluster, list(cluster.live_nodes().values()))
        layout = replace(layout, private=private)
        cluster.check_nodes(site, layout)
        groups = min(groups, schedule.remaining)
        books.progress.note(
            f"{schedule.remaining} trial(s) to run, {groups} at a time, with {cluster.describe(layout)}. "
            + ("Waiting for the cluster to grow." if waits else "Starting the workers.")
        )
        pool = stack.enter_context(open_pool(layout, groups, site, plan.cluster.retries, scratch))
        # Innermost, so that it comes before Ray's shutdown: `ray job stop` leaves three seconds to tell MLflow.
        stack.enter_context(_recording_the_end(books, unless=RayError))
        from wdc.sweep.cluster.tuning import run_trials  # slow to import, so done while the workers start

        books.begin()
        run_trials(schedule, pool, groups, scratch)


@contextmanager
def _recording_the_end(books: Books, unless: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    try:
        yield
    except unless:
        raise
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
