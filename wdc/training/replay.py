"""Train a recorded trial again."""

from collections.abc import Mapping
from typing import Any

import wdc.data
from wdc.config import Config
from wdc.config.stored import fixed, require_consent
from wdc.errors import UserError
from wdc.records import TrialRecord
from wdc.roles import LOCATION, marks_of, role_of
from wdc.training.defaults import automatic_values


def replayed(record: TrialRecord, overrides: Mapping[str, Any]) -> Config:
    """The settings that repeat a trial in one process, with some of them changed.

    An automatic setting keeps its recorded value, unless the changes would have led to another.
    """
    fields, recorded = Config.fields(), Config.build(record.settings, {"train.workers": 1})
    places = [name for name, field in fields.items() if role_of(field) is LOCATION]
    reset: dict[str, Any] = {name: "auto" for name in places if marks_of(fields[name]).belongs_to in overrides}
    if "train.epochs" in overrides:
        reset["train.seconds"] = None
    config = recorded.updated(reset, overrides)
    require_consent(config, overrides)
    data = wdc.data.load_data(config.data)
    if not any(name in overrides for name in places):
        same = data if config.data == recorded.data else wdc.data.load_data(recorded.data)
        if same.fingerprint != record.data_fingerprint:
            raise UserError(
                f"{recorded.data.source} has changed since that run, so its result would not be repeated. "
                f"To train on the data as it is now, add data.source={recorded.data.source}"
            )
    if data.fingerprint != record.data_fingerprint:
        return config
    before, after = automatic_values(recorded, data), automatic_values(config, data)
    settings, used = config.flat(), fixed(record.params)
    kept = [name for name in after if name in used and before.get(name) == after[name] and name not in overrides]
    return config.updated({name: used[name] for name in kept if settings[name] is None})
