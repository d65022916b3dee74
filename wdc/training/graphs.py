"""Record some work on a GPU once, and then launch all its kernels in one call, as a CUDA graph."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

WARM_UP_CALLS = 2  # in which libraries choose their kernels and set up their memory, as a graph cannot


class Graphed:
    """A function of tensors that is replayed from its third call on. Each replay overwrites the last one's result.

    The function must read no value back, and all that changes between calls must lie in tensors on the GPU.
    Arguments of other shapes than the first call's get the function itself.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function, self._calls = function, 0
        self._arguments: list[Tensor] = []
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *arguments: Tensor) -> Tensor:
        self._arguments = self._arguments or [torch.empty_like(each) for each in arguments]
        if [each.shape for each in arguments] != [each.shape for each in self._arguments]:
            return self._function(*arguments)
        for kept, given in zip(self._arguments, arguments, strict=True):
            kept.copy_(given)
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            return self._warm_up()
        self._graph = self._graph or self._record()
        self._graph.replay()
        return self._result

    def _warm_up(self) -> Tensor:
        device = self._arguments[0].device
        usual, side = torch.cuda.current_stream(device), _side_stream(device)
        side.wait_stream(usual)
        with torch.cuda.stream(side):
            result = self._function(*self._arguments)
        usual.wait_stream(side)
        return result

    def _record(self) -> torch.cuda.CUDAGraph:
        graph, side = torch.cuda.CUDAGraph(), _side_stream(self._arguments[0].device)
        with torch.cuda.stream(side), torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            self._result = self._function(*self._arguments)
        return graph


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The default stream cannot record. One other serves every trial, since cuBLAS keeps memory for each stream."""
    return torch.cuda.Stream(device)
