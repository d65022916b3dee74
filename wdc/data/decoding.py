"""Decode a source into a cache entry, one example at a time."""

import hashlib
import json
import math
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from wdc.config import DataConfig
from wdc.data.items import as_float, convert_all
from wdc.data.source import Source, listing
from wdc.data.survey import survey
from wdc.data.types import InputSpec, content_digest
from wdc.errors import UserError
from wdc.files import write_atomically

Step = TypeVar("Step")


def decode(source: Source, config: DataConfig, spec: InputSpec | None, folder: Path) -> None:
    """Write an entry's files into `folder`, or name everything that is wrong with the source."""
    rows, variants = len(source.labels), len(source.variants) or 1
    found = survey(progress(source.examples(), "Surveying", rows * variants))
    spec = spec or found.spec(config)
    dtype = np.dtype(np.uint8 if spec.modality == "image" and not found.deep else np.float32)
    shape = (rows, variants, *spec.shape)
    _check_space(folder, math.prod(shape) * dtype.itemsize)

    problems = [*source.problems, *found.problems()]
    digest = hashlib.sha256(repr((shape, dtype.name)).encode())
    digests = []
    # Plain writes: with a writable map, a full disk would kill the process in place of raising an error.
    with (folder / "store.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        for array in convert_all(progress(source.examples(), "Decoding", rows * variants), spec, problems):
            content = (array if dtype == np.uint8 else as_float(array)).tobytes()
            digest.update(content)
            digests.append(content_digest(array))
            file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if problems:
        raise UserError(listing(f"Cannot use {config.source}. Mend or remove these ({len(problems):,}):", problems))
    if not rows:
        raise UserError(f"{config.source} holds no examples.")

    np.save(folder / "labels.npy", source.labels)
    np.save(folder / "parts.npy", source.parts)
    np.save(folder / "digests.npy", np.array(digests, dtype=np.uint64).reshape(rows, variants).sum(axis=1))
    about = {
        "up": spec.up,
        "modality": spec.modality,
        "class_names": source.class_names,
        "variants": source.variants,
        "digest": digest.hexdigest(),
        "notes": source.notes,
    }
    write_atomically(folder / "about.json", json.dumps(about).encode())


def progress(steps: Iterable[Step], verb: str, total: int) -> Iterable[Step]:
    """A bar on a terminal, for work that lasts longer than a second."""
    return tqdm(steps, f"{verb} the data", total, leave=False, disable=None, delay=1, unit=" inputs")


def _check_space(folder: Path, needed: int) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"The decoded data needs {needed / 1e9:,.1f} GB, but the cache's disk has {free / 1e9:,.1f} GB free. "
            "Lower data.image_size or data.points, or set WDC_HOME to a larger disk."
        )
