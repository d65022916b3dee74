"""The files of a source: which there are, what their names promise, and whether they have changed."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from wdc.errors import UserError
from wdc.files import home

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".jp2", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif"}
    | {".pbm", ".pgm", ".ppm"}
)
TEXT_SUFFIXES = frozenset((".xyz", ".txt", ".csv", ".tsv", ".pts"))
CLOUD_SUFFIXES = TEXT_SUFFIXES | {".off", ".ply", ".obj", ".stl", ".glb", ".las", ".laz", ".pcd"}
NUMPY_SUFFIXES = frozenset((".npy", ".npz"))
EXAMPLE_SUFFIXES = IMAGE_SUFFIXES | CLOUD_SUFFIXES | NUMPY_SUFFIXES
TABLE_SUFFIXES = frozenset((".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet"))
MAX_FILE_BYTES = 2**30
_DOCUMENT = re.compile(r"(^|/)(readme|licen[sc]e|notes|citation)((\.\w+)?\.(txt|md|cff))?$", re.IGNORECASE)
_SYSTEM_NAMES = frozenset(("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "icon\r"))


@dataclass
class Listing:
    """What lies below a folder. Names are relative to it, with forward slashes, and in a fixed order."""

    files: dict[str, str] = field(default_factory=dict)
    """Each file's name, and its path on disk."""
    empty: list[str] = field(default_factory=list)
    linked: set[str] = field(default_factory=set)
    """The files that are reached through a link."""
    unfollowed: list[str] = field(default_factory=list)
    """The links that lead back to a folder above them."""

    def add(self, folder: Path, prefix: str = "") -> "Listing":
        """Add the visible files below a folder, following links. wdc's own folder is passed over."""
        self._walk(str(folder), prefix, (folder.resolve(),), home(), False)
        return self

    def _walk(self, folder: str, prefix: str, above: tuple[Path, ...], own: Path, linked: bool) -> None:
        try:
            with os.scandir(folder) as scan:
                entries = [entry for entry in scan if entry.name[0] != "." and entry.name.lower() not in _SYSTEM_NAMES]
        except OSError as error:
            raise UserError(f"Cannot read the folder {folder}: {error.strerror}.") from error
        if not entries:
            self.empty.append(prefix.rstrip("/"))
        for entry in sorted(entries, key=lambda entry: entry.name):
            name, link = prefix + entry.name, entry.is_symlink()
            if not (Path(entry).is_dir() if link else entry.is_dir()):
                self.files[name] = entry.path
                if linked or link:
                    self.linked.add(name)
            elif (real := Path(entry).resolve() if link else above[-1] / entry.name) not in (own, above[-1]):
                if link and any(passed.is_relative_to(real) for passed in above):
                    self.unfollowed.append(name)
                else:
                    self._walk(entry.path, f"{name}/", (*above, real), own, linked or link)


def suffix(name: str | Path) -> str:
    """The extension, in lower case."""
    _, dot, ending = str(name).rpartition(".")
    return f".{ending.lower()}" if dot and "/" not in ending else ""


def stem(name: str) -> str:
    """The name, with its folders and without its extension."""
    return name[: len(name) - len(suffix(name))]


def parent(name: str) -> str:
    return name.rpartition("/")[0]


def is_example(name: str) -> bool:
    """Whether a file's name promises an image, a mesh or a cloud."""
    return (ending := suffix(name)) in EXAMPLE_SUFFIXES and not (ending == ".txt" and _DOCUMENT.search(name))


def is_document(name: str) -> bool:
    """Whether a file describes the data, so that nobody needs to be told that it is left out."""
    return bool(_DOCUMENT.search(name)) or ("/" not in name and suffix(name) not in EXAMPLE_SUFFIXES | TABLE_SUFFIXES)


def stamp(path: Path) -> str:
    """A digest that changes when a file is added, removed, renamed or written to. It reads no content."""
    if not path.is_dir():
        return stamp_files([str(path)])
    found = Listing().add(path)
    return stamp_files(found.files.values(), found.empty + found.unfollowed)


def stamp_files(files: Iterable[str], other_names: Iterable[str] = ()) -> str:
    digest = hashlib.sha256(ascii(list(other_names)).encode())
    for file in files:
        try:
            status = os.stat(file)  # noqa: PTH116 (a Path for each of a million files takes seconds)
        except OSError:  # named when it is decoded
            continue
        digest.update(ascii((file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    return digest.hexdigest()[:16]
