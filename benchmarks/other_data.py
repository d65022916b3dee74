"""The defaults on data that they were not tuned on, beside the softmax control, as a Markdown table of accuracies.

python benchmarks/other_data.py SWEEP CIFAR10 MODELNET10 [--split val] [key=value ...]
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from wdc.config import DataConfig
from wdc.data import load_data
from wdc.figures.labels import markdown_table
from wdc.files import home
from wdc.settings import parse_assignments
from wdc.sweep import Sweep, SweepRecord

Change = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
KINDS = ["deepwdc", "softmax"]
IMAGES = {"perturb.preset": "crop24", "data.train_fraction": 0.25, "train.epochs": 4}
CLOUDS = {"perturb.preset": "jitter2"}


def grey(images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return images.mean(1, keepdims=True).astype(np.uint8), labels


def tinted(images: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Grey images in ten plain tints. A class is an object in a tint, so the best accuracy is that on grey images."""
    tints = np.random.default_rng(0).integers(10, size=len(labels))
    colours = 32 + 32 * np.cos(2 * np.pi * (np.arange(10)[:, None] / 10 + np.arange(3) / 3))
    return grey(images, labels)[0] // 4 * 3 + colours.astype(np.uint8)[tints, :, None, None], 10 * labels + tints


def stood(clouds: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shapes tipped over by 0 to 3 quarter turns. A class is a shape in a pose."""
    poses = np.random.default_rng(0).integers(4, size=len(labels))
    quarter = np.float32([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    turns = np.stack([np.linalg.matrix_power(quarter, times) for times in range(4)])
    return clouds @ turns[poses], 4 * labels + poses


def derived(source: str, change: Change, folder: Path) -> str:
    """A changed copy of a data set, with the same test split."""
    data, arrays = load_data(DataConfig(source=source)), {}
    for part, splits in {"train": (data.train, data.val), "test": (data.test,)}.items():
        inputs = np.concatenate([split.store[split.rows, 0] for split in splits])
        arrays[f"x_{part}"], arrays[f"y_{part}"] = change(inputs, np.concatenate([s.labels for s in splits]))
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(path := folder / f"{change.__name__}.npz", **arrays)
    return str(path)


def study(name: str, images: str, clouds: str) -> Sweep:
    folder = home() / "other_data"
    tasks = {
        "colour": IMAGES | {"data.source": images},
        "20 pixels": IMAGES | {"data.source": images, "data.image_size": 20},
        "64 pixels": IMAGES | {"data.source": images, "data.image_size": 64},
        "grey": IMAGES | {"data.source": derived(images, grey, folder)},
        "100 classes": IMAGES | {"data.source": derived(images, tinted, folder)},
        "clouds": CLOUDS | {"data.source": clouds},
        "40 classes": CLOUDS | {"data.source": derived(clouds, stood, folder)},
    }
    return Sweep(name, settings={"train.threads": 1, "bounds.final": False}, grid={"model.kind": KINDS, "task": tasks})


def table(sweep: SweepRecord, split: str) -> str:
    rows: dict[str, dict[str, str]] = {}
    for cell, (trial,) in sweep.by_cell().items():
        kind, task = sweep.axes[cell].values()
        rows.setdefault(kind, {})[task] = f"{100 * trial.metrics[f'{split}/accuracy']:.1f}"
    return markdown_table(["model", *rows[kind]], ([kind, *row.values()] for kind, row in rows.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", metavar="SWEEP", help="the sweep to start or resume")
    parser.add_argument("images", metavar="CIFAR10", help="its name, or a path to a copy")
    parser.add_argument("clouds", metavar="MODELNET10")
    parser.add_argument("settings", nargs="*", metavar="key=value")
    parser.add_argument("--split", choices=["test", "val"], default="test", help="val, when settings are being chosen")
    arguments = parser.parse_intermixed_args()
    sweep = study(arguments.name, arguments.images, arguments.clouds).run(parse_assignments(arguments.settings))
    print(table(sweep, arguments.split))
