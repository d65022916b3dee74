"""One step of descent. Its shapes are fixed and it reads no value back, so it compiles and replays as a CUDA graph."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from wdc.config import Resolved
from wdc.models import Classifier
from wdc.training.graphs import Graphed
from wdc.training.machine import World
from wdc.training.optimizer import Optimizer

_COMPILED_VERSIONS = 64  # that a process keeps. Further trials of new sizes run uncompiled.


class Objective(nn.Module):
    """The weighted loss of a batch. It holds the critic too, so DDP keeps that in step as well."""

    def __init__(self, model: Classifier, class_weights: Tensor, config: Resolved) -> None:
        super().__init__()
        self.model, self.smoothing = model, config.loss.smoothing
        self.rounded = config.train.precision == "bfloat16"
        self.weights = nn.Buffer(class_weights, persistent=False)

    def forward(self, observations: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(labels.device.type, torch.bfloat16, enabled=self.rounded):
            output = self.model(observations)
        losses = F.cross_entropy(output.logits, labels, reduction="none", label_smoothing=self.smoothing)
        if self.model.head:
            losses = losses + self.model.head.penalty(output, labels)
        return losses @ self.weights[labels]


class Step:
    """Descends on one batch, of which each rank holds its share. An input's loss counts by its class's weight."""

    def __init__(self, model: Classifier, class_weights: Tensor, config: Resolved, world: World) -> None:
        self.optimizer = optimizer = Optimizer(model, config)
        objective: Callable[[Tensor, Tensor], Tensor] = Objective(model, class_weights * world.size, config)
        update: Callable[[dict[str, Tensor]], None] = optimizer.update
        if config.train.compile:
            objective, update = _compiled(objective), _compiled(update)
        if world.size > 1:
            objective = DistributedDataParallel(objective, find_unused_parameters=config.model.outside)
            objective.broadcast_buffers = False  # the ranks average them once an epoch

        def descend(observations: Tensor, labels: Tensor) -> Tensor:
            loss = objective(observations, labels)
            loss.backward()
            update(optimizer.take_gradients())
            return loss.detach()

        # An outside encoder may decide things in Python, which a replay would not see.
        graphed = class_weights.is_cuda and world.size == 1 and not config.model.outside
        self._descend: Callable[[Tensor, Tensor], Tensor] = Graphed(descend) if graphed else descend

    def __call__(self, observations: Tensor, labels: Tensor, share_done: float) -> Tensor:
        """Returns a loss whose mean over the ranks is the batch's. Use it at once: a replay overwrites it."""
        self.optimizer.set_progress(share_done)
        return self._descend(observations, labels)


def _compiled[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Weights and rates are inputs of the compiled code, so a later trial of the same sizes reuses it."""
    torch._dynamo.config.recompile_limit = _COMPILED_VERSIONS
    return torch.compile(function, dynamic=False, options={"fallback_random": True})  # the noise of an uncompiled step
