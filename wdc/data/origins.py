"""Which reader serves a source, and how to tell that the source has changed."""

import hashlib
import re
from functools import partial
from pathlib import Path

from wdc.config import DataConfig
from wdc.data.cache import Origin
from wdc.data.locating import NAMES
from wdc.data.source import Source
from wdc.data.walking import stamp


def origin_of(config: DataConfig) -> Origin:
    """The origin of located settings. A named data set that comes from no path of the user's never changes."""
    read = partial(_read, config)
    location = config.archive if config.source in NAMES else config.source
    if location is None:
        return Origin(config.source, "fixed", read)
    label = re.sub(r"[^A-Za-z0-9-]+", "_", Path(config.source).name)[:40]
    place = hashlib.sha256(ascii(location).encode()).hexdigest()[:12]
    return Origin(f"{label}-{place}", stamp(Path(location)), read)


def _read(config: DataConfig, scratch: Path) -> Source:
    from wdc.data import built_in, layouts

    if config.source in built_in.READERS:
        return built_in.READERS[config.source]()
    return layouts.read_path(Path(config.source), scratch)
