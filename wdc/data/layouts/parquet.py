"""Parquet files as Hugging Face writes them, streamed in small batches."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wdc.data.examples import INPUT_NAMES, LABEL_NAMES, Example, Shard
from wdc.errors import UserError


def read_parquet(path: Path, part: int, label: str | None) -> Shard:
    """One file's labels now, and its inputs on demand."""
    try:
        schema = pq.read_schema(path)
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
        inputs = _column(path, schema, INPUT_NAMES, features, "Image")
        label = _column(
            path, schema, [label.lower()] if label else LABEL_NAMES, {} if label else features, "ClassLabel"
        )
        with pq.ParquetFile(path) as file:
            labels = file.read([label])[label]
    except (pa.ArrowException, OSError, json.JSONDecodeError) as error:
        raise UserError(f"Cannot read {path} as Parquet: {error}") from error
    if labels.null_count:
        raise UserError(f"{path}, row {labels.is_null().index(True)}: the label is missing.")
    values = np.array(labels.to_pylist(), dtype=object if pa.types.is_nested(labels.type) else None)
    if values.dtype == object:
        raise UserError(f"{path}: the column {label} must hold one integer or text label per row, not {labels.type}.")
    return Shard(str(path), part, values, partial(_examples, path, inputs), features.get(label, {}).get("names", ()))


def _column(path: Path, schema: pa.Schema, usual: Sequence[str], features: dict[str, Any], kind: str) -> str:
    """The column with a usual name, or else the only one that the metadata declares to be of this kind."""
    by_name = {name.lower(): name for name in schema.names}
    declared = [
        name for name in schema.names if isinstance(about := features.get(name), dict) and about.get("_type") == kind
    ]
    if found := [by_name[name] for name in usual if name in by_name] or (declared if len(declared) == 1 else []):
        return found[0]
    raise UserError(f"{path} needs a column named one of {', '.join(usual)}, but has {', '.join(schema.names)}.")


def _examples(path: Path, column: str) -> Iterator[Example]:
    try:
        # Without a buffer, pyarrow reads a whole row group at once, and that may be the whole file.
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            batches = file.iter_batches(batch_size=128, columns=[column], use_threads=False)
            for row, cell in enumerate(cell for batch in batches for cell in batch.column(0)):
                yield f"{path}, row {row}", _item(cell, path.parent)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"Cannot read {path} as Parquet: {error}") from error


def _item(cell: pa.Scalar, folder: Path) -> Any:
    if isinstance(cell, pa.ExtensionScalar) and cell.is_valid:
        shape = getattr(cell.type, "shape", None)
        return np.reshape(_item(cell.value, folder), shape) if shape else _item(cell.value, folder)
    if isinstance(cell, pa.ListScalar) and cell.is_valid:
        return _nested(cell.values)
    value = cell.as_py()
    if isinstance(value, dict) and "npy" in value:  # as `from_torch` writes inputs of any shape and type
        return np.load(BytesIO(value["npy"]), allow_pickle=False)
    if isinstance(value, dict):
        value = value.get("bytes") or value.get("path")
    return folder / value if isinstance(value, str) else value


def _nested(values: pa.Array) -> np.ndarray | list[Any]:
    """Nested lists as an array, without a Python object per number. Ragged ones stay lists, and fail later."""
    flat, shape = values, [len(values)]
    while hasattr(flat, "value_lengths"):
        lengths = flat.value_lengths().unique()
        if len(lengths) != 1 or flat.null_count:
            return values.to_pylist()
        shape.append(lengths[0].as_py())
        flat = flat.flatten()
    return flat.to_numpy(zero_copy_only=False).reshape(shape)
