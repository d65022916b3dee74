"""Time rivals in turn, so that a change in the machine's speed touches them all alike."""

import statistics
import time
from collections.abc import Callable

import torch

from wdc.doctor.steps import CLOUDS, IMAGES
from wdc.doctor.steps import noise_trial as random_trial
from wdc.training import Trial

__all__ = ["CLOUDS", "DEVICE", "IMAGES", "race", "random_trial", "step_of", "steps_of"]
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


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
