"""Train, load and evaluate from Python, in one process and without Ray."""

import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

import wdc.data
from wdc.config import Config, Resolved
from wdc.config.stored import data_paths, functions_of
from wdc.data.datasets.benchmarks import located
from wdc.errors import UserError
from wdc.files import write_atomically
from wdc.records import EpochRecord, TrialRecord
from wdc.runs import RunFolder, check_out, open_run, require_unused
from wdc.settings import flatten, read_toml
from wdc.tracking import Recorder, fetch_model
from wdc.training import Predictor, Trial
from wdc.training.defaults import describe_trial, resolve
from wdc.training.machine import choose_device
from wdc.training.outside_classifier import outside_data, outside_settings, score_outside
from wdc.training.predictor import OwnEncoder
from wdc.training.real_size import LARGEST, PHOTOGRAPH, at_real_size, side_wanted
from wdc.training.suite import check_suite

PathLike = str | os.PathLike[str]
Dataset = torch.utils.data.Dataset[Any]
Progress = Callable[[float, list[EpochRecord]], None]


@dataclass(frozen=True)
class Result:
    """A finished run. `wdc.load(result.out)` gives its model, and `run_id` is its MLflow run if it has one."""

    metrics: dict[str, float]
    history: list[EpochRecord]
    config: Config
    out: Path
    run_id: str | None


def train(
    config: Config | Mapping[str, Any] | PathLike | None = None,
    *,
    out: PathLike | None = None,
    train_data: Dataset | None = None,
    test_data: Dataset | None = None,
    progress: Progress | None = None,
) -> Result:
    """Train one model, or resume it if the same call was interrupted.

    `config` is a `Config`, a mapping of dotted or nested settings, or a TOML file. `train_data` and `test_data`, torch
    Datasets of (input, label), take the place of `data.source`. After each step `progress` is given the share that
    is done and the epochs' records.
    """
    if not isinstance(config, Config):
        config = Config.build(read_toml(Path(config)) if isinstance(config, str | os.PathLike) else config or {})
    if config.train.workers > 1:
        raise UserError("wdc train runs in one process. For train.workers above 1, use wdc sweep.")
    if train_data is not None:
        config = config.updated({"data.source": wdc.data.from_torch(train_data, test_data)})
    elif test_data is not None:
        raise UserError("test_data needs train_data as well.")
    config = located(config)
    folder = check_out(Path(out), data_paths(config)) if out else None
    load_data = cache(wdc.data.load_data)
    choose_device(config.train)
    config = at_real_size(config, side_wanted(config.model))
    data = load_data(config.data)
    print(data.summary, file=sys.stderr)
    check_suite(config, data)
    new = TrialRecord(**describe_trial(config, resolve(config, data), data))
    with open_run(folder, new, lambda params: load_data(Config.build(params).data).fingerprint) as run:
        # A run that goes on keeps what it recorded, whatever this release would choose.
        resolved = Resolved.of(new.params, run.record.kept_by(new), functions_of(config))
        trial = Trial(resolved, load_data(resolved.data))
        recorder = Recorder(config.tracking.experiment) if config.tracking.enabled else None
        with ExitStack() as stack:
            # Importing MLflow holds the interpreter for seconds, so the recorder starts only when first needed.
            start = cache(stack.enter_context)
            _run(trial, run, lambda: recorder and start(recorder).sync(run.record, run.results), progress)
        run.save(reported=recorder is None or recorder.delivered)
    run_id = recorder.run_id(run.record.key) if recorder else None
    return Result(run.record.metrics, run.record.epochs, trial.config, run.path, run_id)


def load(model: PathLike, encoder: OwnEncoder | None = None) -> Predictor:
    """The model in an `--out` folder or an MLflow run.

    If it was trained with your own encoder, give that again as `encoder`: the function, or its `file.py:name`.
    """
    folder = Path(model).expanduser()
    if folder.is_dir():
        return Predictor.load(folder, encoder)
    if not re.fullmatch("[0-9a-f]{32}", str(model)):
        raise UserError(f"{model} is neither a model's folder nor an MLflow run id.")
    with tempfile.TemporaryDirectory() as scratch:
        return Predictor.load(fetch_model(str(model), Path(scratch)), encoder)


