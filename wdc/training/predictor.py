"""A stored model, ready to label inputs and to be scored on other data."""

import math
import os
from collections.abc import Iterator, Mapping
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
from wdc.perturb import Perturbation
from wdc.records import TrialRecord
from wdc.roles import READING, role_of
from wdc.training.defaults import describe_trial
from wdc.training.evaluation import Evaluator, mean, measure_norms
from wdc.training.feed import Feed, as_float
from wdc.training.machine import World, prepare_device, true_float32
from wdc.training.storage import StoredModel, read_model
from wdc.training.suite import check_suite, run_suite

_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Prediction:
    """One input's class. Only DeepWDC has a certified radius, and only a file has a name."""

    file: str | None
    label: str
    probability: float
    certified_radius: float | None


class Predictor:
    """A trained model with its class names and settings. `module` is the torch module, in evaluation mode."""

    def __init__(self, stored: StoredModel) -> None:
        card = stored.card
        self.class_names, self.spec = card.class_names, card.spec
        self.config = Config.build(card.params, {"train.device": None, "train.threads": None})
        self._params = card.params
        self._trained_on = TrainedOn(
            self.config.data, self.spec, tuple(self.class_names), card.data_fingerprint, stored.seen
        )
        self.device = prepare_device(self.config.train)
        with torch.random.fork_rng([]):
            self.module = build_classifier(Resolved.of(card.params), self.spec, len(self.class_names))
        self.module.load_state_dict(stored.weights)
        self.module.temperature = card.temperature
        self.module.to(self.device).eval()

    @classmethod
    def load(cls, folder: Path) -> "Predictor":
        return cls(read_model(folder))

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
        require_consent(config, overrides)
        return located(config)

    @true_float32()
    def score(self, config: Config) -> tuple[TrialRecord, dict[str, bytes]]:
        """The record of an evaluation, and its result files."""
        data = wdc.data.load_unseen(config.data, self._trained_on)
        check_suite(config, data)
        record = TrialRecord(**describe_trial(config, config, data), trained_params=self._params, state="complete")
        self.device = prepare_device(config.train)
        evaluator = Evaluator(self.module.to(self.device), World(), config.train.batch_size or 64)
        tested = run_suite(evaluator, data, config, self.device, config.bounds.inputs)
        feed = Feed(data.test, Perturbation.of(config.perturb, self.spec.modality), 1, self.device)
        record.final = tested.metrics | measure_norms(feed) | {"perturb.views": config.perturb.views}
        names = {"w2": "w2", "delta_k": "delta_k", "delta_quad": "delta_quad", "radius": "certified_radius"}
        record.final |= {f"test/{names[key]}": mean(tested.scores[key]) for key in names if key in tested.scores}
        files = {"details.json": tested.details.model_dump_json().encode(), "predictions.parquet": tested.predictions}
        return record, files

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
