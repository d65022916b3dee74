"""The NVIDIA cards that a machine has, whether or not PyTorch can use them, and what stands in the way."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

_DRIVER_FOR_CUDA = {12: 525, 13: 580}  # the oldest that runs each major version
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CONTROLLER = "0x10de", "0x03"
INSTALL = "install the build of PyTorch that suits it, from pytorch.org"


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
    if not (cards := cards_present()):
        return None
    import torch  # a sweep's driver does without it otherwise

    (name, driver), cuda = cards[0], torch.version.cuda
    if cuda is None:
        return f"This machine has {name}, but this PyTorch is built without CUDA. To use the card, {INSTALL}."
    needed = _DRIVER_FOR_CUDA.get(int(cuda.split(".")[0]), max(_DRIVER_FOR_CUDA.values()))
    if driver is None:
        return (
            f"This machine has {name}, but nvidia-smi gets no answer from it. Install driver {needed} or later; "
            "start a container with `--gpus all`."
        )
    if (major := driver.split(".")[0]).isdigit() and int(major) < needed:
        return (
            f"This machine has {name} with driver {driver}, but this PyTorch needs driver {needed} or later. "
            f"Update the driver, or {INSTALL}."
        )
    return (
        f"This machine has {name}, but CUDA {cuda} does not start. It needs driver {needed} or later. "
        "Check that with nvidia-smi, check CUDA_VISIBLE_DEVICES, and restart the machine if the driver is new."
    )
