"""CIFAR-10, CIFAR-100 and CIFAR-10-C in their published layouts."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from wdc.data.datasets.published import find_copy
from wdc.data.examples import TEST, TRAIN, Example, Examples, Shard, combine, findings
from wdc.data.layouts.arrays import rows_of
from wdc.errors import UserError

BATCHED = ("cifar10", "cifar100")
CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CORRUPTIONS = (
    *("gaussian_noise", "shot_noise", "impulse_noise", "speckle_noise"),
    *("defocus_blur", "glass_blur", "motion_blur", "zoom_blur", "gaussian_blur"),
    *("snow", "frost", "fog", "spatter"),
    *("brightness", "contrast", "saturate", "elastic_transform", "pixelate", "jpeg_compression"),
)
_SEVERITIES = 5


def read_batches(name: str, folder: Path) -> Examples:
    """The batches are pickles, which can run code. torchvision opens only those with the published checksums."""
    from torchvision.datasets import CIFAR10, CIFAR100

    shards = []
    for part in (TRAIN, TEST):
        try:
            batches = (CIFAR10 if name == "cifar10" else CIFAR100)(folder.parent, train=part == TRAIN)
        except RuntimeError as error:
            raise UserError(
                f"The batches in {folder.name} are incomplete or differ from the published ones. They are pickles, "
                "which can run code, so no others are opened. Give altered data as NPZ, Parquet or class folders."
            ) from error
        shards.append(
            Shard(name, part, np.array(batches.targets), partial(rows_of, name, batches.data), batches.classes)
        )
    return combine(shards)


def read_corruptions(path: Path) -> Examples:
    """One row per source image, holding its 19 corruptions at severity 5, so that no split can part them."""
    folder = find_copy("cifar10-c", path) or path
    arrays, problems = {}, []
    for name in ("labels", *CORRUPTIONS):
        try:
            arrays[name] = np.lib.format.open_memmap(folder / f"{name}.npy", mode="r")
        except (OSError, ValueError, EOFError) as error:
            problems.append(f"{name}.npy: {getattr(error, 'strerror', error)}")
    if not problems and (len({len(array) for array in arrays.values()}) > 1 or len(arrays["labels"]) % _SEVERITIES):
        problems.append(f"every file must hold the same images at {_SEVERITIES} severities")
    if problems:
        raise UserError(findings(f"{folder} is not a whole copy of CIFAR-10-C:", problems))
    labels = arrays.pop("labels")
    severest = range(len(labels) - len(labels) // _SEVERITIES, len(labels))

    def examples() -> Iterator[Example]:
        return ((f"{name}.npy, row {row}", array[row]) for row in severest for name, array in arrays.items())

    return replace(combine([Shard("labels.npy", TRAIN, labels[severest], examples, CLASSES)]), variants=CORRUPTIONS)
