"""The process's place among a trial's workers, its device and its memory allocator."""

import ctypes
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from wdc.cards import INSTALL, why_unavailable
from wdc.config import Precision, TrainConfig
from wdc.errors import UserError


@dataclass(frozen=True)
class World:
    """One process alone, or one rank of the default process group. All ranks must make the same calls."""

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "World":
        return cls(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else cls()

    def share(self, items: Tensor) -> Tensor:
        """This rank's part. The parts are consecutive, and differ in length by one at most."""
        return items.tensor_split(self.size)[self.rank]

    def gather[T](self, value: T) -> list[T]:
        """Every rank's value, in order."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def from_first[T](self, value: T) -> T:
        """Rank 0's value."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def average(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks."""
        if self.size > 1 and tensors:
            total = torch.cat([tensor.flatten() for tensor in tensors])
            dist.all_reduce(total)
            for tensor, part in zip(tensors, total.split([tensor.numel() for tensor in tensors]), strict=True):
                tensor.copy_(part.view_as(tensor) / self.size)


def prepare_device(config: TrainConfig, device: torch.device | None = None) -> torch.device:
    """Set the threads that were asked for, and return the device to work on."""
    if config.threads:
        torch.set_num_threads(config.threads)
    device = torch.device(device) if device else choose_device(config)
    if device.type == "cuda" and (python_native := getattr(torch.backends, "python_native", None)):
        # Recent PyTorch hands batched outer products to Triton, which fails on a machine without a C compiler.
        python_native.disable_operations("bmm")
    return device


def choose_device(config: TrainConfig) -> torch.device:
    """The device that was asked for, or by default a GPU if there is one. A GPU is tried before it is returned."""
    if (config.device or default_device_type()) == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        advice = f"{reason} Or use" if (reason := why_unavailable()) else "Use"
        raise UserError(f"train.device=cuda, but PyTorch finds no GPU. {advice} train.device=cpu.")
    if reason := why_failing(torch.device("cuda")):
        raise UserError(f"{reason} Or use train.device=cpu.")
    return torch.device("cuda", torch.cuda.current_device())


def why_failing(device: torch.device) -> str | None:
    """Why a GPU that PyTorch finds cannot compute, and what to change. None if it can."""
    try:
        torch.ones(1, device=device).add_(1).item()
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[0]
        if "no kernel image" in reason:
            built_for = ", ".join(torch.cuda.get_arch_list())
            return f"This PyTorch has no code for the GPU {device}, only for {built_for}. To use the card, {INSTALL}."
        return f"The GPU {device} does not compute: {reason}. See nvidia-smi, or hide it with CUDA_VISIBLE_DEVICES."
    return None


def default_device_type() -> str:
    if torch.cuda.is_available():
        return "cuda"
    _warn_of_unusable_gpu()
    return "cpu"


@cache
def _warn_of_unusable_gpu() -> None:
    if reason := why_unavailable():
        print(f"wdc: Using the CPU. {reason} Set train.device=cpu if the CPU is what you want.", file=sys.stderr)


@contextmanager
def true_float32() -> Iterator[None]:
    """Keep a GPU from rounding float32 to TensorFloat-32's 10 bits, as its convolutions do by default."""
    cudnn: Any = torch.backends.cudnn
    allowed, cudnn.allow_tf32 = cudnn.conv.fp32_precision == "tf32", False
    try:
        yield
    finally:
        cudnn.allow_tf32 = allowed


def best_precision(device_type: str) -> Precision:
    """bfloat16 only where this machine's hardware has it, since emulating it is far slower than float32."""
    if device_type == "cuda":
        native = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bfloat16" if native else "float32"


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the system, only to fault its pages in again a step later.

    This lasts as long as the process, so it is for training and for wdc's own commands, and not for a stored model.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**28)
        libc.mallopt(trim_threshold, 2**31 - 1)
