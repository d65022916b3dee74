"""Write sweeps' ledgers without training."""

import uuid

from tests.figures.examples import details, epochs
from wdc.config import Config
from wdc.sweep import Sweep, SweepTrial


def declare(ledger, state="complete", **declaration):
    """Declare the sweep as its driver would, and return its cells."""
    plan = Sweep(ledger.sweep.name, **declaration).plan()
    ledger.declare(
        cells={cell.name: cell.grid for cell in plan.cells},
        axes={cell.name: cell.labels for cell in plan.cells},
        searched=list(plan.space),
        objectives=plan.objectives,
        planned={cell.name: cell.planned for cell in plan.cells},
        state=state,
    )
    return plan.cells


def add(
    ledger, cell, val=0.9, test=0.8, choices=None, state="complete", repeat_of=None, error=None, final=None, count=2
):
    flat = Config.build(cell.config.flat(), choices or {}).flat()
    bounds = flat["model.kind"] == "deepwdc"
    trial = SweepTrial(
        key=uuid.uuid4().hex,
        number=len(ledger.sweep.trials),
        cell=cell.name,
        settings=flat,
        params=flat,
        choices=choices or {},
        repeat_of=repeat_of and repeat_of.key,
    )
    trial = ledger.add_trial(trial)
    for record in epochs(count, val, bounds):
        ledger.add_epoch(trial, record)
    if state == "complete":
        ledger.add_files(trial, {"details.json": details(bounds=bounds).model_dump_json().encode()})
        final = {"test/accuracy": test, "norm/l1": 0.2 * flat["perturb.severity"]} | (final or {})
    if state != "running":
        ledger.set_state(trial, state, final, error)
    return trial
