"""A torch `Dataset` as a source that other processes and machines can open."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from wdc.data.cache import cache_folder, writing
from wdc.data.formats.images import image_pixels
from wdc.data.formats.reading import in_memory
from wdc.errors import UserError


def from_torch(train: Any, test: Any = None, val: Any = None, class_names: Sequence[str] | None = None) -> str:
    """Copy data sets of (input, label) pairs into the cache, and return a path to give as `data.source`.

    Each item is read once, so leave random transforms and normalisation out. The same content gives the same path.
    Class names default to the `classes` that torchvision's data sets have.
    """
    splits = {name: split for name, split in (("train", train), ("val", val), ("test", test)) if split is not None}
    digest = hashlib.sha256()
    with writing(), tempfile.TemporaryDirectory(dir=cache_folder(), prefix=".") as scratch:
        work = Path(scratch) / "splits"
        work.mkdir()
        for name, dataset in splits.items():
            names = (_classes(dataset) or _classes(train)) if class_names is None else class_names
            _write(name, dataset, [str(label) for label in names], work / f"{name}.parquet")
            with (work / f"{name}.parquet").open("rb") as file:
                digest.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
        folder = cache_folder() / f"torch-{digest.hexdigest()[:16]}"
        try:
            work.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise
    return str(folder)


def _classes(dataset: Any) -> list[str]:
    while not hasattr(dataset, "classes") and hasattr(dataset, "dataset"):  # a Subset
        dataset = dataset.dataset
    return list(getattr(dataset, "classes", ()))


def _write(name: str, dataset: Any, class_names: list[str], path: Path) -> None:
    rows = _rows(name, dataset)
    if not (batch := list(islice(rows, 64))):
        raise UserError(f"The {name} data set is empty.")
    metadata = {"huggingface": json.dumps({"info": {"features": {"label": {"names": class_names}}}})}
    schema = pa.Table.from_pylist(batch[:1], metadata=metadata).schema
    with pq.ParquetWriter(path, schema, use_dictionary=False, write_statistics=False) as writer:
        while batch:
            try:
                writer.write_table(pa.Table.from_pylist(batch, schema))
            except pa.ArrowException as error:
                raise UserError(f"The labels of the {name} data set must be all integers or all text.") from error
            batch = list(islice(rows, 64))


def _rows(name: str, dataset: Any) -> Iterator[dict[str, Any]]:
    # A map-style data set need not raise IndexError at its end, so it cannot simply be iterated.
    pairs = dataset if hasattr(dataset, "__iter__") else (dataset[index] for index in range(len(dataset)))
    for index, pair in enumerate(pairs):
        try:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise ValueError("it is not a pair")
            item, label = in_memory(pair[0]), pair[1]
            file = BytesIO()
            np.save(file, image_pixels(item) if isinstance(item, Image.Image) else item, allow_pickle=False)
            label = label if isinstance(label, str) else np.asarray(in_memory(label)).item()
        except ValueError as error:
            raise UserError(f"Item {index} of the {name} data set must be an input and one label: {error}.") from error
        yield {"x": {"npy": file.getvalue()}, "label": label}
