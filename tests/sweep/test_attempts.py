"""Where trials are sent and who is blamed when they fail. The test plays Tune and the workers."""

from contextlib import ExitStack

import pytest

from wdc.records import EpochRecord
from wdc.sweep import Progress, Range, Sweep, SweepError
from wdc.sweep.cluster.attempts import Attempts
from wdc.sweep.cluster.capacity import fit
from wdc.sweep.record.bookkeeper import Books
from wdc.sweep.record.ledger import open_ledger
from wdc.sweep.record.updates import Place, Update
from wdc.sweep.search.schedule import Schedule
from wdc.sweep.study.candidates import fit_to_data
from wdc.sweep.study.comparability import declaration

NODE = {"CPU": 2, "memory": 2**36}


class Notes(Progress, list):
    note = list.append


@pytest.fixture
def begin(wdc_home):
    def begin(nodes, grid=None, trials=12):
        sweep = Sweep(
            "s",
            settings={"tracking.enabled": False, "search.sampler": "random"},
            grid=grid or {},
            search={"train.lr": Range(0.1, 1)},
            trials=trials,
        )
        plan, cells = fit_to_data(sweep.plan(), None)
        ledger = stack.enter_context(open_ledger("s"))
        books = Books(plan, declaration(plan, cells, None), ledger, Notes())
        books.begin()
        fits = {cell.name: fit(cell.config.train, plan.cluster, nodes.values()) for cell in plan.cells}
        return Attempts(Schedule(plan, cells, books), fits, 3, books.progress, lambda: nodes), books

    with ExitStack() as stack:
        yield begin


def epochs(*accuracies):
    return [EpochRecord(epoch=epoch, metrics={"val/accuracy": value}) for epoch, value in enumerate(accuracies)]


def run(attempts, nodes, fate):
    """Run one trial at a time, on the first node that it may have. `fate` is "fails", "dies" or None."""
    while attempt := attempts.start():
        node = next(node for node in nodes if node not in attempt.job.avoided_nodes)
        attempts.hear(attempt, Update(places=frozenset([Place(node, f"host-{node}")])))
        if (ending := fate(node, attempt.trial)) == "dies":
            attempts.lose(attempt, "It was killed")
        else:
            complete = Update(epochs(0.1, 0.5), state="complete")
            attempts.hear(attempt, Update(state="failed", error="OSError: no good") if ending else complete)
        attempts.close(attempt)


@pytest.mark.parametrize("ending", ["fails", "dies"])
@pytest.mark.parametrize("first_broken", [0, 3])
def test_broken_nodes_are_named_and_fail_no_trial(begin, ending, first_broken):
    nodes = dict.fromkeys("abc", NODE)
    attempts, books = begin(nodes)
    run(attempts, nodes, lambda node, trial: ending if node != "c" and trial.number >= first_broken else None)
    assert books.sweep.counts() == {"complete": 12}
    assert [note.split()[7] for note in books.progress if note.startswith("No more")] == ["host-a", "host-b"]
    assert sum("failed at once" in note for note in books.progress) == 4


def test_a_trial_that_fails_everywhere_is_the_one_at_fault(begin):
    nodes = dict.fromkeys("ab", NODE)
    attempts, books = begin(nodes, {"model.width": [8, 16]}, trials=6)
    run(attempts, nodes, lambda node, trial: "fails" if trial.params["model.width"] == 8 else None)
    assert books.sweep.counts() == {"failed": 6, "complete": 6}
    assert not any(note.startswith("No more") for note in books.progress)


def test_the_only_node_stops_the_sweep_when_it_breaks(begin):
    attempts, books = begin({"a": NODE}, trials=50)
    with pytest.raises(SweepError, match="host-a"):
        run(attempts, "a", lambda node, trial: "fails" if trial.number else None)
    assert len(books.sweep.trials) == 11


def test_a_run_of_diverging_trials_stops_nothing(begin):
    attempts, books = begin({"a": NODE}, trials=15)
    diverged = Update(state="failed", error="wdc.errors.DivergedError: The loss became nan in epoch 1.")
    while attempt := attempts.start():
        attempts.hear(attempt, diverged if attempt.trial.number else Update(epochs(0.1, 0.5), state="complete"))
        attempts.close(attempt)
    assert books.sweep.counts() == {"complete": 1, "failed": 14}


def test_workers_that_never_start_fail_no_trial(begin):
    attempts, books = begin({"a": NODE})
    with pytest.raises(SweepError, match="do not start: ImportError"):
        while attempt := attempts.start():
            attempts.lose(attempt, "ImportError")
            attempts.close(attempt)
    assert books.sweep.counts() == {"running": 1}


def test_cells_with_different_needs_fill_the_node_and_no_more(begin):
    attempts, _ = begin({"a": NODE | {"CPU": 5}}, {"train.threads": [1, 3]})
    assert [attempt.job.layout.cpus for attempt in iter(attempts.start, None)] == [1, 3, 1]


def test_a_trial_that_starts_again_ends_with_the_metrics_of_the_model_that_it_stores(begin):
    attempts, books = begin({"a": NODE}, trials=1)
    attempt = attempts.start()
    attempts.hear(attempt, Update(epochs(0.1, 0.5, 0.9)))
    attempts.hear(attempt, Update(epochs(0.1, 0.6)[-1:], state="complete"))
    (trial,) = books.sweep.trials
    assert [record.epoch for record in trial.epochs] == [0, 1, 2] and trial.metrics["val/accuracy"] == 0.6
