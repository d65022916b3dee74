"""The NVIDIA cards that a machine has, whether or not PyTorch can use them, and what stands in the way."""

import os
import subprocess
import warnings
from pathlib import Path
from typing import NamedTuple

import torch

_DRIVER_FOR_CUDA = {12: 525, 13: 580}  # the oldest that runs each major version
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CONTROLLER = "0x10de", "0x03"
_INSTALL = "install the build of PyTorch that suits it, from pytorch.org"


class Card(NamedTuple):
    name: str
    driver: str | None
    """The driver's version, or None if no driver answers."""


def cards_present() -> list[Card]:
    """The cards that the driver lists or, if there is no driver to ask, that are plugged in."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return [
            Card("an NVIDIA card", None)
            for vendor in _PCI_DEVICES.glob("*/vendor")
            if vendor.read_text().startswith(_NVIDIA)
            and vendor.with_name("class").read_text().startswith(_DISPLAY_CONTROLLER)
        ]
    return [Card(name, driver) for name, _, driver in (line.rpartition(", ") for line in listing.splitlines()) if name]


def why_unavailable() -> str | None:
    """Why PyTorch finds no GPU although there is one, and what to change. None if there is none, or all are hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1", "NoDevFiles"):
        return None
    with warnings.catch_warnings(action="ignore"):
        counted = torch.cuda.device_count()  # this asks the driver alone, so it works where CUDA does not
    if not (cards := cards_present() or [Card("an NVIDIA card", "")] * counted):
        return None
    (name, driver), cuda = cards[0], torch.version.cuda
    if cuda is None:
        return f"This machine has {name}, but this PyTorch is built without CUDA. To use the card, {_INSTALL}."
    needed = _DRIVER_FOR_CUDA.get(int(cuda.split(".")[0]), max(_DRIVER_FOR_CUDA.values()))
    if driver is None:
        return (
            f"This machine has {name}, but nvidia-smi gets no answer from it. Install driver {needed} or later; "
            "start a container with `--gpus all`."
        )
    if (major := driver.split(".")[0]).isdigit() and int(major) < needed:
        return (
            f"This machine has {name} with driver {driver}, but this PyTorch needs driver {needed} or later. "
            f"Update the driver, or {_INSTALL}."
        )
    return (
        f"This machine has {name}, but CUDA {cuda} does not start. It needs driver {needed} or later. "
        "Check that with nvidia-smi, check CUDA_VISIBLE_DEVICES, and restart the machine if the driver is new."
    )


def why_failing(device: torch.device) -> str | None:
    """Why a GPU that PyTorch finds cannot compute, and what to change. None if it can."""
    try:
        torch.ones(1, device=device).add_(1).item()
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[0]
        if "no kernel image" in reason:
            built_for = ", ".join(torch.cuda.get_arch_list())
            return f"This PyTorch has no code for the GPU {device}, only for {built_for}. To use the card, {_INSTALL}."
        return f"The GPU {device} does not compute: {reason}. See nvidia-smi, or hide it with CUDA_VISIBLE_DEVICES."
    return None
