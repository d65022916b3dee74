"""Write sweeps' ledgers and their trials' files without training."""

import hashlib
import io
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.figures.examples import details, epochs
from wdc.config import Config
from wdc.config.presets import LEVELS
from wdc.records import Score
from wdc.report.contents import read_contents
from wdc.report.sources import sweep_source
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
    ledger,
    cell,
    val=0.9,
    test=0.8,
    choices=None,
    state="complete",
    repeat_of=None,
    error=None,
    final=None,
    count=2,
    answers=None,
    data="data",
    tests=None,
    published=False,
    classes=2,
    **fields,
):
    """Add a trial. `answers` says by condition which inputs were right; without it the files are those of format 1."""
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
        data_fingerprint=data,
        **fields,
    )
    trial = ledger.add_trial(trial)
    for record in epochs(count, val, bounds):
        ledger.add_epoch(trial, record)
    if state == "complete":
        own, files = details(bounds=bounds), {}
        metrics = {"test/accuracy": test, "norm/l1": 0.2 * flat["perturb.severity"]}
        if answers:
            own.test_fingerprint = tests or data
            own.scores = [score(flat, own.test_fingerprint, *item, published) for item in answers.items()]
            own.class_names = [f"class {index}" for index in range(classes)]
            own.confusion = np.diag(np.bincount(np.arange(len(answers["test"])) % classes, minlength=classes)).tolist()
            files["predictions.parquet"] = predictions(answers)
            metrics |= {f"robust/{s.condition}": s.accuracy for s in own.scores if s.condition != "test"}
            metrics["test/accuracy"] = float(np.mean(answers["test"]))
        ledger.add_files(trial, files | {"details.json": own.model_dump_json().encode()})
        final = metrics | (final or {})
    if state != "running":
        ledger.set_state(trial, state, final, error)
    return trial


def score(settings, data, condition, right, published):
    own = f"{settings['perturb.preset']}/{settings['perturb.severity']:g}"
    name, severity = {"test": own, "clean": "none/0"}.get(condition, condition).split("/")
    changes = name == settings["perturb.preset"] and (settings["perturb.angle"], settings["perturb.function"])
    changes = changes if changes and any(changes) else None
    published = published and condition not in ("test", "clean") and float(severity) in LEVELS
    done = "nothing" if name == "none" and not changes else (name, float(severity), changes, published)
    definition = hashlib.sha256(repr((data, len(right), done)).encode()).hexdigest()[:16]
    return Score(
        condition=condition,
        name=name,
        severity=float(severity),
        accuracy=np.mean(right),
        definition=definition,
        published=published,
    )


def predictions(answers):
    file = io.BytesIO()
    schema = pa.schema({"condition": pa.string(), "input": pa.int64(), "label": pa.int16(), "prediction": pa.int16()})
    with pq.ParquetWriter(file, schema) as writer:
        for condition, right in answers.items():
            rows = np.arange(len(right))
            columns = [pa.repeat(condition, len(rows)), 3 * rows, rows % 2, (rows + 1 - np.asarray(right, int)) % 2]
            writer.write_table(pa.table(columns, schema=schema))
    return file.getvalue()


def first(right, of=100):
    """Answers in which the first inputs are the right ones."""
    return np.arange(of) < right


def contents(ledger):
    return read_contents([sweep_source(ledger.sweep)])


def read(table):
    """A table's column headings, its rows by name, and its notes."""
    rows = [row for group in table.groups for row in group]
    return table.header[1:], {row[0]: row[1:] for row in rows}, " ".join(table.notes)
