"""Small copies of the CIFAR data sets, in their published layouts."""

import hashlib
import pickle
from pathlib import Path

import numpy as np
from torchvision.datasets import CIFAR10

from wdc.data.datasets.cifar import CLASSES, CORRUPTIONS

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 3, 32, 32), dtype=np.uint8)
LABELS = np.arange(40) % 10


def md5(path):
    return hashlib.md5(Path(path).read_bytes()).hexdigest()


def write_batches(folder, reader, monkeypatch):
    for attribute, rows in (("train_list", slice(30)), ("test_list", slice(30, 40))):
        file = folder / getattr(reader, attribute)[0][0]
        key = "labels" if reader is CIFAR10 else "fine_labels"
        file.write_bytes(pickle.dumps({"data": IMAGES[rows].reshape(-1, 3072), key: LABELS[rows].tolist()}))
        monkeypatch.setattr(reader, attribute, [[file.name, md5(file)]])
    (meta := folder / reader.meta["filename"]).write_bytes(pickle.dumps({reader.meta["key"]: list(CLASSES)}))
    monkeypatch.setitem(reader.meta, "md5", md5(meta))


def write_corruptions(folder):
    """Each image's three channels hold its source image, its corruption and its severity."""
    np.save(folder / "labels.npy", np.tile(LABELS, 5).astype(np.uint8))
    for corruption, name in enumerate(CORRUPTIONS):
        colours = [(image, corruption, severity) for severity in range(1, 6) for image in range(40)]
        np.save(folder / f"{name}.npy", np.broadcast_to(np.uint8(colours)[:, None, None], (200, 8, 8, 3)))