def evaluate(
    model: PathLike | torch.nn.Module,
    settings: Mapping[str, Any] | None = None,
    *,
    out: PathLike | None = None,
    encoder: OwnEncoder | None = None,
    train_data: Dataset | None = None,
    test_data: Dataset | PathLike | None = None,
    class_names: Sequence[str] | None = None,
    name: str | None = None,
) -> dict[str, float]:
    """A model's test metrics, optionally under other `data`, `perturb` and `test` settings.

    `model` is a stored model, with its `encoder` as in `load`, or a torch module that was trained elsewhere. A module
    takes images in [0, 1] or clouds, and gives logits in the order of `class_names`, by default the data's. `name` is
    its row in a report. `test_data`, a torch Dataset or a path, takes the place of `data.source`. With `train_data` as
    well, the data is the same as in `train`.

    With `out`, the results and each input's predictions are stored in that folder, which `wdc report` can read.
    """
    given = flatten(settings or {}) | _as_source(train_data, test_data)
    if isinstance(model, torch.nn.Module):
        in_memory = not isinstance(test_data, str | os.PathLike | None)  # then the user has chosen the size already
        config = at_real_size(outside_settings(given), LARGEST if in_memory else PHOTOGRAPH)
        folder = _unused(out, config)
        data = outside_data(config, whole=test_data is not None and train_data is None)
        print(data.summary, file=sys.stderr)
        record, files = score_outside(model, config, data, name or type(model).__name__, class_names)
    else:
        if class_names or name:
            raise UserError("class_names and name are for a torch module. A stored model has its own.")
        predictor = load(model, given.pop("model.encoder", encoder))
        config = predictor.settings_for(given)
        folder = _unused(out, config)
        record, files = predictor.score(config)
    if folder:
        RunFolder(folder, record).complete(record.final, files)
    return record.final


def _as_source(train_data: Dataset | None, test_data: Dataset | PathLike | None) -> dict[str, Any]:
    if train_data is None and isinstance(test_data, str | os.PathLike | None):
        return {} if test_data is None else {"data.source": test_data}
    return {"data.source": wdc.data.from_torch(train_data, test_data)}


def _unused(out: PathLike | None, config: Config) -> Path | None:
    if folder := check_out(Path(out), data_paths(config)) if out else None:
        require_unused(folder)
    return folder


def _run(trial: Trial, run: RunFolder, sync: Callable[[], object], progress: Progress | None) -> None:
    """Take the run from wherever it stands to its end, with its record true however that goes."""
    record, announce = run.record, cache(sync)

    def after_step(share: float) -> None:
        announce()
        if progress:
            progress(share, trial.history)

    try:
        if record.state == "complete":
            print(f"This run has already finished in {run.path}", file=sys.stderr)
            return
        if run.checkpoint.exists() and trial.restore(run.checkpoint.read_bytes()):
            print(f"Resuming after epoch {trial.history[-1].epoch} in {run.path}", file=sys.stderr)
        elif run.checkpoint.exists():
            print(f"The checkpoint in {run.path} is damaged, so the run starts again.", file=sys.stderr)
        record.state, record.error, record.ended, record.epochs = "running", None, None, trial.history
        run.save()
        for latest in trial.epochs(after_step):
            write_atomically(run.checkpoint, trial.checkpoint())
            if latest.epoch:
                sync()
        outcome = trial.finish()
        run.complete(outcome.metrics, outcome.files)
    except Exception:
        record.state, record.error, record.ended = "failed", traceback.format_exc(), time.time()
        raise
    finally:
        if record.state == "running":
            record.state = "interrupted"
        sync()
