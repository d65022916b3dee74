"""The cache: each source is decoded once, into a file that every process maps and so shares.

An entry is the folder `cache/vN/SOURCE/STAMP/FORM`. It appears by one rename, so it is whole or absent.
"""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wdc.config import DataConfig
from wdc.data.source import Source
from wdc.data.types import InputSpec
from wdc.errors import UserError
from wdc.files import home

VERSION = 2
"""Raise this whenever the layout or the decoding changes."""


@dataclass(frozen=True)
class Origin:
    """Where a source lies and what state it is in, known without reading it."""

    key: str
    stamp: str
    read: Callable[[Path], Source]
    """Takes a scratch folder that lasts until the source is decoded."""


@dataclass(frozen=True)
class Entry:
    """A decoded source, before it is split."""

    spec: InputSpec
    class_names: tuple[str, ...]
    store: np.ndarray
    labels: np.ndarray
    parts: np.ndarray
    digests: np.ndarray
    variants: tuple[str, ...]
    digest: str
    notes: tuple[str, ...]


def cache_folder() -> Path:
    """The folder of this version's entries."""
    return home() / "cache" / f"v{VERSION}"


def cached(origin: Origin, config: DataConfig, spec: InputSpec | None = None) -> Entry:
    """The entry of a source, in the form `spec` if one is given. The first process to ask fills it."""
    versions = cache_folder() / origin.key
    form = "x".join(map(str, spec.shape)) if spec else f"size-{config.image_size}-points-{config.points}"
    folder = versions / origin.stamp / f"{form}-{(spec or config).up}".replace("None", "auto")
    if entry := _find(folder, spec):
        return entry
    from filelock import FileLock

    from wdc.data.decoding import decode

    with writing(), FileLock(versions.with_name(f"{origin.key}.lock")):
        if entry := _find(folder, spec):
            return entry
        for stale in versions.glob("*"):  # older states of the source, and what a killed process left
            if stale != folder.parent:
                shutil.rmtree(stale, ignore_errors=True)
        work = versions / "partial"
        try:
            for needed in (work / "entry", work / "scratch", folder.parent):
                needed.mkdir(parents=True, exist_ok=True)
            decode(origin.read(work / "scratch"), config, spec, work / "entry")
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


def _find(folder: Path, spec: InputSpec | None) -> Entry | None:
    """A sound entry. One that was filled for training also serves a model that asks for its form."""
    for candidate in sorted(folder.parent.glob("*")) if spec else [folder]:
        try:
            entry = _open(candidate)
        except (OSError, ValueError, EOFError):  # absent or damaged: fill it again
            continue
        if spec in (None, entry.spec):
            return entry
    return None


def _open(folder: Path) -> Entry:
    about = json.loads((folder / "about.json").read_bytes())
    store = np.load(folder / "store.npy", mmap_mode="r")
    return Entry(
        spec=InputSpec(about["modality"], store.shape[2:], up=about["up"]),
        class_names=tuple(about["class_names"]),
        store=store,
        labels=np.load(folder / "labels.npy"),
        parts=np.load(folder / "parts.npy"),
        digests=np.load(folder / "digests.npy"),
        variants=tuple(about["variants"]),
        digest=about["digest"],
        notes=tuple(about["notes"]),
    )
