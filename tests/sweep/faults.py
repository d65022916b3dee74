"""Perturbations that change nothing, but misbehave in a trial's third epoch. Tests steer them with files."""

import inspect
import os
import resource
import signal
import time
from pathlib import Path

import numpy as np


def _switch(name):
    return Path(os.environ["WDC_HOME"]) / name


def _in_third_epoch():
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "epochs":
        frame = frame.f_back
    return bool(frame) and len(frame.f_locals["self"].history) == 3


def pauses(x, severity):
    """Waits for as long as the file `hold` exists. While `full` does, it leaves no room for a checkpoint."""
    if _in_third_epoch():
        if _switch("full").exists():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
        while _switch("hold").exists():
            _switch(f"paused-{os.getpid()}").touch()
            time.sleep(0.1)
    return x


def raises(x, severity):
    if _in_third_epoch():
        raise ValueError("a [bold]bad[/bold] input")
    return x


def raises_on_rank_one(x, severity):
    return raises(x, severity) if os.environ["RANK"] == "1" else x


def hoards(x, severity):
    if _in_third_epoch():
        np.empty(2**60, np.uint8)
    return x


def dies(x, severity):
    """As when the kernel's out-of-memory killer strikes."""
    if _in_third_epoch():
        os.kill(os.getpid(), signal.SIGKILL)
    return x


def fail_or_dawdle(error, seconds):
    """Raise at a broken place. A sound one is slow until that has happened twice, lest it finish first."""
    if error:
        _switch(f"failure-{time.time_ns()}").touch()
        raise error
    if len(list(_switch("").glob("failure-*"))) < 2:
        time.sleep(seconds)


def needs_a_sound_node(x, severity):
    fail_or_dawdle("BROKEN_NODE" in os.environ and OSError("this node's disk has gone"), 0.1)
    return x
