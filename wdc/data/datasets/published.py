"""The public data sets: where they come from, and how a copy on disk is recognised."""

import sys
from dataclasses import dataclass
from pathlib import Path

from wdc.errors import UserError
from wdc.files import home


@dataclass(frozen=True)
class Archive:
    """A published archive, and the folder that it unpacks to."""

    url: str
    checksum: str
    folder: str

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]


ARCHIVES = {
    "cifar10": Archive(
        "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz",
        "md5:c58f30108f718f92721af3b95e74349a",
        "cifar-10-batches-py",
    ),
    "cifar100": Archive(
        "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz",
        "md5:eb9058c3a382ffc7106e4002c42a8d85",
        "cifar-100-python",
    ),
    "cifar10-c": Archive(
        "https://zenodo.org/records/2535967/files/CIFAR-10-C.tar",
        "md5:56bf5dcef84df0e2308c6dcbcbbd8499",
        "CIFAR-10-C",
    ),
    "modelnet10": Archive(
        "https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
        "sha256:9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51",
        "ModelNet10",
    ),
    "modelnet40": Archive(
        "http://modelnet.cs.princeton.edu/ModelNet40.zip",
        "sha256:42dc3e656932e387f554e25a4eb2cc0e1a1bd3ab54606e2a9eae444c60e536ac",
        "ModelNet40",
    ),
}


def find_copy(name: str, path: Path) -> Path | None:
    """The data set's folder or archive under its published name: `path` itself, or directly inside it."""
    archive = ARCHIVES[name]
    names = (archive.folder, archive.file_name)
    return next((copy for copy in (*(path / n for n in names), path) if copy.name in names and copy.exists()), None)


def download(name: str) -> Path:
    """The verified archive. It is fetched only if the downloads folder lacks it."""
    import pooch

    archive = ARCHIVES[name]
    target = home() / "cache" / "downloads" / archive.file_name
    remedy = f"Download {archive.url} elsewhere and put it at {target}, or point data.archive at a copy."
    if target.exists():
        remedy = f"The file {target} is there, but its checksum is not {archive.checksum}. {remedy}"
    headers = {"User-Agent": "wdc"}  # Zenodo refuses a library's default
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=2**18, timeout=30, headers=headers)
    try:
        return Path(pooch.retrieve(archive.url, archive.checksum, target.name, target.parent, downloader=downloader))
    except ValueError as error:
        raise UserError(f"The download of {name} does not have the published checksum. {remedy}") from error
    except OSError as error:
        raise UserError(f"Cannot download {name} ({error.strerror or type(error).__name__}). {remedy}") from error
