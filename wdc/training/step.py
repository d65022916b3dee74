"""One step of descent. Its shapes are fixed and it reads no value back, so it compiles and replays as CUDA graphs."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from wdc.config import Resolved
from wdc.models import Classifier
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
        self.optimizer = Optimizer(model, config)
        self._objective: Callable[[Tensor, Tensor], Tensor] = Objective(model, class_weights * world.size, config)
        self._update: Callable[[dict[str, Tensor]], None] = self.optimizer.update
        self._graphed = config.train.compile and class_weights.is_cuda
        if config.train.compile:
            self._compile()
        if world.size > 1:
            self._objective = DistributedDataParallel(
                self._objective, forward_sync_buffers=False, find_unused_parameters=config.model.outside
            )

    def __call__(self, observations: Tensor, labels: Tensor, share_done: float) -> Tensor:
        """Returns a loss whose mean over the ranks is the batch's. Use it at once: a replay overwrites it."""
        if self._graphed:
            torch.compiler.cudagraph_mark_step_begin()
        loss = self._objective(observations, labels)
        loss.backward()
        self.optimizer.set_progress(share_done)
        self._update(self.optimizer.take_gradients())
        return loss.detach()

    def _compile(self) -> None:
        """Weights and rates are inputs of the compiled code, so a later trial of the same sizes reuses it."""
        options = {"triton.cudagraphs": self._graphed, "fallback_random": True}  # the noise of an uncompiled step
        compiled = partial(torch.compile, dynamic=False, options=options, recompile_limit=_COMPILED_VERSIONS)
        self._objective, self._update = compiled(self._objective), compiled(self._update)
        for tensor in (self.optimizer.rates, *self.optimizer.state.values()):
            torch._dynamo.mark_static_address(tensor, guard=False)  # or a CUDA graph could not write to it
