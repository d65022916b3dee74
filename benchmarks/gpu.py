#!/usr/bin/env python
"""Check and time the CUDA path, and print a table for the manual. It needs neither Ray nor MLflow."""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import plain
import torch
from timing import CLOUDS, DEVICE, IMAGES, race, random_trial, steps_of
from torch.profiler import DeviceType, ProfilerActivity, profile

from wdc.cards import why_unavailable
from wdc.doctor.node import software
from wdc.doctor.steps import check_steps
from wdc.training import Trial
from wdc.training.machine import true_float32

# As CIFAR-10 and ModelNet10. More classes need over 32 dimensions, where a GPU takes the peer's roots one at a time.
DEFAULTS = {"images": (IMAGES, 50_000, 10), "clouds": (CLOUDS, 3600, 10)}
OTHERS = {
    "softmax control": ("images", {"model.kind": "softmax"}),
    "rank 3": ("images", {"target.rank": 3}),
    "rank 32": ("images", {"target.rank": 32, "model.feature_dim": 32}),
    "`pointwise` encoder": ("clouds", {"model.encoder": "pointwise"}),
    "PointNet": ("clouds", {"model.kind": "pointnet"}),
    "DGCNN": ("clouds", {"model.kind": "dgcnn"}),
    "ResNet18": ("images", {"model.kind": "resnet18"}),
    "DenseNet121": ("images", {"model.kind": "densenet121"}),
}
_STEPS = 16  # as many as share a draw
_COMPILING_SECONDS = 120  # a row that compiles is started only with this much time left


class Bench:
    def __init__(self, tiny: bool) -> None:
        self.steps, self.rounds = (1, 1) if tiny else (_STEPS, 5)
        self.sizes = {"train.batch_size": 4, "model.width": 8, "model.depth": 1} if tiny else {}
        self.peer_rates: dict[str, float] = {}

    def trial(self, case: str, settings: dict[str, Any]) -> Trial:
        shape, rows, classes = DEFAULTS[case]
        return random_trial(shape, self.sizes | settings, rows, classes)

    def peer(self, case: str) -> list[str]:
        trial = self.trial(case, {})
        peer = plain.Peer(trial.model, trial.config, trial.data.spec.modality)
        inputs = torch.from_numpy(trial.data.train.store[: trial.batch_size, 0]).to(DEVICE)
        step = partial(peer.step, inputs, trial.train.labels[: trial.batch_size])
        self.peer_rates[case] = trial.batch_size / race(self.rounds, step=step)["step"]
        return [f"{self.peer_rates[case]:,.0f}", "1.0", *_profiled(step, 1, trial.batch_size / self.peer_rates[case])]

    def ours(self, case: str, settings: dict[str, Any]) -> list[str]:
        trial, default = self.trial(case, settings), set(settings) <= {"train.compile"}
        if trial.config.train.compile:
            _check_compiled(trial, self.trial(case, {}))
        steps = steps_of(trial, self.steps)
        seconds = race(self.rounds, steps=steps)["steps"]
        if DEVICE.type == "cuda":
            torch.cuda.set_sync_debug_mode("error")
            try:
                steps()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        if not all(each.isfinite().all() for each in trial.model.parameters()):
            raise ArithmeticError("The weights are not finite.")
        rate = self.steps * trial.batch_size / seconds
        ratio = f"{rate / self.peer_rates[case]:.1f}" if default and case in self.peer_rates else ""
        return [f"{rate:,.0f}", ratio, *_profiled(steps, self.steps, seconds)]

    def logits_agree(self, case: str, settings: dict[str, Any]) -> None:
        trials = [self.trial(case, settings | {"train.device": name}) for name in ("cpu", DEVICE.type)]
        with torch.no_grad(), true_float32():
            inputs = [each.val.observe(torch.arange(4, device=each.device)) for each in trials]
            expected, found = (each.model.eval()(some).logits.cpu() for each, some in zip(trials, inputs, strict=True))
        torch.testing.assert_close(found, expected, rtol=0.01, atol=0.01)

    def rows(self, compiling: bool) -> Iterator[tuple[str, float, Callable[[], list[str]]]]:
        """Each row's name, the seconds to allow for it, and its measurement, the most telling first."""
        for case in DEFAULTS:
            yield f"{case}, plain peer", 0, partial(self.peer, case)
            yield f"{case}, default", 0, partial(self.ours, case, {})
        for name, (case, settings) in OTHERS.items():
            yield f"{case}, {name}", 20, lambda given=(case, settings): self.logits_agree(*given) or self.ours(*given)
        for case in DEFAULTS if compiling else ():
            yield f"{case}, compiled", _COMPILING_SECONDS, partial(self.ours, case, {"train.compile": True})


def _check_compiled(compiled: Trial, eager: Trial) -> None:
    """Four steps, since a CUDA graph is first warmed up, then recorded, and only then replayed."""
    losses = []
    for trial in (compiled, eager):
        torch.manual_seed(0)
        losses.append([trial.step(*batch, 0.9).item() for _, batch in zip(range(4), trial.batches(1), strict=False)])
    if not all(math.isclose(*pair, rel_tol=0.05) for pair in zip(*losses, strict=True)):
        raise ArithmeticError(f"Compiled losses are {losses[0]}, and uncompiled ones {losses[1]}.")
    counters = torch._dynamo.utils.counters
    if counters["graph_break"]:
        raise RuntimeError("The step was not compiled whole. Run with TORCH_LOGS=graph_breaks.")


def _profiled(work: Callable[[], object], steps: int, seconds: float) -> list[str]:
    """Kernels per step, and their share of the `seconds` that the work takes without the profiler."""
    if DEVICE.type != "cuda":
        return ["", ""]
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        work()
        torch.cuda.synchronize()
    kernels = [each.time_range.elapsed_us() for each in profiler.events() if each.device_type == DeviceType.CUDA]
    return [f"{len(kernels) / steps:.0f}", f"{sum(kernels) / 1e6 / seconds:.0%}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=420, help="leave out the rows that would end later")
    parser.add_argument("--no-compile", action="store_true", help="leave out the compiled rows")
    parser.add_argument("--tiny", action="store_true", help="try this script at tiny sizes, even without a GPU")
    arguments = parser.parse_args()
    if DEVICE.type != "cuda" and not arguments.tiny:
        parser.error(why_unavailable() or "This machine has no GPU. --tiny tries the script on the CPU.")
    deadline, failures = time.monotonic() + arguments.seconds, 0
    print(f"{torch.cuda.get_device_name() if DEVICE.type == 'cuda' else 'No GPU'}, {software()}")
    print(f"{check_steps(DEVICE)}.\n")
    print("| step | samples per second | times the peer | kernels per step | time in kernels |\n|---|---|---|---|---|")
    for name, allowed, measure in Bench(arguments.tiny).rows(not arguments.no_compile):
        try:
            cells = measure() if time.monotonic() + allowed < deadline else ["out of time", "", "", ""]
        except Exception as error:
            print(f"{name}: {type(error).__name__}: {error}", file=sys.stderr)
            cells, failures = ["**failed**", "", "", ""], failures + 1
        print(f"| {' | '.join([name, *cells])} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
