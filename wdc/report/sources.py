"""What a report is about: sweeps, and single models read as sweeps of one trial."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from wdc.errors import UserError
from wdc.records import Details, TrialRecord
from wdc.runs import read_run
from wdc.sweep import SweepRecord, SweepTrial, list_sweeps, read_sweep
from wdc.sweep.record.ledger import find_sweep_in, sweep_folder
from wdc.tracking import fetch_results
from wdc.tracking.redact import redact, redact_message


@dataclass(frozen=True)
class Run:
    """A trial with its files."""

    trial: SweepTrial
    folder: Path
    details: Details | None

    @property
    def only_scored(self) -> bool:
        """Whether it is a result of `wdc evaluate`, which trains and validates nothing."""
        return bool(self.trial.trained_params or self.trial.classifier)


@dataclass(frozen=True)
class Source:
    """A sweep or a single model, with the folder that holds its files."""

    name: str
    sweep: SweepRecord
    folder: Path
    single: bool = False
    run_id: str | None = None

    def run(self, trial: SweepTrial) -> Run:
        """Find a trial's files. The report does without details that are gone or damaged."""
        folder = self.folder if self.single else self.folder / "trials" / str(trial.number)
        try:
            return Run(trial, folder, Details.model_validate_json((folder / "details.json").read_bytes()))
        except (OSError, ValidationError):
            return Run(trial, folder, None)


def sweep_source(sweep: SweepRecord, folder: Path | None = None) -> Source:
    return Source(sweep.name, _without_credentials(sweep), folder or sweep_folder(sweep.name))


def open_sources(names: Sequence[str], scratch: Path) -> list[Source]:
    """The sources that a user named, each under a name of its own. MLflow's files are downloaded to `scratch`."""
    found = [_open(name, scratch / str(index)) for index, name in enumerate(names)]
    short = [source.name for source in found]
    titles = [own if short.count(own) == 1 else given for own, given in zip(short, names, strict=True)]
    return [
        replace(source, name=title if titles.count(title) == 1 else f"{title} ({number})")
        for number, (source, title) in enumerate(zip(found, titles, strict=True), 1)
    ]


def _open(name: str, scratch: Path) -> Source:
    path = Path(name).expanduser()
    if name in list_sweeps():
        return sweep_source(read_sweep(name))
    if name and path.is_dir():
        return _open_folder(path.resolve())
    if re.fullmatch("[0-9a-f]{32}", name):
        return _single(f"run {name[:8]}", fetch_results(name, scratch), scratch, run_id=name)
    if path.name != name or path.exists():
        raise UserError(f"{name} is not a sweep's name, a folder or an MLflow run id.")
    return sweep_source(read_sweep(name))  # which suggests the nearest name


def _open_folder(folder: Path) -> Source:
    if (folder / "model.json").is_file():
        folder = folder.parent
    if (folder / "run.json").is_file():
        return _single(folder.name, read_run(folder), folder)
    if sweep := find_sweep_in(folder):
        return sweep_source(sweep, folder)
    if folder.parent.name == "trials" and (sweep := find_sweep_in(folder.parents[1])):
        for trial in sweep.trials:
            if str(trial.number) == folder.name:
                return _single(f"{sweep.name} #{trial.number}", trial, folder)
    raise UserError(
        f"{folder} holds no results. Give a sweep, one of its trials' folders, "
        "or the --out folder of wdc train or wdc evaluate."
    )


def _single(name: str, record: TrialRecord, folder: Path, run_id: str | None = None) -> Source:
    trial = SweepTrial(**{field: getattr(record, field) for field in TrialRecord.model_fields} | {"cell": name})
    sweep = SweepRecord(name=name, key=trial.key, planned={name: 1}, state=trial.state, trials=[trial])
    return Source(name, _without_credentials(sweep), folder, single=True, run_id=run_id)


def _without_credentials(sweep: SweepRecord) -> SweepRecord:
    """A report is made to be passed on."""

    def clean(value: Any) -> Any:
        if isinstance(value, dict):
            return {clean(name): clean(part) for name, part in value.items()}
        return redact(value) if isinstance(value, str) and "://" in value else value

    def cleaned(record: Any) -> dict[str, Any]:
        fields = {name: clean(value) for name, value in record if name != "final"}
        return fields | {"error": record.error and redact_message(record.error)}

    trials = [trial.model_copy(update=cleaned(trial)) for trial in sweep.trials]
    return sweep.model_copy(update=cleaned(sweep) | {"trials": trials})
