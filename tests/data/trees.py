"""Small folders of data, written from a description, and what wdc finds in them."""

import io
import itertools
import re
import zlib
from collections import Counter

import numpy as np
from PIL import Image

from wdc.config import DataConfig
from wdc.data import locate
from wdc.data.loading import open_entry

PCD = "VERSION .7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 20\nHEIGHT 1\nPOINTS 20\nDATA ascii"


def expand(pattern):
    """The names that `a/{b,c}` stands for, as in a shell."""
    pieces = [piece.split(",") if at % 2 else [piece] for at, piece in enumerate(re.split(r"\{(.*?)\}", pattern))]
    return ["".join(choice) for choice in itertools.product(*pieces)]


def lines(*patterns):
    return "".join(f"{line}\n" for pattern in patterns for line in expand(pattern))


def example(name):
    """A picture or a cloud that suits the name, and differs from that of any other name."""
    rng, file = np.random.default_rng(zlib.crc32(ascii(name).encode())), io.BytesIO()
    if name.endswith(".npz"):
        np.savez(file, points=rng.normal(size=(20, 3)), normals=np.ones((20, 3)))
    elif name.endswith((".txt", ".pts", ".csv", ".pcd")):
        np.savetxt(file, rng.normal(size=(20, 3)), fmt="%.4f", header=PCD * name.endswith(".pcd"), comments="")
    else:
        Image.fromarray(rng.integers(0, 256, (8, 8, 3), dtype=np.uint8)).save(file, "png")
    return file.getvalue()


def write_tree(root, *parts):
    """Each part is a pattern for the names of examples, or {name: text}."""
    for part in parts:
        for name, content in (dict.fromkeys(expand(part)) if isinstance(part, str) else part).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(example(name) if content is None else content.encode(errors="surrogateescape"))
    return root


def found(source, **settings):
    """The source's own splits, such as `train: 2 cat, 2 dog; test: 1 cat`, and the notes on what was left out."""
    entry = open_entry(locate(DataConfig(source=str(source), **settings)))
    splits = []
    for part in np.unique(entry.parts):
        counts = Counter(entry.class_names[label] for label in entry.labels[entry.parts == part])
        splits.append(f"{('train', 'val', 'test')[part]}: " + ", ".join(f"{counts[c]} {c}" for c in sorted(counts)))
    return "; ".join(splits), "\n".join(entry.notes)
