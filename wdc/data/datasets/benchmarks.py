"""The published files of CIFAR-10-C and ModelNet-C, as test inputs for a model, one corruption and level at a time."""

import hashlib
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np

import wdc.data
from wdc.config import Config
from wdc.config.presets import COMMON, LEVELS, VALIDATION
from wdc.data.types import Data, InputSpec, Split
from wdc.errors import UserError

_CIFAR_CLASSES = "airplane automobile bird cat deer dog frog horse ship truck"
_MODELNET_CLASSES = """
    airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door dresser flower_pot glass_box
    guitar keyboard lamp laptop mantel monitor night_stand person piano plant radio range_hood sink sofa stairs stool
    table tent toilet tv_stand vase wardrobe xbox"""
_THEIR_NAMES = {"stretch": "scale", "tilt": "rotate", "drop_global": "dropout_global", "drop_local": "dropout_local"}
_SAMPLED_BYTES, _COMPARED_CLOUDS = 2**16, 512

Choose = Callable[[int], np.ndarray]
"""Picks which of so many inputs are scored."""


def located(config: Config) -> Config:
    """The settings with absolute paths, which mean the same in any working directory."""
    source = config.test.source and Path(config.test.source).expanduser().resolve()
    if source and not source.exists():
        raise UserError(f"test.source={config.test.source}: there is no file or folder {source}.")
    test = config.test.model_copy(update={"source": str(source)}) if source else config.test
    return config.model_copy(update={"data": wdc.data.locate(config.data), "test": test})


