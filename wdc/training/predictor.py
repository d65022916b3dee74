"""A stored model, ready to label inputs and to be scored on other data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

import wdc.data
from wdc.config import Config, Resolved
from wdc.config.stored import for_evaluation, require_consent
from wdc.data.types import InputSpec
from wdc.errors import UserError
from wdc.models import build_classifier
from wdc.perturb import Perturbation
from wdc.roles import SPLIT, role_of
from wdc.training.evaluation import Evaluator, correct, mean, measure_norms, quality
from wdc.training.feed import Feed, as_float
from wdc.training.machine import World, prepare_device
from wdc.training.storage import ModelCard, read_model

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

    def __init__(self, card: ModelCard, weights: Mapping[str, torch.Tensor]) -> None:
        self.class_names, self.spec = card.class_names, InputSpec(card.modality, card.shape)
        self.config = Config.build(card.params, {"train.device": None, "train.threads": None})
        self._fingerprint = card.data_fingerprint
        self.device = prepare_device(self.config.train)
        with torch.random.fork_rng([]):
            self.module = build_classifier(Resolved.of(card.params), self.spec, len(self.class_names))
        self.module.load_state_dict(weights)
        self.module.temperature = card.temperature
        self.module.to(self.device).eval()

    @classmethod
    def load(cls, folder: Path) -> "Predictor":
        return cls(*read_model(folder))

    @torch.no_grad()
    def predict(self, inputs: Any) -> list[Prediction]:
        """Label one or several files, folders, images or clouds. They are prepared as in training, not perturbed."""
        items = [inputs] if self._is_one(inputs) else list(inputs)
        if not items:
            return []
        files: list[Any] = [None] * len(items)
        if all(isinstance(item, str | os.PathLike) for item in items):
            batches = list(wdc.data.read_inputs([Path(item) for item in items], self.spec))
            files = [str(path) for paths, _ in batches for path in paths]
            prepared = np.concatenate([as_float(torch.tensor(array)) for _, array in batches])
        else:
            prepared = np.stack([wdc.data.prepare(item, self.spec) for item in items])
        answers: list[tuple[str, float, float | None]] = []
        for batch in torch.tensor(prepared).split(max(1, _VALUES_AT_ONCE // prepared[0].size)):
            output = self.module(as_float(batch.to(self.device)).unsqueeze(1))
            probabilities, labels = output.logits.softmax(1).max(1)
            radii = [None] * len(batch) if output.certified_radius is None else output.certified_radius.tolist()
            answers += zip([self.class_names[label] for label in labels], probabilities.tolist(), radii, strict=True)
        return [Prediction(file, *answer) for file, answer in zip(files, answers, strict=True)]

    def evaluate(self, overrides: Mapping[str, Any] | None = None) -> dict[str, float]:
        """Test metrics and norms under the training settings, or under other `data` and `perturb` settings."""
        config = self._evaluation_config(overrides or {})
        trained_on = wdc.data.TrainedOn(self.config.data, self.spec, tuple(self.class_names), self._fingerprint, None)
        data = wdc.data.load_unseen(config.data, trained_on)
        device = prepare_device(config.train)
        evaluator = Evaluator(self.module.to(device), World(), config.train.batch_size or 64)
        self.device = device
        perturbation = Perturbation.of(config.perturb, self.spec.modality)
        feed = Feed(data.test, perturbation, config.perturb.views, device)
        scores = evaluator.scores(feed, config.bounds.inputs)
        metrics = quality(scores, "test") | measure_norms(feed) | {"perturb.views": config.perturb.views}
        metrics |= {f"test/{name}": mean(scores[name]) for name in ("w2", "delta_k", "delta_quad") if name in scores}
        if "radius" in scores:
            metrics["test/certified_radius"] = mean(scores["radius"])
        for name, split in data.extra_tests.items():
            metrics[f"test/accuracy/{name}"] = mean(
                correct(evaluator.scores(Feed(split, perturbation, feed.views, device)))
            )
        return metrics

    def _is_one(self, inputs: Any) -> bool:
        """Whether this is a single input and not a batch. Only a grey model takes [n, height, width] as a batch."""
        if not isinstance(inputs, np.ndarray | torch.Tensor) or inputs.ndim == 1:
            return isinstance(inputs, str | os.PathLike | Image)
        if inputs.ndim == 3 and self.spec.modality == "image":
            return self.spec.shape[0] > 1 or inputs.shape[-1] <= 4
        return inputs.ndim == 2

    def _evaluation_config(self, overrides: Mapping[str, Any]) -> Config:
        config = for_evaluation(self.config, overrides)
        require_consent(config, overrides)
        data = wdc.data.locate(config.data)
        if data.source == self.config.data.source and (
            moved := [name for name in overrides if role_of(Config.fields()[name]) is SPLIT]
        ):
            raise UserError(f"Changing {', '.join(moved)} would test the model on its own training data.")
        return config.model_copy(update={"data": data})
