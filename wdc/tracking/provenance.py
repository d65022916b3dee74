"""Which code and libraries produced a run."""

import hashlib
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = ("wdc", "torch", "torchvision", "timm", "numpy", "pot", "ray", "optuna", "mlflow")


@cache
def versions() -> dict[str, str]:
    """The installed version of each library that bears on results."""
    found = {}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


@cache
def provenance() -> dict[str, str]:
    """A run's tags. `wdc.code` hashes the source, which identifies it also when it is edited or has no git."""
    source = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))))
    tags = {"wdc.code": source.hexdigest()[:12], "version.python": platform.python_version()}
    tags |= {f"version.{name}": version for name, version in versions().items()}
    if (_PACKAGE.parent / ".git").exists():
        with suppress(OSError, subprocess.SubprocessError):
            command = ["git", "-C", str(_PACKAGE), "rev-parse", "HEAD"]
            result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10)
            tags["mlflow.source.git.commit"] = result.stdout.strip()
    return tags
