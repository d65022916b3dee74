"""New inputs for a trained model, prepared by the code that prepared its training data."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wdc.data.examples import findings
from wdc.data.formats.reading import as_float, convert, convert_all, in_memory
from wdc.data.listing import CLOUD_SUFFIXES, IMAGE_SUFFIXES, NUMPY_SUFFIXES, Listing, is_example, suffix
from wdc.data.types import InputSpec
from wdc.errors import UserError

logger = logging.getLogger(__name__)

_SUFFIXES = {"image": IMAGE_SUFFIXES | NUMPY_SUFFIXES, "cloud": CLOUD_SUFFIXES | NUMPY_SUFFIXES}
_BATCH_VALUES = 2**22
_BATCH_FILES = 1024


def read_inputs(paths: Sequence[Path], spec: InputSpec) -> Iterator[tuple[list[Path], np.ndarray]]:
    """The files given or found below the folders given, and their inputs as [files, *spec.shape].

    They come in batches of bounded size: uint8 if all in the batch are 8-bit images, and otherwise float32.
    No batch follows a file that cannot be read; the rest are only checked, so that one error names them all.
    """
    files, skipped, problems = [], [], []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(str(path))
            continue
        found = Listing().add(path).files.values()
        usable = [file for file in found if is_example(file) and suffix(file) in _SUFFIXES[spec.modality]]
        if not usable:
            problems.append(f"{path}: the folder holds no {spec.modality} files")
        files += usable
        skipped += sorted(set(found) - set(usable))
    if skipped:
        logger.warning(findings(f"Left out what is no {spec.modality} file:", skipped, most=5))
    size = min(_BATCH_FILES, max(1, _BATCH_VALUES // math.prod(spec.shape)))
    for start in range(0, len(files), size):
        batch = list(map(Path, files[start : start + size]))
        arrays = list(convert_all(((str(file), file) for file in batch), convert, spec, problems))
        if not problems:
            deep = any(array.dtype != np.uint8 for array in arrays)
            yield batch, np.stack([as_float(array) for array in arrays] if deep else arrays)
    if problems:
        raise UserError(findings(f"Cannot read these inputs ({len(problems):,}):", problems))
    if not files:
        raise UserError("No files were given.")


def prepare(item: Any, spec: InputSpec) -> np.ndarray:
    """A Pillow image, or an array or tensor (HW, HWC, CHW or [points, 3 or more]), in the form `spec`."""
    try:
        return convert(in_memory(item), spec)
    except (ValueError, OSError) as error:
        raise UserError(f"Cannot use this input: {error}.") from error
