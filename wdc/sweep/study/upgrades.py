"""Let a sweep go on under a later release or on another machine: what it recorded holds, or else it is refused."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from wdc.config import Config
from wdc.data import Data
from wdc.errors import UserError
from wdc.records import RESULTS_VERSION, TrialRecord
from wdc.sweep.record.ledger import unused_name
from wdc.sweep.study.plan import Cell, Plan
from wdc.training.defaults import automatic_values

Former = Mapping[tuple[str, Any], Any]
"""Maps a setting and the value that this release would choose for it to the value that was recorded."""

_PRECISION = "train.precision"


def _beyond_severity_one(params: Mapping[str, Any]) -> bool:
    return params["perturb.preset"] != "none" and max(params["perturb.severity"], params["perturb.train_severity"]) > 1


# For each results version: what changed in it, and whether that touches an earlier trial with these settings.
_CHANGES: dict[int, tuple[str, Callable[[Mapping[str, Any]], bool]]] = {
    2: ("beyond severity 1, a perturbation now approaches its limits smoothly", _beyond_severity_one),
    3: ("train.augment=robust now makes other changes", lambda params: params["train.augment"] == "robust"),
}


def check_results_version(name: str, trials: Sequence[TrialRecord]) -> None:
    for trial in trials:
        if trial.results_version > RESULTS_VERSION:
            _refuse(name, f"they have results version {trial.results_version}, from a later release of wdc")
        for version in range(trial.results_version + 1, RESULTS_VERSION + 1):
            change, touches = _CHANGES[version]
            if touches(trial.params):
                _refuse(name, f"they have results version {trial.results_version}, and {change}")


def with_recorded_defaults(plan: Plan, trials: Sequence[TrialRecord]) -> Plan:
    """The plan with the defaults that the sweep began with. A newer setting has its former value."""
    defaults: dict[str, Any] = {}
    for trial in reversed(_first_of_each_cell(trials)):
        defaults |= {name: value for name, value in trial.left_open().items() if trial.settings[name] is not None}

    def adopted(config: Config) -> Config:
        today, given = config.flat(), config.given()
        return config.updated({name: v for name, v in defaults.items() if name not in given and today[name] != v})

    cells = [replace(cell, config=adopted(cell.config)) for cell in plan.cells]
    return replace(plan, config=adopted(plan.config), cells=cells)


def former_choices(name: str, trials: Sequence[TrialRecord], datasets: Sequence[Data]) -> Former:
    """Where this release would choose other automatic values than the trials had, the ones that they had."""
    by_fingerprint = {data.fingerprint: data for data in datasets}
    recorded, within_cell = defaultdict(set), defaultdict(set)
    for trial in trials:
        if data := by_fingerprint.get(trial.data_fingerprint):
            today = automatic_values(Config.build(trial.settings), data)
            for setting, value in trial.left_open().items():
                if trial.settings[setting] is None and setting in today and setting != _PRECISION:
                    recorded[setting, today[setting]].add(value)
                    within_cell[setting, trial.cell].add(value)
    changed = {choice: values for choice, values in recorded.items() if values != {choice[1]}}
    for (setting, now), values in changed.items():
        # If the choice follows a searched setting, the old release's choice for a new trial is not known.
        if len(values) > 1 or any(len(seen) > 1 for (other, _), seen in within_cell.items() if other == setting):
            _refuse(name, f"{setting}=auto gave {' or '.join(sorted(map(str, values)))}, and now gives {now}")
    return {choice: values.pop() for choice, values in changed.items()}


def recorded_machine(cell: Cell, trials: Sequence[TrialRecord]) -> dict[str, Any]:
    """The device and the precision that were chosen for the cell's trials, or else for the sweep's."""
    firsts = sorted(_first_of_each_cell(trials), key=lambda trial: trial.cell != cell.name)
    found: dict[str, Any] = {}
    for trial in reversed(firsts):
        for name in ("train.device", _PRECISION):
            if trial.settings[name] is None and trial.params[name]:
                found[name] = trial.params[name]
    return {name: value for name, value in found.items() if cell.config.flat()[name] is None}


def _first_of_each_cell(trials: Sequence[TrialRecord]) -> list[TrialRecord]:
    firsts: dict[str, TrialRecord] = {}
    for trial in trials:
        firsts.setdefault(trial.cell, trial)
    return list(firsts.values())


def _refuse(name: str, reason: str) -> NoReturn:
    raise UserError(
        f"New trials could not be compared with those of the sweep {name}: {reason}.\n"
        f"To run the study afresh, give the same command with --name {unused_name(name)}. "
        "The old sweep still opens in wdc status and wdc report."
    )
