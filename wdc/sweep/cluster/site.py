"""The folders that a sweep needs, and the check that a node sees the same storage and data as the driver."""

import os
import socket
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from wdc.config import Config
from wdc.config.stored import data_paths
from wdc.errors import UserError
from wdc.files import home
from wdc.sweep.imports import lasting_objects
from wdc.sweep.record.checkpoints import Storage
from wdc.sweep.record.results import SweepError

if TYPE_CHECKING:
    from wdc.sweep.cluster.worker import Worker

_LONGEST_TEMP = 28  # Ray adds up to 75 bytes for a socket, whose path may have 103


@dataclass(frozen=True)
class Site:
    """What workers must be able to reach."""

    storage: Storage
    marker: str
    """A file that the driver has just put in the storage."""
    data_paths: list[Path]
    home: Path
    scratch: str
    """A temporary folder of the driver's."""
    private: bool = False
    """Whether Ray is the sweep's own, so that all workers are on this machine."""

    def problem(self) -> str | None:
        """What this node cannot reach, if anything."""
        node = socket.gethostname()
        try:
            shared, reason = self.storage.read(self.marker) is not None, ""
        except SweepError as error:
            shared, reason = False, f" ({error})"
        if not shared:
            return (
                f"The node {node} does not share the checkpoint storage {self.storage}{reason}. "
                "Set cluster.storage to a folder that all nodes mount, or to a URI such as s3://bucket/path."
            )
        for path in self.data_paths:
            if not os.access(path, os.R_OK):
                return f"The node {node} cannot see the data at {path}. Put it at that path on every node."
        return None

    def worker(self) -> "Worker":
        """A worker in this process, if the node passes the check. It uses the driver's data cache if it sees it."""
        if problem := self.problem():
            raise UserError(problem)
        if self.home.is_dir():
            os.environ["WDC_HOME"] = str(self.home)
        with lasting_objects():
            from wdc.sweep.cluster.worker import Worker  # PyTorch, which the processes that only relay need not load

        return Worker(self.storage)


@contextmanager
def open_site(storage: Storage, configs: Iterable[Config]) -> Iterator[Site]:
    marker = f"driver-{uuid.uuid4().hex}"
    try:
        storage.write(marker, b"wdc")
    except SweepError as error:
        raise UserError(str(error)) from None
    places = {path for config in configs for path in data_paths(config)}
    try:
        with tempfile.TemporaryDirectory(prefix="wdc-", ignore_cleanup_errors=True) as scratch:
            paths = [path for path in places if path.exists()]
            yield Site(storage, marker, paths, home(), scratch)
    finally:
        storage.delete(marker)


def short_temp(variable: str) -> dict[str, str]:
    """Points a variable at /tmp, if the temporary folder that it stands for has too long a path for Ray's sockets."""
    folder = os.environ.get(variable, os.environ.get("TMPDIR", "/tmp"))
    return {} if folder.startswith("/") and len(os.fsencode(folder)) <= _LONGEST_TEMP else {variable: "/tmp"}
