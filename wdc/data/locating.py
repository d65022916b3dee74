"""From `data.source` to a place on disk, without reading anything there."""

import re
from pathlib import Path

from wdc.config import DataConfig
from wdc.data.datasets.published import ARCHIVES
from wdc.errors import UserError
from wdc.files import home
from wdc.settings import nearest

BUILT_IN = ("digits", "shapes")
NAMES = (*BUILT_IN, *ARCHIVES)


def locate(config: DataConfig) -> DataConfig:
    """The same settings with absolute paths, which mean the same in any working directory.

    A name always means the named data set: write `./cifar10` for a folder of that name.
    """
    source, archive = in_this_home(config.source), config.archive
    if source not in NAMES:
        source = str(_existing("data.source", source, NAMES))
    if archive is not None:
        if source not in ARCHIVES:
            raise UserError(f"data.archive goes with {', '.join(ARCHIVES)}. Give your own data as data.source.")
        archive = str(_existing("data.archive", archive, ()))
    if config.protocol != "mixed" and source != "cifar10-c":
        raise UserError(f"data.protocol={config.protocol} goes with data.source=cifar10-c only.")
    return config.model_copy(update={"source": source, "archive": archive})


def in_this_home(source: str) -> str:
    """A path from `from_torch` lies in the cache, so it moves with WDC_HOME. Any other source stays as it is."""
    written = re.search(r"/(cache/v\d+/torch-[0-9a-f]{16})$", source)
    return str(home() / written[1]) if written and (home() / written[1]).exists() else source


def _existing(setting: str, given: str, names: tuple[str, ...]) -> Path:
    try:
        path = Path(given).expanduser().resolve()
        if path.exists():
            return path
        neighbours = [other.name for other in path.parent.glob("[!.]*")]
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"{setting}={given} cannot be opened: {error}") from error
    if names and Path(given).name == given:
        raise UserError(
            f"{setting}={given} is neither a data set's name nor a path in {path.parent}. "
            f"Did you mean {nearest(given, [*names, *neighbours])}? The names are {', '.join(names)}."
        )
    guess = f" Did you mean {path.with_name(nearest(path.name, neighbours))}?" if neighbours else ""
    raise UserError(f"{setting}={given}: there is no file or folder {path}.{guess}")
