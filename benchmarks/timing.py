"""Time rivals in turn, so that a change in the machine's speed touches them all alike."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from wdc.config import Config
from wdc.data import Data, InputSpec, Split
from wdc.training import Trial

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
IMAGES, CLOUDS = (3, 32, 32), (1024, 3)


def race(rounds: int = 7, **rivals: Callable[[], object]) -> dict[str, float]:
    """Each rival's median seconds, after two rounds of warming up."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 2):
        for name, rival in rivals.items():
            start = time.perf_counter()
            rival()
            if DEVICE.type == "cuda":
                torch.cuda.synchronize()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[2:]) for name, each in times.items()}


def random_trial(shape: tuple[int, ...], settings: dict[str, object], rows: int = 2048, classes: int = 10) -> Trial:
    """A trial on noise, which takes as long as real data. `rows` matters, since defaults grow with the data."""
    generator, images = np.random.default_rng(0), len(shape) == 3
    size = (min(rows, 1024), 1, *shape)
    store = generator.integers(256, size=size, dtype=np.uint8) if images else generator.random(size, dtype=np.float32)
    train, held = (Split(store, np.arange(count) % len(store), np.arange(count) % classes) for count in (rows, 64))
    spec = InputSpec("image" if images else "cloud", shape)
    data = Data(spec, tuple(map(str, range(classes))), train, held, held, "noise")
    return Trial(Config.build({"perturb.preset": "crop24" if images else "jitter1"}, settings), data)


def step_of(trial: Trial) -> Callable[[], object]:
    """A whole training step: loading, perturbing, the objective, its gradients and the optimizer.

    It draws its batch alone. Training draws several at once, which `steps_of` times.
    """
    batch = trial.world.share(torch.arange(trial.batch_size, device=trial.device))
    return lambda: trial.step(trial.train.observe(batch, 1), trial.train.labels[batch], 0.5)


def steps_of(trial: Trial, count: int) -> Callable[[], object]:
    """That many whole steps, as training takes them."""
    positions = torch.arange(count * trial.batch_size, device=trial.device).view(-1, count) % len(trial.train)
    positions = trial.world.share(positions).T.contiguous()

    def steps() -> None:
        for observations, labels in trial.train.batches(positions, 1):
            trial.step(observations, labels, 0.5)

    return steps
