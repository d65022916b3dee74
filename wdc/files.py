"""Where wdc keeps its files, and how it writes them."""

import os
import uuid
from pathlib import Path


def home() -> Path:
    """The absolute folder that holds the MLflow store, sweeps, runs and the data cache."""
    return Path(os.environ.get("WDC_HOME") or "~/wdc_results").expanduser().resolve()


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a crash or a full disk leaves the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
