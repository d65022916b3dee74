#!/usr/bin/env python
"""Time the commands as users run them, and training steps on small and large inputs."""

import argparse
import subprocess
import sys
import tempfile
import time

from timing import CLOUDS, IMAGES, race, random_trial, step_of

OPEN = """
import sys, time
from wdc.config import DataConfig
from wdc.data import load_data
start = time.perf_counter()
load_data(DataConfig(source=sys.argv[1]))
print(time.perf_counter() - start)
"""
FIRST_STEP = """
import os, sys, time
import numpy, pydantic, torch
start = time.perf_counter()
import wdc
def stop(*_):
    print(time.perf_counter() - start, flush=True)
    os._exit(0)
wdc.train({"data.source": sys.argv[1]}, out=sys.argv[2], progress=stop)
"""
STEPS = {
    "32 px, 2 classes": (IMAGES, 2, {}),
    "32 px, 100 classes": (IMAGES, 100, {}),
    "128 px": ((3, 128, 128), 10, {}),
    "128 px, shuffle": ((3, 128, 128), 10, {"perturb.preset": "shuffle"}),
    "128 px, affine": ((3, 128, 128), 10, {"perturb.preset": "affine"}),
    "256 points": ((256, 3), 10, {}),
    "8,192 points": ((8192, 3), 10, {}),
    "rank 3 of 32": (IMAGES, 10, {"target.rank": 3}),
    "rank 32 of 32": (IMAGES, 10, {"target.rank": 32, "model.feature_dim": 32}),
    "pointwise, images": (IMAGES, 10, {"model.encoder": "pointwise"}),
    "pointwise, clouds": (CLOUDS, 10, {"model.encoder": "pointwise"}),
    **{kind: (IMAGES, 10, {"model.kind": kind}) for kind in ("resnet18", "densenet121")},
    **{kind: (CLOUDS, 10, {"model.kind": kind}) for kind in ("pointnet", "dgcnn")},
}


def python(*words: str, status: int = 0) -> tuple[float, str]:
    """A command's seconds and output. One that ends with another status stops the benchmark."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"python {' '.join(words)} ended with {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - start, done.stdout


def commands(source: str) -> dict[str, float]:
    """Seconds, with the data already cached."""
    python("-c", OPEN, source)
    with tempfile.TemporaryDirectory() as folder:
        data, model = f"data.source={source}", f"{folder}/model"
        seconds = {
            "open the data": float(python("-c", OPEN, source)[1]),
            "first step, after importing torch": float(python("-c", FIRST_STEP, source, f"{folder}/first")[1]),
        }
        for name, words in {
            "--help": ["--help"],
            "a misspelt setting": ["train", "train.epoch=1"],
            "train --quick, without MLflow": ["train", data, "--quick", "tracking.enabled=false", "--out", model],
            "train --quick": ["train", data, "--quick"],
            "preview": ["preview", data, "--out", f"{folder}/preview.png"],
            "evaluate": ["evaluate", model],
            "predict": ["predict", model, f"{folder}/preview.png"],
            "status": ["status"],
        }.items():
            seconds[f"wdc {name}"] = python("-m", "wdc", *words, status=2 if "misspelt" in name else 0)[0]
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default="digits", help="an image data set for the commands")
    for name, seconds in commands(parser.parse_args().source).items():
        print(f"{name:<40}{seconds:8.2f} s", flush=True)
    for name, (shape, classes, settings) in STEPS.items():
        trial = random_trial(shape, {**settings, "train.batch_size": 64}, classes=classes)
        print(f"{name:<40}{64 / race(3, step=step_of(trial))['step']:8.0f} samples/s", flush=True)


if __name__ == "__main__":
    main()
