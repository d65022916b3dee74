"""What wdc understood of some data, for the first lines of a run and for `wdc inspect`."""

from pathlib import Path
from typing import Any

import numpy as np

from wdc.config import DataConfig
from wdc.data.cache import Entry
from wdc.data.examples import TEST, TRAIN, VAL, printable
from wdc.data.types import Data


def reading_of(entry: Entry, source: str) -> str:
    """One line on where the inputs were found, and what became of them."""
    spec, span = entry.spec, "{:.10g} to {:.10g}".format(*(float(f"{end:.7g}") for end in entry.values))
    own = " to ".join(dict.fromkeys("×".join(f"{side:,}" for side in size) for size in entry.sizes))
    if spec.modality == "cloud":
        drawn = f", drawn from {own}" * (own != f"{spec.shape[0]:,}")
        form = f"clouds of {spec.shape[0]:,} points{drawn}, with {spec.up} up and coordinates from {span}"
    else:
        channels, size = spec.shape[0], f"{spec.shape[1]}×{spec.shape[2]}"
        kind = {1: "grey", 3: "colour"}.get(channels, f"{channels}-channel")
        resized = f", resized from {own}" * (own != size)
        scale = " on a scale of {:g} to {:g}".format(*spec.scale) if spec.scale else ""
        form = f"{kind} images of {size}{resized}, with values from {span}{scale}"
    return printable(f"{Path(source).name} ({entry.layout}): {form}")


def notes_on(entry: Entry, data: Data, config: DataConfig) -> list[str]:
    """What was left out, and what else a user should know before trusting a score."""
    notes = list(entry.notes)
    given = entry.digests[entry.parts == TRAIN]
    drawn = config.group_copies and not np.isin((VAL, TEST), entry.parts).all()
    if drawn and (copies := len(given) - len(np.unique(given))):
        notes.append(f"Exact copies of other examples: {copies:,}. The splits that wdc drew score none of them.")
    for name, split, earlier, kinds in (
        ("validation", data.val, data.train.digests, "training"),
        ("test", data.test, data.seen, "training or validation"),
    ):
        if copies := int(np.isin(split.digests, earlier).sum()):
            notes.append(f"{copies:,} of the {len(split):,} {name} inputs are exact copies of {kinds} inputs.")
    if len(data.train) and len(untrained := np.setdiff1d(range(len(data.class_names)), data.train.labels)):
        names = ", ".join(data.class_names[label] for label in untrained)
        notes.append(f"These classes have no training examples, so they cannot be learned: {names}")
    return notes


def describe(entry: Entry, data: Data, config: DataConfig) -> dict[str, Any]:
    """The facts that `wdc inspect` shows, as JSON values."""
    splits = {"train": data.train, "val": data.val, "test": data.test}
    counts = {name: np.bincount(split.labels, minlength=len(data.class_names)) for name, split in splits.items()}
    form = data.spec.shape[1:] if data.spec.modality == "image" else data.spec.shape[:1]
    return {
        "source": printable(config.source),
        "summary": data.summary,
        "layout": printable(entry.layout),
        "modality": data.spec.modality,
        "classes": list(data.class_names),
        "counts": {name: len(split) for name, split in splits.items()},
        "class_counts": {name: dict(zip(data.class_names, counts[name].tolist(), strict=True)) for name in splits},
        "drawn_splits": [name for name, part in (("val", VAL), ("test", TEST)) if part not in entry.parts],
        "shape": list(data.spec.shape),
        "original_sizes": {"smallest": entry.sizes[0], "largest": entry.sizes[1]},
        "resized": any(tuple(size) != form for size in entry.sizes),
        "value_range": list(entry.values),
        "scale": data.spec.scale,
        "notes": notes_on(entry, data, config),
        "fingerprint": data.fingerprint,
    }
