"""New inputs for a trained model, prepared by the code that prepared its training data."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wdc.data.items import as_float, convert, convert_all, in_memory
from wdc.data.source import listing
from wdc.data.types import InputSpec
from wdc.data.walking import EXAMPLE_SUFFIXES, IMAGE_SUFFIXES, is_example, suffix, walk
from wdc.errors import UserError

logger = logging.getLogger(__name__)

_SUFFIXES = {"image": IMAGE_SUFFIXES | {".npy"}, "cloud": EXAMPLE_SUFFIXES - IMAGE_SUFFIXES}


def read_inputs(paths: Sequence[Path], spec: InputSpec) -> tuple[list[Path], np.ndarray]:
    """The files given or found below the folders given, and their inputs as [files, *spec.shape].

    The array is uint8 if all are 8-bit images, and otherwise float32, as a store is.
    """
    files, skipped, problems = [], [], []
    for path in map(Path, paths):
        found = walk(path)
        usable = [
            file for file in found if file == path or (is_example(file) and suffix(file) in _SUFFIXES[spec.modality])
        ]
        if not usable:
            problems.append(f"{path}: the folder holds no {spec.modality} files")
        files += usable
        skipped += sorted(set(found) - set(usable))
    arrays = list(convert_all(((str(file), file) for file in files), spec, problems))
    if problems:
        raise UserError(listing(f"Cannot read these inputs ({len(problems):,}):", problems))
    if not arrays:
        raise UserError("No files were given.")
    if skipped:
        logger.warning(listing(f"Left out what is no {spec.modality} file:", list(map(str, skipped)), most=5))
    deep = any(array.dtype != np.uint8 for array in arrays)
    return files, np.stack([as_float(array) for array in arrays] if deep else arrays)


def prepare(item: Any, spec: InputSpec) -> np.ndarray:
    """A Pillow image, or an array or tensor (HW, HWC, CHW or [points, 3 or more]), in the form `spec`."""
    try:
        return convert(in_memory(item), spec)
    except (ValueError, OSError) as error:
        raise UserError(f"Cannot use this input: {error}.") from error
