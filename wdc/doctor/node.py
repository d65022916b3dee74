"""The checks of one machine: its software, memory, driver and devices."""

import os
import platform
import shutil
from functools import partial
from pathlib import Path

import psutil
import torch

from wdc.cards import cards_present, why_unavailable
from wdc.doctor.collective import check_collective
from wdc.doctor.finding import Finding, tried
from wdc.doctor.steps import check_steps
from wdc.training.machine import why_failing

_GIB = 2**30
_TRIAL_MEMORY, _CARD_MEMORY = 2 * _GIB, _GIB
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_NCCL_ADVICE = (
    "Run again with NCCL_DEBUG=INFO. Give a container more shared memory (--shm-size=8g); after a hang, "
    "try NCCL_P2P_DISABLE=1. Until then, use train.workers=1."
)


def check_node() -> list[Finding]:
    cards = [torch.device("cuda", index) for index in range(torch.cuda.device_count() * torch.cuda.is_available())]
    cpu = torch.device("cpu")
    findings = [
        Finding("software", "ok", software()),
        tried("memory", _memory, "Check that /proc and /sys are mounted."),
        _compiler(),
        tried("cpu", lambda: f"{torch.get_num_threads()} thread(s); {check_steps(cpu)}", "Reinstall PyTorch and wdc."),
        _driver(),
    ]
    for card in cards:
        advice = "See nvidia-smi. If the card is faulty, leave it out of CUDA_VISIBLE_DEVICES."
        findings.append(tried(f"gpu {card.index}", partial(_card, card), advice))
    if len(cards) < 2:
        return [*findings, Finding("collective", "skipped", "it needs two GPUs")]
    return [*findings, tried("collective", partial(check_collective, cards), _NCCL_ADVICE)]


def software() -> str:
    return f"Python {platform.python_version()}, PyTorch {torch.__version__}"


def _memory() -> Finding:
    memory, limit = psutil.virtual_memory(), _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    total = min(memory.total, int(limit)) if limit.isdigit() else memory.total
    free = min(memory.available, total)
    detail = f"{free / _GIB:.1f} GiB available of {total / _GIB:.1f}"
    if free < _TRIAL_MEMORY:
        return Finding("memory", "warning", detail, "A trial needs about 2 GiB. Free some, or raise the limit.")
    return Finding("memory", "ok", detail)


def _compiler() -> Finding:
    if found := shutil.which(os.environ.get("CXX", "clang++" if psutil.MACOS else "g++")):
        return Finding("compiler", "ok", found)
    return Finding("compiler", "warning", "no C++ compiler", "Only train.compile needs one: install g++, or set CXX.")


def _driver() -> Finding:
    if torch.cuda.is_available():
        driver = next((card.driver for card in cards_present() if card.driver), "of unknown version")
        return Finding("driver", "ok", f"driver {driver}, CUDA {torch.version.cuda}")
    if reason := why_unavailable():
        return Finding("driver", "failed", "a GPU is present, but PyTorch cannot use it", reason)
    hidden = " (CUDA_VISIBLE_DEVICES hides it)" if cards_present() else ""
    return Finding("driver", "skipped", f"no NVIDIA GPU{hidden}, so wdc trains on the CPU")


def _card(card: torch.device) -> Finding:
    check = f"gpu {card.index}"
    if reason := why_failing(card):
        return Finding(check, "failed", "it cannot compute", reason)
    with torch.cuda.device(card):
        free, total = torch.cuda.mem_get_info(card)
        steps = check_steps(card)
        torch.cuda.empty_cache()
    detail = f"{torch.cuda.get_device_name(card)}, {free / _GIB:.1f} GiB free of {total / _GIB:.1f}; {steps}"
    if free < _CARD_MEMORY:
        return Finding(check, "warning", detail, "Other programs hold its memory. nvidia-smi lists them.")
    return Finding(check, "ok", detail)
