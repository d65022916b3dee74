"""The training loop, for one process and for DDP. It yields records and knows no listener."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from wdc.config import Config, Resolved
from wdc.data.types import Data
from wdc.errors import DivergedError
from wdc.models import build_classifier
from wdc.models.outside.checks import signature_of
from wdc.models.outside.weights import read_weights
from wdc.perturb import Perturbation
from wdc.perturb.draws import derive_seed
from wdc.perturb.sheet import contact_sheet
from wdc.records import Details, EpochRecord
from wdc.training import storage, theory
from wdc.training.calibration import fit_temperature
from wdc.training.defaults import resolve
from wdc.training.evaluation import Evaluator, measure_norms, quality
from wdc.training.feed import Feed, spread
from wdc.training.machine import World, keep_freed_memory, prepare_device, true_float32
from wdc.training.step import Step
from wdc.training.suite import robust_validation, run_suite
from wdc.transport.bounds import decay_floor


@dataclass(frozen=True)
class Outcome:
    """The metrics that are measured once, and on rank 0 the trial's files by relative path."""

    metrics: dict[str, float]
    files: dict[str, bytes]


class Trial:
    """One model's training. With a process group, every rank builds one and calls every method.

    `weights` is the content of the file that `model.pretrained` names, for a worker that may not reach it.
    """

    def __init__(
        self, config: Config, data: Data, device: torch.device | None = None, weights: bytes | None = None
    ) -> None:
        if device and not isinstance(config, Resolved):
            config = config.updated({"train.device": torch.device(device).type})
        self.config = config = resolve(config, data)
        self.data, self.world = data, World.current()
        self.device = prepare_device(config.train, device)
        keep_freed_memory()
        self.progress = storage.Progress()
        train, perturb, classes = config.train, config.perturb, len(data.class_names)

        perturbation = Perturbation.for_training(perturb, data.spec.modality)
        self.train = Feed(data.train, perturbation, perturb.train_views, self.device, train)
        self.val = Feed(data.val, Perturbation.of(perturb, data.spec.modality), perturb.views, self.device)
        self.batch_size = min(train.batch_size, len(self.train))
        self.steps_per_epoch = min(len(self.train) // self.batch_size, train.max_batches or len(self.train))

        torch.manual_seed(train.seed)
        self.model = build_classifier(config, data.spec, classes, weights or read_weights(config.model)).to(self.device)
        shares = self.train.labels.bincount(minlength=classes).clamp_min(1) ** -train.balance
        shares = shares / (shares[self.train.labels].mean() * self.batch_size)
        self.step = Step(self.model, shares, config, self.world)
        most = train.max_batches and train.max_batches * self.batch_size
        self.evaluator = Evaluator(self.model, self.world, self.batch_size, most)

    @property
    def history(self) -> list[EpochRecord]:
        return self.progress.history

    def epochs(self, on_step: Callable[[float], None] | None = None) -> Iterator[EpochRecord]:
        """Train, yielding a record before the first epoch and after each. `on_step` is told the share that is done."""
        progress = self.progress
        while not progress.done:
            epoch, origin = len(self.history), time.perf_counter() - progress.seconds
            metrics = self._train_epoch(epoch, origin, on_step) if epoch else {}
            # Before training only δ_0 is of interest, so the other validation inputs need not delay the first step.
            scores = self.evaluator.scores(self.val, self.config.bounds.inputs, only_measured=not epoch)
            metrics |= quality(scores, "val") | {"val/temperature": fit_temperature(scores["logits"], scores["label"])}
            if self.model.head:
                metrics |= theory.epoch_bounds(scores, self.history)
            progress.seconds = metrics["speed/seconds"] = time.perf_counter() - origin
            progress.seconds, metrics = self.world.from_first((progress.seconds, metrics))
            progress.done = epoch > 0 and self._share_done(progress.seconds) >= 1
            self.history.append(EpochRecord(epoch=epoch, metrics=metrics, time=time.time()))
            yield self.history[-1]

    def batches(self, epoch: int) -> Iterator[tuple[Tensor, Tensor]]:
        """This rank's share of an epoch's batches, as observations and labels."""
        seed = self.config.train.seed
        order = torch.randperm(len(self.train), generator=torch.Generator().manual_seed(derive_seed(seed, epoch)))
        by_step = order[: self.steps_per_epoch * self.batch_size].view(-1, self.batch_size)
        return self.train.batches(self.world.share(by_step.T).T.contiguous().to(self.device), seed, epoch)

    def checkpoint(self) -> bytes:
        """All that is needed to go on from the last record."""
        return storage.pack_checkpoint(self.progress, self._state())

    def restore(self, checkpoint: bytes) -> bool:
        """Go on from a checkpoint. If it is damaged, return False and stay at the start."""
        state, unpacked = self._state(), storage.unpack_checkpoint(checkpoint)
        if not unpacked or _shapes(unpacked[1]) != _shapes(state):
            return False
        self.progress, tensors = unpacked
        for name, tensor in state.items():
            tensor.copy_(tensors[name])
        return True

    @true_float32()
    def finish(self, evaluate: bool = True) -> Outcome:
        """Calibrate and store the model. With `evaluate`, also measure the costly bounds and use the test data."""
        self.model.temperature = self.history[-1].metrics.get("val/temperature", 1.0)
        metrics: dict[str, float] = {}
        files: dict[str, bytes] = {}
        if evaluate:
            robust = robust_validation(self.evaluator, self.data, self.val.views, self.device)
            tested = run_suite(self.evaluator, self.data, self.config, self.device)
            metrics |= {"val/robust_accuracy": robust} | tested.metrics
        if self.world.rank == 0:
            metrics |= measure_norms(self.val)
            files |= {f"model/{name}": content for name, content in self._model_files().items()}
            if evaluate:
                bounds, details = self._with_bounds(tested.details)
                clean, perturbed = self.val.pairs(spread(len(self.val), 8).to(self.device))
                metrics |= bounds
                files["details.json"] = details.model_dump_json().encode()
                files["predictions.parquet"] = tested.predictions
                files["samples.png"] = contact_sheet({"clean": clean[:, 0], "perturbed": perturbed[:, 0]})
        return Outcome(self.world.from_first(metrics), files)

    def _train_epoch(self, epoch: int, origin: float, on_step: Callable[[float], None] | None) -> dict[str, float]:
        # All that is random is seeded by the epoch, so a checkpoint needs no generator's state.
        start = time.perf_counter()
        torch.manual_seed(derive_seed(self.config.train.seed, epoch, self.world.rank))
        self.model.train()
        total, steps = torch.zeros((), device=self.device), 0
        for observations, labels in self.batches(epoch):
            timed = self.config.train.seconds
            share_done = self._share_done(self.world.from_first(time.perf_counter() - origin) if timed else 0)
            if share_done >= 1 and steps:
                break
            total += self.step(observations, labels, share_done)
            steps += 1
            self.progress.steps += 1
            if on_step:
                on_step(share_done)
        running = [buffer for name, buffer in self.model.named_buffers() if "running_" in name]
        self.world.average([total, *running])
        loss = total.item() / steps
        if not math.isfinite(loss):
            raise DivergedError(f"The loss became {loss} in epoch {epoch}. Try a lower train.lr.")
        return {"train/loss": loss, "speed/samples_per_second": steps * self.batch_size / (time.perf_counter() - start)}

    def _share_done(self, seconds: float) -> float:
        train = self.config.train
        return seconds / train.seconds if train.seconds else self.progress.steps / (train.epochs * self.steps_per_epoch)

    def _state(self) -> dict[str, Tensor]:
        return {f"model/{name}": tensor for name, tensor in self.model.state_dict().items()} | self.step.optimizer.state

    def _model_files(self) -> dict[str, bytes]:
        card = storage.ModelCard(
            class_names=list(self.data.class_names),
            spec=self.data.spec,
            params=self.config.flat(),
            data_fingerprint=self.data.fingerprint,
            temperature=self.model.temperature,
            own_encoder=signature_of(self.model),
        )
        return storage.StoredModel(card, self.model.state_dict(), self.data.seen).files()

    def _with_bounds(self, details: Details) -> tuple[dict[str, float], Details]:
        """The costly bounds as metrics, and the details with theirs added."""
        if not (head := self.model.head):
            return {}, details
        details.decay_floor = decay_floor(head.floor, *head.target_factors.shape[1:])
        if not self.config.bounds.final:
            return {}, details
        torch.manual_seed(derive_seed(self.config.train.seed, "bounds"))
        alone = Evaluator(self.model, World(), self.batch_size, self.evaluator.most)
        metrics, fields = theory.final_bounds(alone, self.train, self.val, self.config, self.history)
        return metrics, Details(**dict(details) | fields | {"per_class": fields["per_class"] | details.per_class})


def _shapes(tensors: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
