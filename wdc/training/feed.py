"""From a split's rows to batches of perturbed observations on the device."""

import warnings
from collections.abc import Iterator

import torch
from torch import Tensor

from wdc.config import Modality, TrainConfig
from wdc.data.types import Split
from wdc.perturb import Draws, Perturbation
from wdc.perturb.augment import augmented

_BYTES_AT_ONCE = 2**26
_MOST_BATCHES_AT_ONCE, _VALUES_AT_ONCE = 16, {"cpu": 2**21, "cuda": 2**25}


def as_float(inputs: Tensor) -> Tensor:
    """Stored inputs as float32, with 8-bit images in [0, 1]."""
    return inputs.float().div_(255) if inputs.dtype == torch.uint8 else inputs.float()


def spread(count: int, most: int | None) -> Tensor:
    """At most `most` positions of range(count), evenly spaced, so that data sorted by class is still covered."""
    chosen = min(count, most or count)
    return torch.arange(chosen) * count // max(chosen, 1)


class Feed:
    """Observations of one split. A draw depends only on the input's row, the view and the `seed` that is passed.

    With `train`, the inputs are first augmented as those settings say.
    """

    def __init__(
        self,
        split: Split,
        perturbation: Perturbation,
        views: int,
        device: torch.device,
        train: TrainConfig | None = None,
    ) -> None:
        self.perturbation, self.views, self.device, self._train = perturbation, views, device, train
        self.rows = torch.tensor(split.rows, device=device)
        self.labels = torch.tensor(split.labels, device=device)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the map is read-only, and only read
            self._store = torch.from_numpy(split.store)
        self._slots = self.rows
        if device.type == "cuda" and len(split) * split.store[0].nbytes < torch.cuda.mem_get_info(device)[0] // 4:
            self._store = _uploaded(self._store, self.rows.cpu(), device)
            self._slots = torch.arange(len(split), device=device)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def modality(self) -> Modality:
        return "image" if self._store.ndim == 5 else "cloud"

    def observe(self, positions: Tensor, *seed: object) -> Tensor:
        """Perturbed inputs [B, views, ...]. Validation and test pass no seed, so their draws never change."""
        views = [self.perturbation(inputs, draws) for inputs, draws in self._clean(positions, seed)]
        return torch.stack(views, 1) if self.views > 1 else views[0].unsqueeze(1)

    def batches(self, positions: Tensor, *seed: object) -> Iterator[tuple[Tensor, Tensor]]:
        """The observations and labels of each row of `positions` [batches, B]."""
        for some in positions.split(self._batches_at_once(positions.shape[1])):
            yield from zip(self.observe(some.flatten(), *seed).unflatten(0, some.shape), self.labels[some], strict=True)

    def held_out(self, positions: Tensor, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """The positions in batches of up to `size`, each with its observations."""
        for some in positions.to(self.device).split(size * self._batches_at_once(size)) if len(positions) else ():
            yield from zip(some.split(size), self.observe(some).split(size), strict=True)

    def pairs(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The originals and the perturbed inputs of `observe`, both [B, views, ...], before any final scaling."""
        originals, perturbed = zip(*(self.perturbation.pair(*view) for view in self._clean(positions, ())), strict=True)
        return torch.stack(originals, 1), torch.stack(perturbed, 1)

    def _batches_at_once(self, size: int) -> int:
        """A draw is a hundred small operators however many inputs it is for, so several batches share one."""
        values = size * self.views * self._store[0, 0].numel()
        return min(max(1, _VALUES_AT_ONCE[self.device.type] // values), _MOST_BATCHES_AT_ONCE)

    def _clean(self, positions: Tensor, seed: tuple[object, ...]) -> Iterator[tuple[Tensor, Draws]]:
        for view in range(self.views):
            draws = Draws(self.rows[positions], view, *seed)
            inputs = self._read(positions, draws)
            yield augmented(inputs, draws, self._train, self._others) if self._train else inputs, draws

    def _others(self, draws: Draws) -> Tensor:
        return self._read(draws.integers(len(self)), draws)

    def _read(self, positions: Tensor, draws: Draws) -> Tensor:
        slots, variants = self._slots[positions], self._store.shape[1]
        chosen = (slots * variants + draws.integers(variants) if variants > 1 else slots).to(self._store.device)
        if self._store.is_contiguous():
            stored = self._store.flatten(0, 1).index_select(0, chosen)
        else:
            stored = self._store[chosen // variants, chosen % variants]
        return as_float(stored.to(self.device))


def _uploaded(store: Tensor, rows: Tensor, device: torch.device) -> Tensor:
    """Some rows of a store on a device. They go a few at a time, so the host never holds a copy of them all."""
    uploaded = torch.empty(len(rows), *store.shape[1:], dtype=store.dtype, device=device)
    count = max(1, _BYTES_AT_ONCE // store[0].nbytes)
    for start in range(0, len(rows), count):
        uploaded[start : start + count].copy_(store[rows[start : start + count]])
    return uploaded
