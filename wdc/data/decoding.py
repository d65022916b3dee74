"""Decode a source into a cache entry, one example at a time."""

import hashlib
import json
import math
import os
import shutil
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from wdc.config import DataConfig
from wdc.data.examples import Example, Examples, check_room, findings
from wdc.data.formats.reading import as_float, convert_all, fit, read
from wdc.data.forms import choose_scale, survey
from wdc.data.listing import stamp_files
from wdc.data.types import InputSpec, content_digest
from wdc.errors import UserError
from wdc.files import write_atomically


def decode(source: Examples, config: DataConfig, spec: InputSpec | None, folder: Path) -> None:
    """Write an entry's files into `folder`, or name everything that is wrong with the source."""
    rows, variants = len(source.labels), len(source.variants) or 1
    outside = stamp_files(source.outside)
    found = survey(_progress(source, "Surveying"), not spec or spec.lossless)
    spec = spec or found.spec(config)
    dtype = np.dtype(np.uint8 if found.fits_bytes(spec) else np.float32)
    shape = (rows, variants, *spec.shape)
    check_room("The decoded data", math.prod(shape) * dtype.itemsize, shutil.disk_usage(folder).free)

    problems = list(source.problems)
    digest = hashlib.sha256(repr((shape, dtype.name)).encode())
    digests, sizes, low, high = [], set(), math.inf, -math.inf
    # Plain writes: with a writable map, a full disk would kill the process in place of raising an error.
    with (folder / "store.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        examples = _progress(source, "Decoding")
        for array, own_digest, size, lowest, highest in convert_all(examples, _decode_one, spec, problems):
            content = (array if dtype == np.uint8 else as_float(array)).tobytes()
            digest.update(content)
            digests.append(own_digest)
            sizes.add(size)
            low, high = min(low, lowest), max(high, highest)
            file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if problems:
        raise UserError(findings(f"Cannot use {config.source}. Mend or remove these ({len(problems):,}):", problems))
    if not rows:
        raise UserError(f"{config.source} holds no examples.")

    np.save(folder / "labels.npy", source.labels)
    np.save(folder / "parts.npy", source.parts)
    np.save(folder / "digests.npy", np.array(digests, dtype=np.uint64).reshape(rows, variants).sum(axis=1))
    notes = list(source.notes)
    if spec.modality == "image" and not spec.scale and choose_scale(found.ranges):
        notes.append(f"The pixels run from {low:g} to {high:g}, but the model reads them on their type's usual scale.")
    about = {
        "spec": asdict(spec),
        "class_names": source.class_names,
        "variants": source.variants,
        "digest": digest.hexdigest(),
        "layout": source.layout,
        "sizes": [end(sorted(sizes), key=math.prod) for end in (min, max)],
        "values": [low, high],
        "notes": notes,
        "outside": source.outside,
        "outside_stamp": outside,
    }
    write_atomically(folder / "about.json", json.dumps(about).encode())


def _decode_one(item: Any, spec: InputSpec) -> tuple[np.ndarray, int, tuple[int, ...], float, float]:
    """An input in the form `spec`, and the digest, size and range that it had before."""
    values = read(item, spec)
    return fit(values, spec), content_digest(values), values.shape[:-1], float(values.min()), float(values.max())


def _progress(source: Examples, verb: str) -> Iterable[Example]:
    """The examples, with a bar on a terminal if they take longer than a second."""
    total = len(source.labels) * (len(source.variants) or 1)
    return tqdm(source.examples(), f"{verb} the data", total, leave=False, disable=None, delay=1, unit=" inputs")
