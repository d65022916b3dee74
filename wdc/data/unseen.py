"""The data that a stored model is scored on: never what it was trained or validated on."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from wdc.config import DataConfig
from wdc.data.loading import for_testing, open_entry, relabelled, split_entry, testable
from wdc.data.locating import NAMES, in_this_home, locate
from wdc.data.summary import notes_on
from wdc.data.types import Data, InputSpec, TrainedOn
from wdc.errors import UserError
from wdc.roles import READING, SPLIT, TRAINED, Role, marks_of, role_of

logger = logging.getLogger(__name__)


def load_unseen(config: DataConfig, model: TrainedOn) -> Data:
    """The data that `config` names, in the model's form, scale and classes.

    A copy of the training data gives the split that training held out. Any other path that has no splits is all
    test data, without the inputs that the model has seen.
    """
    config = locate(config)
    spec = replace(model.spec, up=config.up, columns=config.columns) if model.spec.modality == "cloud" else model.spec
    at_home = config.source in (model.config.source, in_this_home(model.config.source))
    resplit = [name for name in _settings(SPLIT, TRAINED) if getattr(config, name) != getattr(model.config, name)]
    held_out = _held_out(config, model, spec, at_home)
    if resplit and (at_home or held_out):
        names = ", ".join(f"data.{name}" for name in resplit)
        raise UserError(f"Changing {names} would test the model on its own training data.")
    if held_out:
        return held_out
    entry = open_entry(config, spec)
    # The model knows its inputs as they stood in training, so they are looked for that way up too.
    known = [entry.digests]
    if spec.up != model.spec.up:
        known.append(open_entry(config, replace(spec, up=model.spec.up)).digests)
    if at_home and not _is_safe(config, model, np.concatenate(known)):
        raise UserError(
            f"{config.source} has changed since this model was trained, so its test split may now hold "
            "training inputs. Pass data.source=PATH with data that the model has not seen."
        )
    for note in entry.notes:
        logger.warning(note)
    entry = relabelled(for_testing(entry, config), model.class_names, config.source)
    data = testable(split_entry(entry, config), config)
    return data if model.seen is None else _without(data, np.isin(known, model.seen), config.source)


def _held_out(config: DataConfig, model: TrainedOn, spec: InputSpec, at_home: bool) -> Data | None:
    """The training run's own splits, if the source is a copy of its data."""
    config = config.model_copy(update={name: getattr(model.config, name) for name in _settings(SPLIT, TRAINED)})
    for reading, as_format_1 in _readings(config, model, at_home):
        for form in dict.fromkeys((spec, model.spec)):
            with suppress(UserError):  # a fault comes up again when the source is read as other data
                entry = open_entry(reading, form, as_format_1)
                if split_entry(entry, reading).fingerprint == model.fingerprint:
                    entry = entry if form == spec else open_entry(reading, spec, as_format_1)
                    data = split_entry(entry, reading)
                    for note in notes_on(entry, data, reading):
                        logger.warning(note)
                    return data
    return None


def _readings(config: DataConfig, model: TrainedOn, at_home: bool) -> Iterator[tuple[DataConfig, bool]]:
    """The ways in which training may have found the examples of this source, and whether each is format 1's."""
    yield config, False
    fields = DataConfig.fields()
    unset = [
        name
        for name in _settings(READING)
        if marks_of(fields[name]).belongs_to and getattr(config, name) == fields[name].default
    ]
    as_trained = config.model_copy(update={name: getattr(model.config, name) for name in unset})
    if not at_home and config.source not in NAMES and as_trained != config and as_trained.protocol == "mixed":
        yield as_trained, False
    if model.seen is None and (config.source not in NAMES or config.archive):
        yield config, True


def _is_safe(config: DataConfig, model: TrainedOn, digests: np.ndarray) -> bool:
    """Whether the training source can still be scored. An input that was edited could no longer be recognised."""
    if any(getattr(config, name) != getattr(model.config, name) for name in _settings(READING)):
        return model.seen is not None or config.source in NAMES
    return model.seen is not None and bool(np.isin(model.seen, digests).all())


def _without(data: Data, seen: np.ndarray, source: str) -> Data:
    """`seen` is [readings, rows of the store], and marks what must not be scored."""
    kept = ~seen[:, data.test.rows].any(axis=0)
    if not kept.any():
        raise UserError(f"The model was trained or validated on every test input of {source}. Give it other data.")
    if not kept.all():
        counts = f"{(~kept).sum():,} of the {len(data.test):,}"
        logger.warning("Left out %s test inputs, because the model was trained or validated on them.", counts)
    return replace(data, test=replace(data.test, rows=data.test.rows[kept], labels=data.test.labels[kept]))


def _settings(*roles: Role) -> list[str]:
    return [name for name, field in DataConfig.fields().items() if role_of(field) in roles]
