"""The cache: each source is decoded once, into a file that every process maps and so shares.

An entry is the folder `cache/vN/SOURCE/STAMP/FORM`. It appears by one rename, so it is whole or absent.
"""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wdc.config import DataConfig
from wdc.data.datasets.published import download, find_copy
from wdc.data.examples import Examples
from wdc.data.listing import stamp, stamp_files
from wdc.data.locating import NAMES
from wdc.data.types import InputSpec, short_digest
from wdc.errors import UserError
from wdc.files import home

VERSION = 3
"""Raise this whenever the layout or the decoding changes."""


@dataclass(frozen=True)
class Entry:
    """A decoded source, before it is split."""

    spec: InputSpec
    store: np.ndarray
    class_names: tuple[str, ...]
    labels: np.ndarray
    parts: np.ndarray
    digests: np.ndarray
    variants: tuple[str, ...]
    digest: str
    layout: str
    sizes: tuple[list[int], list[int]]
    """The smallest and the largest input as it came: its height and width, or its number of points."""
    values: tuple[float, float]
    """The lowest and the highest pixel or coordinate as it came."""
    notes: tuple[str, ...]


def cache_folder() -> Path:
    """The folder of this version's entries."""
    return home() / "cache" / f"v{VERSION}"


def cached(config: DataConfig, spec: InputSpec | None = None, as_format_1: bool = False) -> Entry:
    """The entry of located settings, in the form `spec` if one is given. The first process to ask fills it."""
    location = None if config.source in NAMES else Path(config.source)
    if config.archive:
        location = find_copy(config.source, Path(config.archive)) or Path(config.archive)
    label = re.sub(r"[^A-Za-z0-9-]+", "_", Path(config.source).name)[:40]
    versions = cache_folder() / f"{label}-{_digest(location)}"
    finding = _digest(config.layout, config.subset, config.label, as_format_1)
    form = _digest(spec or (config.image_size, config.max_side, config.points, config.up, config.columns))
    folder = versions / (stamp(location) if location else "fixed") / f"{finding}-{form}"
    if entry := _find(folder, spec):
        return entry
    from filelock import FileLock

    from wdc.data.decoding import decode

    with writing(), FileLock(versions.with_name(f"{versions.name}.lock")):
        if entry := _find(folder, spec):
            return entry
        for stale in versions.glob("*"):  # older states of the source, and what a killed process left
            if stale != folder.parent:
                shutil.rmtree(stale, ignore_errors=True)
        work = versions / "partial"
        try:
            for needed in (work / "entry", work / "scratch", folder.parent):
                needed.mkdir(parents=True, exist_ok=True)
            decode(_examples(config, location, work / "scratch", as_format_1), config, spec, work / "entry")
            shutil.rmtree(folder, ignore_errors=True)
            (work / "entry").rename(folder)
        finally:
            shutil.rmtree(work, ignore_errors=True)
        return _open(folder)


@contextmanager
def writing() -> Iterator[None]:
    """Report a full or read-only disk as something that the user can put right."""
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise UserError(f"Cannot fill the data cache in {cache_folder()} (WDC_HOME moves it): {error}") from error


def _digest(*values: object) -> str:
    return short_digest(ascii(values).encode())[:12]


def _examples(config: DataConfig, location: Path | None, scratch: Path, as_format_1: bool) -> Examples:
    from wdc.data.datasets import built_in, cifar
    from wdc.data.layouts import finding, packed

    if config.source in built_in.READERS:
        return built_in.READERS[config.source]()
    path = packed.unpacked(location or download(config.source), scratch)
    if config.source == "cifar10-c":
        return cifar.read_corruptions(path)
    if config.source in cifar.BATCHED and (batches := find_copy(config.source, path)):
        return cifar.read_batches(config.source, batches)
    return finding.find_examples(path, config, scratch, as_format_1)


def _find(folder: Path, spec: InputSpec | None) -> Entry | None:
    """A sound entry. One that was filled for training also serves a model that asks for its form."""
    for candidate in sorted(folder.parent.glob(f"{folder.name.partition('-')[0]}-*")) if spec else [folder]:
        try:
            entry = _open(candidate)
        except (OSError, ValueError, EOFError):  # absent, damaged or out of date: fill it again
            continue
        if spec is None or (spec, spec.lossless) == (entry.spec, entry.spec.lossless):
            return entry
    return None


def _open(folder: Path) -> Entry:
    about = json.loads((folder / "about.json").read_bytes(), object_hook=_with_tuples)
    if stamp_files(about.pop("outside")) != about.pop("outside_stamp"):
        raise ValueError("a file that the source names has changed")
    rows = {name: np.load(folder / f"{name}.npy") for name in ("labels", "parts", "digests")}
    return Entry(InputSpec(**about.pop("spec")), np.load(folder / "store.npy", mmap_mode="r"), **rows, **about)


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
