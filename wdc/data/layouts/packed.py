"""ZIP and tar archives, checked against the limits before anything is unpacked."""

import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wdc.data.examples import check_limits, check_room
from wdc.data.layouts.folders import class_folders
from wdc.data.listing import MAX_FILE_BYTES, NUMPY_SUFFIXES, TABLE_SUFFIXES, is_example, parent, suffix
from wdc.errors import UserError

PACKED_FOLDER = re.compile(r"(.+)\.(zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
_BLOCK_BYTES = 4096


def unpacked(path: Path, scratch: Path) -> Path:
    """A folder with the content of a ZIP or tar archive; any other path as it is."""
    if not path.is_file() or suffix(path) not in (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz"):
        return path
    folder = Path(tempfile.mkdtemp(dir=scratch)) / path.name
    try:
        if suffix(path) == ".zip":
            with zipfile.ZipFile(path) as archive:
                _check(path, ((member.filename, member.file_size) for member in archive.infolist()), scratch)
                archive.extractall(folder)
        else:
            with tarfile.open(path) as tar:
                _check(path, ((member.name, member.size) for member in tar), scratch)
                tar.extractall(folder, filter="data")
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise UserError(f"Cannot unpack {path}: {error}") from error
    folder.mkdir(exist_ok=True)
    return folder


def _check(path: Path, members: Iterable[tuple[str, int]], scratch: Path) -> None:
    """Stop at the first member that passes a limit, so that a huge archive is refused at once."""
    free, needed, examples, folders, tabled = shutil.disk_usage(scratch).free, 0, 0, set(), False
    for name, size in members:
        needed += size + _BLOCK_BYTES
        check_room(path, needed, free)
        if suffix(name) in TABLE_SUFFIXES:
            tabled = True
        elif is_example(name) and suffix(name) not in NUMPY_SUFFIXES and "/._" not in f"/{name}":
            if size > MAX_FILE_BYTES:
                raise UserError(f"{path}: {name} is larger than the limit of {MAX_FILE_BYTES >> 30} GiB.")
            folders.add(parent(name))
            check_limits(examples := examples + 1)
    classes: set[str] = set()
    with suppress(UserError):  # the layout is judged once the archive is unpacked
        classes = {folder.rpartition("/")[2] for folder in class_folders(folders, None, literal=False)}
    check_limits(examples, 0 if tabled else len(classes))
