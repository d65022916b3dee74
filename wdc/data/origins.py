"""Which reader serves a source, and how to tell that the source has changed."""

import hashlib
import re
from functools import partial
from pathlib import Path

from wdc.config import DataConfig
from wdc.data.archives import download, find_copy
from wdc.data.cache import Origin
from wdc.data.locating import NAMES
from wdc.data.source import Source
from wdc.data.walking import stamp


def origin_of(config: DataConfig) -> Origin:
    """The origin of located settings. A named data set that comes from no path of the user's never changes."""
    location = None if config.source in NAMES else Path(config.source)
    if config.archive:
        location = find_copy(config.source, Path(config.archive)) or Path(config.archive)
    read = partial(_read, config.source, location)
    if location is None:
        return Origin(config.source, "fixed", read)
    label = re.sub(r"[^A-Za-z0-9-]+", "_", Path(config.source).name)[:40]
    place = hashlib.sha256(ascii(str(location)).encode()).hexdigest()[:12]
    return Origin(f"{label}-{place}", stamp(location), read)


def _read(source: str, location: Path | None, scratch: Path) -> Source:
    from wdc.data import built_in, cifar, layouts

    if source in built_in.READERS:
        return built_in.READERS[source]()
    path = layouts.unpacked(location or download(source), scratch)
    if source == "cifar10-c":
        return cifar.read_corruptions(path)
    if source in cifar.BATCHED and (batches := find_copy(source, path)):
        return cifar.read_batches(source, batches)
    return layouts.read_path(path, scratch)
