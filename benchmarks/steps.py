"""Training steps and the encoder, against plain PyTorch, the machine's peak and the softmax control."""

import copy
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

import plain
import torch
import torch.distributed as dist
from timing import CLOUDS, DEVICE, IMAGES, race, random_trial, step_of, steps_of
from torch import Tensor

from wdc.config import Resolved
from wdc.models import Classifier
from wdc.training import Trial
from wdc.training.machine import keep_freed_memory

PAPER = {
    "model.encoder": "pointwise",
    "model.width": 128,
    "model.feature_dim": 128,
    "model.stride": 1,
    "target.rank": 8,
    "critic.width": 1024,
    "train.batch_size": 32,
    "train.optimizer": "adamw",
    "train.augment": False,
}
CASES = {"images": (IMAGES, 7, 50_000), "clouds": (CLOUDS, 14, 4000)}  # shape, the paper's blocks, rows
_STEPS = 4  # of the default model in one timing, so that they share a draw as in training
_PEER: list[Any] = []


def paper_trial(case: str) -> Trial:
    shape, depth, _ = CASES[case]
    return random_trial(shape, PAPER | {"model.depth": depth})


def check_same_numbers(trial: Trial) -> None:
    """The peer's loss and gradients equal wdc's, in float64 so that POT's ridge can be negligible."""
    ours = copy.deepcopy(trial.model).cpu().double()
    peer = plain.PlainDeepWDC(ours)
    inputs, labels = trial.train.observe(torch.arange(2, device=DEVICE)).cpu().double(), trial.train.labels[:2].cpu()
    results = []
    for head, loss in (
        (ours.head, lambda: ours.head.loss(ours(inputs), labels)),
        (peer.head, lambda: peer(inputs[:, 0], labels)),
    ):
        torch.manual_seed(0)
        value = loss()
        results.append((value, *torch.autograd.grad(value, [head.output.weight, head.critic.weight])))
    for mine, theirs in zip(*results, strict=True):
        assert (mine - theirs).norm() <= 0.01 * theirs.norm()


@contextmanager
def plain_steps(trial: Trial, count: int, compiled: bool, allocator: bool) -> Iterator[Callable[[], object]]:
    """The peer's steps, in a process of its own: wdc tunes the memory allocator of any process that it trains in."""
    batch = (
        torch.from_numpy(trial.data.train.store[: trial.batch_size, 0]),
        trial.train.labels[: trial.batch_size].cpu(),
    )
    arguments = copy.deepcopy(trial.model).cpu(), trial.config, *batch, compiled, allocator
    with ProcessPoolExecutor(1, torch.multiprocessing.get_context("spawn"), _start_peer, arguments) as process:
        yield lambda: process.submit(_peer_steps, count).result()


def _start_peer(
    model: Classifier, config: Resolved, inputs: Tensor, labels: Tensor, compiled: bool, allocator: bool
) -> None:
    torch.set_num_threads(config.train.threads)
    if allocator:
        keep_freed_memory()
    peer = plain.Peer(model.to(DEVICE), config, "image" if inputs.ndim == 4 else "cloud")
    if compiled:
        peer.model.encoder.compile()  # a compiled graph cannot be differentiated twice, as the generator needs
    _PEER[:] = peer, inputs.to(DEVICE), labels.to(DEVICE)


def _peer_steps(count: int) -> None:
    peer, *batch = _PEER
    assert sum(peer.step(*batch) for _ in range(count)).isfinite()


def _lowest(ratio: Callable[[dict[str, float]], float], seconds: dict[str, dict[str, float]]) -> dict[str, Any]:
    ratios = {case: ratio(each) for case, each in seconds.items()}
    return {"ratio": min(ratios.values()), "ratios": ratios, "seconds": seconds}


def _against_plain(compiled: bool) -> dict[str, Any]:
    seconds = {}
    for case in CASES:
        trial = paper_trial(case)
        check_same_numbers(trial)
        with plain_steps(trial, 1, compiled, False) as peer, plain_steps(trial, 1, compiled, True) as tuned:
            seconds[case] = race(5, wdc=step_of(trial), peer=peer, peer_with_wdc_allocator=tuned)
    return _lowest(lambda each: each["peer"] / each["wdc"], seconds)


def default_step_vs_plain() -> dict[str, Any]:
    seconds = {}
    for case, (shape, _, rows) in CASES.items():
        trial = random_trial(shape, {}, rows)
        check_same_numbers(trial)
        with plain_steps(trial, _STEPS, compiled=False, allocator=False) as peer:
            seconds[case] = race(5, wdc=steps_of(trial, _STEPS), peer=peer)
    return _lowest(lambda each: each["peer"] / each["wdc"], seconds)


def step_vs_plain() -> dict[str, Any]:
    return _against_plain(compiled=False)


def step_vs_compiled() -> dict[str, Any]:
    return _against_plain(compiled=True)


def encoder_of_peak() -> dict[str, Any]:
    """The matrix products of the paper's encoders, per second, as a share of the best square product's."""
    return min(map(_encoder_of_peak, CASES), key=lambda result: result["ratio"])


def _encoder_of_peak(case: str) -> dict[str, Any]:
    from torch.utils.flop_counter import FlopCounterMode

    trial = paper_trial(case)
    inputs = trial.model.standardise(trial.train.observe(torch.arange(64))[:, 0])
    gradient = torch.randn_like(trial.model.body(inputs))

    def encode() -> None:
        trial.model.body(inputs).backward(gradient)

    with FlopCounterMode(display=False) as counter:
        encode()
    squares = {f"square_{side}": torch.randn(side, side, device=DEVICE) for side in (512, 1024, 2048)}
    seconds = race(encoder=encode, **{name: lambda each=each: each @ each for name, each in squares.items()})
    peak = max(2 * len(each) ** 3 / seconds[name] for name, each in squares.items()) / 1e9
    reached = counter.get_total_flops() / seconds["encoder"] / 1e9
    return {"ratio": reached / peak, "case": case, "gflops": reached, "peak_gflops": peak}


def step_of_softmax() -> dict[str, Any]:
    seconds = {}
    for case, (shape, _, rows) in CASES.items():
        trials = {kind: random_trial(shape, {"model.kind": kind}, rows) for kind in ("deepwdc", "softmax")}
        seconds[case] = race(10, **{kind: steps_of(trial, _STEPS) for kind, trial in trials.items()})
    return _lowest(lambda each: each["softmax"] / each["deepwdc"], seconds)


def two_workers_vs_one() -> dict[str, Any]:
    """Samples per second of two DDP workers with a thread each, over those of one thread."""
    rates = {}
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder, torch.multiprocessing.get_context("spawn").Pool(workers) as pool:
            rates[workers] = pool.starmap(_rate, [(rank, workers, folder) for rank in range(workers)], chunksize=1)[0]
    return {"ratio": rates[2] / rates[1], "samples_per_second": rates}


def _rate(rank: int, workers: int, folder: str) -> float:
    dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=workers)
    trial = random_trial(IMAGES, {"train.threads": 1, "train.device": "cpu", "train.workers": workers}, 50_000)
    return _STEPS * trial.batch_size / race(10, steps=steps_of(trial, _STEPS))["steps"]
