"""A stored model, ready to label inputs and to be scored on other data."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

import wdc.data
from wdc.config import Config, Resolved
from wdc.config.stored import for_evaluation, require_consent
from wdc.data.datasets.benchmarks import located
from wdc.data.types import InputSpec, TrainedOn
from wdc.errors import UserError
from wdc.models import build_classifier
from wdc.models.outside.checks import require_same_encoder
from wdc.plugin import Plugin
from wdc.records import TrialRecord
from wdc.roles import READING, role_of
from wdc.training.feed import as_float
from wdc.training.machine import prepare_device, true_float32
from wdc.training.scoring import score_model
from wdc.training.storage import StoredModel, read_model

OwnEncoder = str | Callable[..., torch.nn.Module]

_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Prediction:
    """One input's class. Only DeepWDC has a certified radius, and only a file has a name."""

    file: str | None
    label: str
    probability: float
    certified_radius: float | None


class Predictor:
    """A trained model with its class names and settings. `module` is the torch module, in evaluation mode.

    A model may come from anyone, so an encoder that is the user's own code is built only from `encoder`.
    """

    def __init__(self, stored: StoredModel, encoder: OwnEncoder | None = None) -> None:
        card = stored.card
        self.class_names, self.spec = card.class_names, card.spec
        self._consent = _consent(Config.build(card.params), encoder)
        self.config = Config.build(card.params, {"train.device": None, "train.threads": None}, self._consent)
        self._params = card.params
        self._trained_on = TrainedOn(
            self.config.data, self.spec, tuple(self.class_names), card.data_fingerprint, stored.seen
        )
        self.device = prepare_device(self.config.train)
        with torch.random.fork_rng([]):
            self.module = build_classifier(Resolved.of(card.params, self._consent), self.spec, len(self.class_names))
        try:
            self.module.load_state_dict(stored.weights)
        except RuntimeError as error:
            reason = " ".join(str(error).split())[:300]
            raise UserError(
                f"The stored weights do not fit model.encoder={self.config.model.encoder}: {reason}"
            ) from error
        self.module.temperature = card.temperature
        self.module.to(self.device).eval()
        require_same_encoder(self.module, card.own_encoder)

    @classmethod
    def load(cls, folder: Path, encoder: OwnEncoder | None = None) -> "Predictor":
        return cls(read_model(folder), encoder)

    def predict(self, inputs: Any, settings: Mapping[str, Any] | None = None) -> list[Prediction]:
        """Label one or several files, folders, images or clouds. They are prepared as in training, not perturbed.

        `settings` say how these inputs differ from the training data's files, such as `{"data.up": "y"}`.
        """
        return list(self.stream(inputs, settings))

    def stream(self, inputs: Any, settings: Mapping[str, Any] | None = None) -> Iterator[Prediction]:
        """The same predictions one at a time, with only a batch of the inputs in memory."""
        size = max(1, _VALUES_AT_ONCE // math.prod(self.spec.shape))
        for files, prepared in self._prepared(inputs, self._reading(settings or {}), size):
            for start in range(0, len(files), size):
                answers = self._answers(torch.tensor(prepared[start : start + size]))
                yield from (Prediction(file, *answer) for file, answer in zip(files[start:], answers, strict=False))

    def evaluate(self, overrides: Mapping[str, Any] | None = None) -> dict[str, float]:
        """Test metrics and norms under the training settings, or under other `data`, `perturb` and `test` settings."""
        return self.score(self.settings_for(overrides or {}))[0].final

    def settings_for(self, overrides: Mapping[str, Any]) -> Config:
        """The settings that score this model with some changes, which are checked."""
        config = for_evaluation(self.config, overrides)
        require_consent(config, {**overrides, **self._consent})
        return located(config)

    def score(self, config: Config) -> tuple[TrialRecord, dict[str, bytes]]:
        """The record of an evaluation, and its result files."""
        data = wdc.data.load_unseen(config.data, self._trained_on)
        self.device = prepare_device(config.train)
        return score_model(self.module, config, data, self._params)

    @torch.no_grad()
    @true_float32()
    def _answers(self, batch: torch.Tensor) -> list[tuple[str, float, float | None]]:
        output = self.module(as_float(batch.to(self.device)).unsqueeze(1))
        probabilities, labels = output.logits.softmax(1).max(1)
        radii = [None] * len(batch) if output.certified_radius is None else output.certified_radius.tolist()
        return list(
            zip([self.class_names[label] for label in labels.tolist()], probabilities.tolist(), radii, strict=True)
        )

    def _prepared(self, inputs: Any, spec: InputSpec, size: int) -> Iterator[tuple[list[str | None], np.ndarray]]:
        items = iter([inputs] if self._is_one(inputs) else inputs)
        while some := list(islice(items, size)):
            if all(isinstance(item, str | os.PathLike) for item in some):
                for paths, prepared in wdc.data.read_inputs([Path(item) for item in (*some, *items)], spec):
                    yield [str(path) for path in paths], prepared
            else:
                arrays = [as_float(torch.tensor(wdc.data.prepare(item, spec))).numpy() for item in some]
                yield [None] * len(some), np.stack(arrays)

    def _reading(self, settings: Mapping[str, Any]) -> InputSpec:
        """The model's form, with what the settings say of the new files."""
        given = Config.build(settings)
        allowed = {f"data.{name}": name for name in vars(self.spec) if f"data.{name}" in Config.fields()}
        allowed = {name: leaf for name, leaf in allowed.items() if role_of(Config.fields()[name]) is READING}
        if refused := [name for name in given.given() if name not in allowed]:
            raise UserError(f"{', '.join(refused)} has no effect on predictions. They take {' and '.join(allowed)}.")
        return replace(self.spec, **{allowed[name]: given.values()[name] for name in given.given()})

    def _is_one(self, inputs: Any) -> bool:
        """Whether this is a single input and not a batch. Only a grey model takes [n, height, width] as a batch."""
        if not isinstance(inputs, np.ndarray | torch.Tensor) or inputs.ndim == 1:
            return isinstance(inputs, str | os.PathLike | Image)
        if inputs.ndim == 3 and self.spec.modality == "image":
            return self.spec.shape[0] > 1 or inputs.shape[-1] <= 4
        return inputs.ndim == 2


def _consent(stored: Config, encoder: OwnEncoder | None) -> dict[str, Any]:
    """The setting that stands for the stored encoder's code, which must come from the user."""
    was, now = stored.model.encoder, stored.updated({"model.encoder": encoder or stored.model.encoder}).model.encoder
    if not isinstance(was, Plugin):
        if now != was:
            raise UserError(f"model.encoder cannot change after training. This model has model.encoder={was}.")
        return {}
    if not stored.model.outside:  # a baseline never uses it
        return {"model.encoder": "gated"}
    if encoder is None or not isinstance(now, Plugin):
        by_name = "" if "#" in was.name else f"pass model.encoder={was} or, from Python, "
        raise UserError(
            f"This model's encoder is the function {was}, and wdc runs no code that a stored model names. "
            f"If you trust it, {by_name}give it as wdc.load(model, encoder=...)."
        )
    return {"model.encoder": now}
