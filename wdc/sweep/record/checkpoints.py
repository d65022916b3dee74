"""Where the checkpoints of unfinished trials are kept: a folder, or any `pyarrow.fs` URI."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pyarrow import ArrowException, fs

from wdc.errors import UserError
from wdc.files import write_atomically
from wdc.sweep.record.ledger import sweep_folder
from wdc.sweep.record.results import SweepError, SweepRecord

_OBJECT_STORES = ("s3", "gcs", "abfs")


class Storage:
    """A flat folder of files, each of which is replaced whole or not at all.

    The URI may hold credentials, so it is never shown or recorded: `str` gives the kind of store and the path.
    """

    def __init__(self, place: str, folder: str) -> None:
        self._arguments = place, folder
        try:
            self._files, root = fs.FileSystem.from_uri(place)
        except (ArrowException, OSError, ValueError) as error:
            reason = str(error).replace(place, "the URI")
            raise UserError(f"cluster.storage cannot be opened: {reason}") from None
        self._root = f"{root.rstrip('/')}/{folder}"

    @classmethod
    def of(cls, sweep: SweepRecord, setting: str | None) -> "Storage":
        """A sweep's own part of `cluster.storage`."""
        if setting is None:
            return cls(sweep_folder(sweep.name).as_uri(), "checkpoints")
        return cls.at(setting, sweep.key)

    @classmethod
    def at(cls, place: str, folder: str) -> "Storage":
        """A folder in a place that is given as a URI or as a path."""
        return cls(place if "://" in place else Path(place).expanduser().resolve().as_uri(), folder)

    def __reduce__(self) -> tuple[type["Storage"], tuple[str, str]]:
        return Storage, self._arguments  # each node finds its own credentials

    def __str__(self) -> str:
        return self._root if self._files.type_name == "local" else f"{self._files.type_name}://{self._root}"

    def write(self, name: str, content: bytes) -> None:
        path = f"{self._root}/{name}"
        with self._explained("write to"):
            if self._files.type_name == "local":
                write_atomically(Path(path), content)
                return
            partial = path if self._files.type_name in _OBJECT_STORES else f"{path}.partial"
            with self._files.open_output_stream(partial, compression=None) as stream:
                stream.write(content)
            if partial != path:
                self._files.move(partial, path)

    def read(self, name: str) -> bytes | None:
        path = f"{self._root}/{name}"
        with self._explained("read from"), suppress(FileNotFoundError), self._files.open_input_file(path) as file:
            return file.read()
        return None

    def delete(self, name: str) -> None:
        with suppress(OSError):  # `keep_only` gets whatever is missed here
            self._files.delete_file(f"{self._root}/{name}")

    def keep_only(self, names: Collection[str]) -> None:
        """Delete all other files, such as those that a killed process left half written."""
        with suppress(OSError):
            if not names:
                self._files.delete_dir(self._root)
                return
            for info in self._files.get_file_info(fs.FileSelector(self._root)):
                if info.base_name not in names:
                    self.delete(info.base_name)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SweepError(f"Cannot {verb} the checkpoint storage {self}: {error}") from None
