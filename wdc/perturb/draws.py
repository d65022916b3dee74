"""Random numbers that depend only on a seed and an input's index, never on its batch, worker or device.

A generator for each input would be slow, and one for the batch would tie an input's draw to its neighbours. So an
input's index is hashed to two windows into fixed tables of random numbers, and the windows are combined. That costs
two copies, keeps the exact distribution, and gives 2³⁶ different draws of any shape.
"""

import copy
import hashlib
import math
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

_WINDOWS = 2**18
_CALLS_AT_ONCE = 8


def derive_seed(*parts: object) -> int:
    """A 63-bit seed that is a stable function of its parts."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little") >> 1


class Draws:
    """A stream of random numbers for each input of a batch. Every call returns new ones, shaped [B, ...]."""

    def __init__(self, indices: Tensor, *seed: object) -> None:
        self._indices, self._seed, self._calls = indices, seed, 0
        self._coming: tuple[Tensor, ...] = ()

    @cached_property
    def _keys(self) -> Tensor:
        return _mix(self._indices + derive_seed(*self._seed))

    def of(self, rows: Tensor | slice = slice(None)) -> "Draws":
        """The streams of some rows of the batch, by default all, as a copy that goes on from here by itself."""
        part = copy.copy(self)
        part._keys, part._coming = self._keys[rows], ()
        return part

    def seeds(self) -> Tensor:
        """Non-negative 63-bit integers."""
        if not self._coming:  # hashing takes a dozen operators, for one call or for several
            self._coming = (_mix(self._keys ^ _call_keys(self._calls, self._keys.device)) & (2**63 - 1)).unbind()
        seeds, self._coming, self._calls = self._coming[0], self._coming[1:], self._calls + 1
        return seeds

    def normal(self, *shape: int) -> Tensor:
        """Standard normal numbers."""
        return self._sum_of_windows("normal", shape).mul_(0.5**0.5)

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        """Numbers that are uniform in [low, high)."""
        values = self._sum_of_windows("uniform", shape).frac_()
        values = values if high - low == 1 else values.mul_(high - low)
        return values.add_(low) if low else values

    def integers(self, count: int, *shape: int) -> Tensor:
        """Integers that are uniform in range(count)."""
        return self.uniform(*shape, high=count).long().clamp_max_(count - 1)

    def permutations(self, size: int, count: int, first: int | None = None) -> Tensor:
        """The `first` entries (by default all) of `count` permutations of range(size), as [B, count, first]."""
        table = _permutations(size, self._keys.device)
        outer, inner = self.integers(len(table), 2, count).transpose(0, 1).flatten(1)
        composed = table.index_select(0, outer).gather(1, table[:, :first].index_select(0, inner))
        return composed.view(len(self._keys), count, -1)

    def _sum_of_windows(self, kind: str, shape: tuple[int, ...]) -> Tensor:
        size = math.prod(shape)
        first, second = _tables(kind, -(-size // _WINDOWS), self._keys.device).unfold(1, size, 1)
        low, high = (self.seeds().view(torch.int32) & (_WINDOWS - 1)).view(-1, 2).unbind(1)
        return first.index_select(0, low).add_(second.index_select(0, high)).view(len(low), *shape)


def _mix(keys: Tensor) -> Tensor:
    """Scramble 64-bit integers by the shifts and odd multipliers of SplitMix64. Products wrap around."""
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> shift & (2 ** (64 - shift) - 1))) * (multiplier - 2**64)
    return keys ^ (keys >> 31 & (2**33 - 1))


@lru_cache(maxsize=256)
def _call_keys(made: int, device: torch.device) -> Tensor:
    return torch.tensor([[derive_seed(made + 1 + call)] for call in range(_CALLS_AT_ONCE)], device=device)


@lru_cache(maxsize=8)
def _tables(kind: str, extra_lengths: int, device: torch.device) -> Tensor:
    state = np.random.RandomState(kind == "normal")  # NumPy never changes this generator's streams
    shape = (2, _WINDOWS * (1 + extra_lengths))
    values = state.standard_normal(shape) if kind == "normal" else state.random_sample(shape)
    return torch.from_numpy(values).float().to(device)


@lru_cache(maxsize=8)
def _permutations(size: int, device: torch.device) -> Tensor:
    rows = min(4096, max(256, 2**20 // size))
    return torch.from_numpy(np.random.RandomState(2).random_sample((rows, size)).argsort(1)).to(device)
