"""Check that a node sees the same storage and data as the driver."""

import os
import socket
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from wdc.config import Config
from wdc.errors import UserError
from wdc.files import home
from wdc.sweep.record.checkpoints import Storage
from wdc.sweep.record.results import SweepError


@dataclass(frozen=True)
class Site:
    """What workers must be able to reach."""

    storage: Storage
    marker: str
    """A file that the driver has just put in the storage."""
    data_paths: list[Path]
    home: Path

    def check(self) -> None:
        """Raise a `UserError` if this node cannot reach it all."""
        node = socket.gethostname()
        try:
            shared, reason = self.storage.read(self.marker) is not None, ""
        except SweepError as error:
            shared, reason = False, f" ({error})"
        if not shared:
            raise UserError(
                f"The node {node} does not share the checkpoint storage {self.storage}{reason}. "
                "Set cluster.storage to a folder that all nodes mount, or to a URI such as s3://bucket/path."
            )
        for path in self.data_paths:
            if not os.access(path, os.R_OK):
                raise UserError(f"The node {node} cannot see the data at {path}. Put it at that path on every node.")

    def enter(self) -> None:
        """Check this node, and use the driver's data cache if it can be seen from here."""
        self.check()
        if self.home.is_dir():
            os.environ["WDC_HOME"] = str(self.home)


@contextmanager
def open_site(storage: Storage, configs: Iterable[Config]) -> Iterator[Site]:
    marker = f"driver-{uuid.uuid4().hex}"
    try:
        storage.write(marker, b"wdc")
    except SweepError as error:
        raise UserError(str(error)) from None
    places = {Path(place) for config in configs for place in (config.data.source, config.data.archive) if place}
    try:
        yield Site(storage, marker, [path for path in places if path.is_absolute() and path.exists()], home())
    finally:
        storage.delete(marker)