@dataclass(frozen=True)
class Published:
    """A benchmark's folder, or its ZIP or tar archive. `data` is the model's, and gives the form and the classes."""

    path: Path
    data: Data

    def has(self, name: str, severity: float) -> bool:
        """Whether the benchmark has this condition. Of `clean`, only ModelNet-C has a copy of its own."""
        if name == "clean":
            return not self._images and "clean.h5" in self._members
        known = COMMON["image"] + VALIDATION["image"] if self._images else COMMON["cloud"]
        return name in known and severity in LEVELS

    def check(self, conditions: Sequence[tuple[str, float]]) -> None:
        """Refuse files that lack one of these conditions, or whose classes the model does not know."""
        if not (wanted := [condition for condition in conditions if self.has(*condition)]):
            raise UserError(f"test.suite has no condition that {self._title} holds. Set test.suite=common.")
        needed = dict.fromkeys([*(self._file(*each) for each in wanted), *["labels.npy"] * self._images])
        if missing := [name for name in needed if name not in self._members]:
            raise UserError(f"{self.path} is not a whole copy of {self._title}: it lacks {', '.join(missing[:8])}.")
        for name, severity in {self._file(*each): each for each in wanted}.values():
            self._labels(self._read(name, severity, lambda count: np.arange(count)[-1:])[2])

    def split(self, name: str, severity: float, choose: Choose) -> Split:
        """A condition's inputs, in the model's form and with its labels."""
        inputs, rows, labels = self._read(name, severity, choose)
        spec = self._spec
        store = np.stack([wdc.data.prepare(item, spec) for item in inputs])[:, None]
        return Split(store, np.arange(len(rows)), self._labels(labels)[rows], self.data.class_names)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the files' names and beginnings. Reading all of their gigabytes would delay every start."""
        digest = hashlib.sha256()
        for name in sorted(self._members):
            with self._open(name) as file:
                digest.update(name.encode() + file.read(_SAMPLED_BYTES))
        return digest.hexdigest()[:16]

    @property
    def _images(self) -> bool:
        return self.data.spec.modality == "image"

    @property
    def _title(self) -> str:
        return "CIFAR-10-C" if self._images else "ModelNet-C"

    def _file(self, name: str, severity: float) -> str:
        if self._images:
            return f"{name}.npy"
        return "clean.h5" if name == "clean" else f"{_THEIR_NAMES.get(name, name)}_{LEVELS.index(severity)}.h5"

    def _read(self, name: str, severity: float, choose: Choose) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The chosen inputs, their rows, and the benchmark's labels of all the condition's inputs."""
        if not self._images:
            import h5py

            with self._open(self._file(name, severity)) as file, h5py.File(file, "r") as arrays:
                labels = np.ravel(arrays["label"])
                rows = choose(len(labels))
                return arrays["data"][rows[0] : rows[-1] + 1][rows - rows[0]], rows, labels
        with self._open("labels.npy") as file:
            labels = np.load(BytesIO(file.read()), allow_pickle=False).ravel()
        count, level = len(labels) // len(LEVELS), LEVELS.index(severity)
        rows = choose(count)
        with self._open(self._file(name, severity)) as file:
            np.lib.format.read_magic(file)
            shape, transposed, dtype = np.lib.format.read_array_header_1_0(file)
            if shape[0] != count * len(LEVELS) or len(shape) != 4 or transposed or dtype != np.uint8:
                raise ValueError(f"it should hold {len(labels)} images of 8 bits, the same ones at five levels")
            size = int(np.prod(shape[1:]))
            file.seek((level * count + int(rows[0])) * size, 1)
            block = np.frombuffer(file.read(int(rows[-1] - rows[0] + 1) * size), dtype).reshape(-1, *shape[1:])
            return block[rows - rows[0]], rows, labels[level * count :][:count]

    def _labels(self, theirs: np.ndarray) -> np.ndarray:
        """The benchmark's labels as the model's, matched by name. Classes that are named by number keep it."""
        names = (_CIFAR_CLASSES if self._images else _MODELNET_CLASSES).split()
        known = {re.sub(r"[\W_]", "", name.lower()): label for label, name in enumerate(self.data.class_names)}
        ours = np.array([known.get(name.replace("_", ""), known.get(str(at), -1)) for at, name in enumerate(names)])
        theirs = theirs.astype(np.int64)
        if theirs.min() < 0 or theirs.max() >= len(names):
            raise UserError(f"{self.path} has labels outside 0 to {len(names) - 1}, so it is not {self._title}.")
        if unknown := [names[label] for label in np.unique(theirs) if ours[label] < 0]:
            raise UserError(f"{self._title} has classes that the model does not know: {', '.join(unknown[:10])}.")
        return ours[theirs]

    @cached_property
    def _spec(self) -> InputSpec:
        """ModelNet-C has y up. So have the files that it was made from, and a model may have had them unturned."""
        if self._images:
            return self.data.spec
        turned, unturned = (replace(self.data.spec, up=axis) for axis in ("y", "z"))
        name = next(name for name in ("clean", *COMMON["cloud"]) if self._file(name, LEVELS[0]) in self._members)
        clouds, rows, labels = self._read(name, LEVELS[0], _evenly)
        ours = self.data.train if len(self.data.train) else self.data.test
        some = _evenly(len(ours))
        expected = _extents(ours.store[ours.rows[some], 0], ours.labels[some])

        def mismatch(spec: InputSpec) -> float:
            found = _extents(np.stack([wdc.data.prepare(cloud, spec) for cloud in clouds]), self._labels(labels)[rows])
            return sum(float(np.abs(found[label] - expected[label]).sum()) for label in found.keys() & expected.keys())

        return unturned if 2 * mismatch(unturned) < mismatch(turned) else turned

    @cached_property
    def _members(self) -> dict[str, Callable[[], Any]]:
        """How to open each of the benchmark's files, by its name."""
        found: dict[Path, Callable[[], Any]]
        with self._explained(self.path.name):
            if self.path.is_dir():
                found = {file: partial(file.open, "rb") for depth in ("*/*", "*") for file in self.path.glob(depth)}
            elif zipfile.is_zipfile(self.path):
                packed = zipfile.ZipFile(self.path)
                found = {Path(name): partial(packed.open, name) for name in packed.namelist()}
            else:
                tar = tarfile.open(self.path)  # noqa: SIM115 (it is read for as long as this object lives)
                found = {Path(member.name): partial(tar.extractfile, member) for member in tar if member.isfile()}
        suffix = ".npy" if self._images else ".h5"
        return {path.name: opener for path, opener in found.items() if path.suffix == suffix and path.name[0] != "."}

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        with self._explained(name), self._members[name]() as file:
            yield file

    @contextmanager
    def _explained(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, LookupError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
            raise UserError(
                f"Cannot read {name} as part of {self._title}: {error}. test.source names its folder or its archive."
            ) from error


def _evenly(count: int) -> np.ndarray:
    return np.unique(np.arange(_COMPARED_CLOUDS) * count // _COMPARED_CLOUDS)


def _extents(clouds: np.ndarray, labels: np.ndarray) -> dict[int, np.ndarray]:
    """For each class, the mean share of a cloud's variance that lies along each axis."""
    variances = clouds.var(axis=1)
    shares = variances / variances.sum(axis=1, keepdims=True)
    return {label: shares[labels == label].mean(axis=0) for label in np.unique(labels).tolist()}
