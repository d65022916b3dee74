"""Which files count as data, and whether they have changed."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from wdc.errors import UserError
from wdc.files import home

IMAGE_SUFFIXES = frozenset(
    (
        ".png",
        ".jpg",
        ".jpeg",
        ".jfif",
        ".jp2",
        ".bmp",
        ".gif",
        ".tif",
        ".tiff",
        ".webp",
        ".avif",
        ".pbm",
        ".pgm",
        ".ppm",
    )
)
MESH_SUFFIXES = frozenset((".off", ".ply", ".obj", ".stl"))
TEXT_SUFFIXES = frozenset((".xyz", ".txt", ".csv", ".tsv", ".pts"))
EXAMPLE_SUFFIXES = IMAGE_SUFFIXES | MESH_SUFFIXES | TEXT_SUFFIXES | {".npy"}
_TEXT_DOCUMENTS = ("readme.txt", "license.txt", "licence.txt", "notes.txt")
_SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "icon\r")


def suffix(path: Path) -> str:
    """The extension, in lower case."""
    return path.suffix.lower()


def is_example(path: Path) -> bool:
    """Whether a file's name promises an image, a mesh or a cloud."""
    return suffix(path) in EXAMPLE_SUFFIXES and path.name.lower() not in _TEXT_DOCUMENTS


def children(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's entries by name, without hidden ones and those that operating systems leave behind."""
    try:
        with os.scandir(folder) as entries:
            shown = [entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in _SYSTEM_NAMES]
    except OSError as error:
        raise UserError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    return sorted(shown, key=lambda entry: entry.name)


def walk(path: Path) -> list[Path]:
    """A file, or all visible files below a folder, in a fixed order. Links are followed."""
    return list(_walk(path, (home(),))) if path.is_dir() else [path]


def stamp(path: Path) -> str:
    """A digest that changes when a file is added, removed, renamed or written to. It reads no content."""
    folders = [entry.name for entry in children(path) if entry.is_dir()] if path.is_dir() else []
    digest = hashlib.sha256(ascii(folders).encode())  # an empty class is a change too
    for file in walk(path):
        status = file.stat() if file.exists() else file.lstat()
        digest.update(ascii((str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    return digest.hexdigest()[:16]


def _walk(folder: Path, barred: tuple[Path, ...]) -> Iterator[Path]:
    """`barred` holds the folders above, so that a link to one of them is no endless loop, and wdc's own."""
    barred = (*barred, folder.resolve())
    for entry in children(folder):
        path = folder / entry.name
        if not entry.is_dir():
            yield path
        elif path.resolve() not in barred:
            yield from _walk(path, barred)
