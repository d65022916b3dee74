"""What a run should hold, as plain data. `Mirror` makes the store agree with it."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from typing import Any, NamedTuple

from wdc.figures.labels import cause_of, model_name, numbers, trial_name
from wdc.records import Standing, State, TrialRecord
from wdc.tracking.description import HEADLINES, describe_sweep, describe_trial
from wdc.tracking.params import applied
from wdc.tracking.redact import redact, redact_message

Files = Callable[[], Mapping[str, bytes]]

TRIAL_TAG = "wdc.trial"
SWEEP_TAG = "wdc.sweep"
BEST_TAG = "wdc.best"
NOTE_TAG = "mlflow.note.content"
PASSING_TAGS = (BEST_TAG, "wdc.tied_with", "wdc.error")
"""The tags that a run can lose again."""
SETTINGS_FILE = "settings.json"
FORMAT_VERSION = 1
_LONGEST_VALUE = 5000  # MLflow takes 6000 characters in a param and 8000 in a tag


class Point(NamedTuple):
    """A metric's value. Times are in seconds since 1970, and records of format 1 have none."""

    name: str
    step: int
    value: float
    time: float | None


@dataclass(frozen=True)
class Content:
    """A run's name, state, params, tags, times, metrics and files."""

    key_tag: str
    key: str
    name: str
    state: State
    params: dict[str, str]
    tags: dict[str, str]
    started: float | None = field(repr=False)
    last_seen: float | None
    series: list[Point] = field(default_factory=list)
    """In the order of their steps."""
    gauges: dict[str, float] = field(default_factory=dict)
    """Metrics without an epoch. Each change takes the next step."""
    documents: dict[str, str] = field(default_factory=dict)
    """Small text files, by name."""
    describe: Callable[[str], str] | None = None
    """Gives a trial's description from its run's id."""
    model_name: str = ""
    data: tuple[str, str] | None = None
    """The source and the fingerprint of a trial's data."""


class Summary(NamedTuple):
    """A sweep's state, its trials, the best one by cell, and the leaders' standings by key."""

    state: State
    trials: Sequence[TrialRecord]
    best: Mapping[str, TrialRecord]
    standings: Mapping[str, Standing]


def digest(text: str) -> str:
    """A short fingerprint, by which a run is known to be up to date without reading it."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def trial_content(trial: TrialRecord, nested: bool, standing: Standing) -> Content:
    """The run of a trial."""
    tags = {
        "wdc.cell": trial.cell,
        "wdc.data_fingerprint": trial.data_fingerprint,
        BEST_TAG: "true" if standing.best else None,
        "wdc.tied_with": numbers(standing.tied_with) or None,
    }
    documents = {SETTINGS_FILE: _document(settings=trial.settings)}
    if trial.error:
        documents["error.txt"] = redact_message(trial.error)
        tags["wdc.error"] = cause_of(documents["error.txt"])
    # These come first, since the UI cuts names short.
    marks = f"#{trial.number} " * nested + "(pruned) " * (trial.state == "pruned")
    return Content(
        TRIAL_TAG,
        trial.key,
        marks + trial_name(trial.params),
        trial.state,
        _text(applied(trial.params, in_sweep=nested)),
        _text(tags),
        trial.started,
        trial.last_seen,
        series=_series(trial),
        documents=documents,
        describe=partial(describe_trial, trial, nested, standing),
        model_name=re.sub(r"\W+", "-", redact(model_name(trial.params)))[:200] + f"-{trial.number}" * nested,
        data=(redact(trial.params["data.source"]), trial.data_fingerprint) if trial.data_fingerprint else None,
    )


def sweep_content(key: str, name: str, params: Mapping[str, Any], began: float, summary: Summary) -> Content:
    """The parent run of a sweep whose driver began at some time.

    Its metrics and params have names of their own, so that charts of trials leave it out. A range written in words
    would make a numeric axis categorical.
    """
    state, trials, best, standings = summary
    counts = Counter(trial.state for trial in trials)
    gauges = {f"trials/{kind}": float(counts[kind]) for kind in ("complete", "pruned", "failed")} if trials else {}
    names = readable_names([*(redact(trial.cell) for trial in trials), *best])
    for cell, trial in best.items():
        gauges |= {
            f"best/{metric}/{names[cell]}": value for metric, value in trial.metrics.items() if metric in HEADLINES
        }
    winners = {cell: {"trial": t.key, "settings": t.settings, "metrics": t.metrics} for cell, t in best.items()}
    return Content(
        SWEEP_TAG,
        key,
        redact(name),
        state,
        _text({f"sweep.{setting}": value for setting, value in params.items()}),
        _text({NOTE_TAG: describe_sweep(trials, best, standings)}),
        min(filter(None, [began, *(trial.started for trial in trials)])),
        max(filter(None, (trial.last_seen for trial in trials)), default=None),
        gauges=gauges,
        documents={"summary.json": _document(state=state, params=dict(params), trials=counts, best=winners)},
    )


def readable_names(cells: Iterable[str]) -> dict[str, str]:
    """Each cell's name in the characters that a metric's may have. Those that would become one are numbered."""
    names: dict[str, str] = {}
    taken = set()
    for cell in dict.fromkeys(cells):
        plain = " ".join(re.sub(r"[^\w.\-]", " ", cell.replace("×", "x").replace("+", " and ")).split())
        plain = plain.lstrip(". ")[:200] or "cell"
        choices = chain([plain], (f"{plain} no. {number}" for number in count(2)))
        names[cell] = next(choice for choice in choices if choice not in taken)
        taken.add(names[cell])
    return names


def legal_name(name: str) -> str:
    """A name that MLflow accepts. A changed one gains a suffix, so that two names never become one."""
    parts = [re.sub(r"[^\w.\- ]|^\.+", "_", part) or "_" for part in name.split("/")]
    legal = "/".join(parts)[:240]
    return name if legal == name else f"{legal}-{digest(name)[:4]}"


def _series(trial: TrialRecord) -> list[Point]:
    points = {(name, each.epoch): (value, each.time) for each in trial.epochs for name, value in each.metrics.items()}
    last = max((record.epoch for record in trial.epochs), default=0)
    for name, value in trial.final.items():
        if (name, last) not in points:
            points[name, last] = value, trial.ended
        elif points[name, last][0] != value:  # it revises the last epoch's, and a step can hold only one
            points[name, last + 1] = value, trial.ended
    names = {name: legal_name(name) for name in {name for name, _ in points}}
    series = (Point(names[name], step, value, time) for (name, step), (value, time) in points.items())
    return sorted(series, key=lambda point: point.step)


def _text(values: Mapping[str, Any]) -> dict[str, str]:
    return {legal_name(k): redact(str(value))[:_LONGEST_VALUE] for k, value in values.items() if value is not None}


def _document(**fields: Any) -> str:
    return redact(json.dumps({"format_version": FORMAT_VERSION, **fields}, indent=2, default=str))
