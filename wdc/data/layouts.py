"""Recognise how the data at a path is laid out."""

from pathlib import Path

from wdc.data.source import Source, combine, part_named
from wdc.data.walking import suffix, walk


def read_path(path: Path, scratch: Path) -> Source:
    """The data set in a folder or a file."""
    from wdc.data.parquet import read_parquet

    return combine(
        [
            read_parquet(f, part_named(f.name) or 0)
            for f in sorted(walk(path), key=lambda f: part_named(f.name) or 0)
            if suffix(f) == ".parquet"
        ]
    )
