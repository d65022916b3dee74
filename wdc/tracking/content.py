"""What a run should hold, as plain data. `Mirror` makes the store agree with it."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from wdc.figures.labels import cause_of, markdown_table, replay_command, trial_name
from wdc.records import State, TrialRecord
from wdc.tracking.redact import redact, redact_message

Files = Callable[[], Mapping[str, bytes]]

TRIAL_TAG = "wdc.trial"
SWEEP_TAG = "wdc.sweep"
BEST_TAG = "wdc.best"
NOTE_TAG = "mlflow.note.content"
SETTINGS_FILE = "settings.json"
FORMAT_VERSION = 1
_LONGEST_VALUE = 5000  # MLflow takes 6000 characters in a param and 8000 in a tag


@dataclass(frozen=True)
class Content:
    """A run's name, state, params, tags, metrics and files."""

    key_tag: str
    key: str
    name: str
    state: State
    params: dict[str, str]
    tags: dict[str, str]
    series: list[tuple[str, int, float]] = field(default_factory=list)
    """Metrics as (name, step, value), in the order of their steps."""
    gauges: dict[str, float] = field(default_factory=dict)
    """Metrics without an epoch. Each change takes the next step."""
    documents: dict[str, str] = field(default_factory=dict)
    """Small text files, by name."""
    replay: Callable[[str], str] | None = None
    """Gives the command that repeats the run with a given id."""


def digest(text: str) -> str:
    """A short fingerprint, by which a run is known to be up to date without reading it."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def trial_content(trial: TrialRecord, nested: bool, best: bool = False) -> Content:
    """The run of a trial."""
    tags = {"wdc.cell": trial.cell, "wdc.data_fingerprint": trial.data_fingerprint}
    tags |= {BEST_TAG: "true"} if best else {}
    documents = {SETTINGS_FILE: _document(settings=trial.settings)}
    if trial.error:
        documents["error.txt"] = redact_message(trial.error)
        tags["wdc.error"] = cause_of(documents["error.txt"])
    name = (f"#{trial.number} " if nested else "") + trial_name(trial.params)  # first, since the UI cuts names short
    params, replay = _text(trial.params), partial(replay_command, trial.settings)
    return Content(TRIAL_TAG, trial.key, name, trial.state, params, _text(tags), _series(trial), {}, documents, replay)


def sweep_content(
    key: str,
    name: str,
    params: Mapping[str, Any],
    state: State,
    trials: Sequence[TrialRecord],
    best: Mapping[str, TrialRecord],
) -> Content:
    """The parent run of a sweep.

    Its metrics and params have names of their own, so that charts of trials leave it out. A range written in words
    would make a numeric axis categorical.
    """
    counts = Counter(trial.state for trial in trials)
    gauges = {f"trials/{kind}": float(counts[kind]) for kind in ("complete", "pruned", "failed")} if trials else {}
    shown = ("val/accuracy", "test/accuracy")
    rows = []
    for cell, trial in best.items():
        metrics = trial.metrics
        gauges |= {legal_name(f"best/{metric}/{cell}"): metrics[metric] for metric in shown if metric in metrics}
        rows.append([cell, f"#{trial.number}", *(f"{metrics[m]:.1%}" if m in metrics else "" for m in shown)])
    summary = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items())) or "none yet"
    note = f"Trials: {summary}.\n\n" + markdown_table(["cell", "best trial", "validation", "test"], rows) * bool(rows)
    winners = {cell: {"trial": t.key, "settings": t.settings, "metrics": t.metrics} for cell, t in best.items()}
    documents = {"summary.json": _document(state=state, params=dict(params), trials=counts, best=winners)}
    tags = {NOTE_TAG: note}
    params = {f"sweep.{setting}": value for setting, value in params.items()}
    return Content(SWEEP_TAG, key, redact(name), state, _text(params), _text(tags), [], gauges, documents)


def legal_name(name: str) -> str:
    """A name that MLflow accepts. A changed one gains a suffix, so that two names never become one."""
    parts = [re.sub(r"[^\w.\- ]|^\.+", "_", part) or "_" for part in name.split("/")]
    legal = "/".join(parts)[:240]
    return name if legal == name else f"{legal}-{digest(name)[:4]}"


def _series(trial: TrialRecord) -> list[tuple[str, int, float]]:
    points = {(name, record.epoch): value for record in trial.epochs for name, value in record.metrics.items()}
    last = max((record.epoch for record in trial.epochs), default=0)
    for name, value in trial.final.items():
        # A final value that revises the last epoch's follows it, since a step can hold only one.
        points[name, last + (points.get((name, last), value) != value)] = value
    names = {name: legal_name(name) for name in {name for name, _ in points}}
    return sorted(((names[name], step, value) for (name, step), value in points.items()), key=lambda point: point[1])


def _text(values: Mapping[str, Any]) -> dict[str, str]:
    return {legal_name(k): redact(str(value))[:_LONGEST_VALUE] for k, value in values.items() if value is not None}


def _document(**fields: Any) -> str:
    return redact(json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=2, default=str))
