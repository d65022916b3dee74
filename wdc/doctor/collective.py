"""A sum over several devices, each in a process of its own, as the workers of one trial make it."""

import multiprocessing
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist

_SECONDS = 120


def check_collective(devices: list[torch.device]) -> str:
    """Raises if the sum is wrong, fails or hangs."""
    # The pool ends its processes on the way out, even those that hang.
    with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("spawn").Pool(len(devices)) as pool:
        meeting, deadline = Path(folder, "ranks").as_uri(), time.monotonic() + _SECONDS
        waiting = [pool.apply_async(_add, (rank, devices, meeting)) for rank in range(len(devices))]
        while waiting:
            if time.monotonic() > deadline:
                raise TimeoutError(f"A sum over {len(devices)} devices did not end within {_SECONDS} s.")
            waiting[0].wait(0.1)
            for ended in [each for each in waiting if each.ready()]:
                ended.get()
                waiting.remove(ended)
    return f"a sum over {len(devices)} devices is right"


def _add(rank: int, devices: list[torch.device], meeting: str) -> None:
    device, count = devices[rank], len(devices)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group(dist.get_default_backend_for_device(device), meeting, rank=rank, world_size=count)
    values = torch.full((2**20,), rank + 1.0, device=device)
    dist.all_reduce(values)
    if not (values == count * (count + 1) / 2).all():
        raise ArithmeticError(f"{device} got a wrong sum.")
    dist.destroy_process_group()
