"""A few training steps on noise, on some device, checked against the CPU's."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from wdc.config import Config
from wdc.data import Data, InputSpec, Split
from wdc.training import Trial
from wdc.training.machine import best_precision, true_float32

IMAGES, CLOUDS = (3, 32, 32), (1024, 3)
_STEPS = 4  # on a GPU the last two are replayed
_TOLERANCE = {"float32": 0.01, "bfloat16": 0.1}
# Each device has its own generator for the critic's noise. At weight 0 that noise does not reach the loss.
_SMALL = {"train.batch_size": 16, "train.max_batches": _STEPS, "model.width": 16, "critic.weight": 0}


def noise_trial(
    shape: tuple[int, ...],
    settings: Mapping[str, Any],
    rows: int = 2048,
    classes: int = 10,
    device: torch.device | None = None,
) -> Trial:
    """A trial on noise, which takes as long as real data. `rows` matters, since defaults grow with the data."""
    generator, images = np.random.default_rng(0), len(shape) == 3
    size = (min(rows, 1024), 1, *shape)
    store = generator.integers(256, size=size, dtype=np.uint8) if images else generator.random(size, dtype=np.float32)
    train, held = (Split(store, np.arange(count) % len(store), np.arange(count) % classes) for count in (rows, 64))
    spec = InputSpec("image" if images else "cloud", shape)
    data = Data(spec, tuple(map(str, range(classes))), train, held, held, "noise")
    return Trial(Config.build({"perturb.preset": "crop24" if images else "jitter1"}, settings), data, device)


def check_steps(device: torch.device, settings: Mapping[str, Any] | None = None) -> str:
    """Train on images and on clouds in each precision that the device has. Raises unless the losses are the CPU's."""
    precisions = list(dict.fromkeys(["float32", best_precision(device.type)]))
    for shape in (IMAGES, CLOUDS):
        expected = _losses(shape, torch.device("cpu"), {**(settings or {}), "train.precision": "float32"})
        for precision in precisions:
            found = _losses(shape, device, {**(settings or {}), "train.precision": precision})
            pairs = zip(found, expected, strict=True)
            if not all(math.isclose(*pair, rel_tol=_TOLERANCE[precision]) for pair in pairs):
                raise ArithmeticError(f"In {precision} the losses are {found}, where the CPU's are {expected}.")
    agreement = "run" if device.type == "cpu" else "give the CPU's losses"
    return f"{_STEPS} steps on images and on clouds {agreement} in {' and '.join(precisions)}"


@true_float32()
def _losses(shape: tuple[int, ...], device: torch.device, settings: Mapping[str, Any]) -> list[float]:
    trial = noise_trial(shape, _SMALL | dict(settings), rows=64, device=device)
    return [round(trial.step(*batch, 0.9).item(), 5) for batch in trial.batches(1)]
