"""What the names of files, folders and columns say: their split, and which of several data sets they belong to."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import lru_cache

from wdc.data.examples import TEST, TRAIN, VAL, findings
from wdc.data.listing import parent, stem, suffix
from wdc.errors import UserError

PART_NAMES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
}
STORAGE_WORDS = frozenset(
    {"image", "images", "img", "imgs", "jpg", "jpeg", "png", "points", "clouds", "meshes"}
    | {"data", "dataset", "files", "set", "batch", "chunk", "shard", "fold", "split"}
)
"""Words that say that a folder holds examples, and not what they show."""
_LOOSE_PARTS = PART_NAMES | {"trainval": TRAIN, "eval": TEST, "evaluation": TEST}
_SPLIT_WORD = re.compile(rf"(?<![a-z])({'|'.join(_LOOSE_PARTS)})(?:ing)?(?:sets?|data|images)?(?![a-z])")


def words(name: str) -> list[str]:
    """The lower-case words of a file, array or column name."""
    return re.findall(r"[a-z]+", name.lower())


def part_named(name: str) -> int | None:
    """The split that a name such as `ply_data_test0.h5` or `x_train` speaks of. The last mention wins."""
    return next((PART_NAMES[word] for word in reversed(words(name)) if word in PART_NAMES), None)


def split_of(name: str) -> int | None:
    """The split of a name such as `seg_train`, `TestSet` or `train_val_list`. `train_test_split` has none."""
    parts = {_LOOSE_PARTS[word] for word in _SPLIT_WORD.findall(_spaced(name))}
    return None if not parts or {TRAIN, TEST} <= parts else min(parts)


def split_above(name: str) -> int | None:
    """The split of the nearest folder above a file that is named for one."""
    return next((split_of(step) for step in reversed(parent(name).split("/")) if is_only_a_split(step)), None)


@lru_cache(4096)
def is_only_a_split(name: str) -> bool:
    """True of `test` and `test_images`, but not of `test_tube`."""
    return split_of(name) is not None and set(words(_SPLIT_WORD.sub("", _spaced(name)))) <= STORAGE_WORDS | {"seg"}


def one_subset(parts: Mapping[str, int], subset: str | None, merged_by: str = "") -> list[str]:
    """The names that belong to one data set, given each one's split.

    Names that differ only in their split are one data set. With `merged_by`, the layout that would use them all,
    so are names that differ in a running number.
    """
    keys = _subset_names(parts, bool(merged_by))
    by_part = [{keys[name] for name in parts if parts[name] == part} for part in set(parts.values())]
    rivals = {key for found in by_part if len(found) > 1 for key in found}
    if rivals and subset not in rivals:
        merge = f", or use them all with data.layout={merged_by}" if merged_by else ""
        lines = [
            f"data.subset={key}  ({', '.join([name for name in parts if keys[name] == key][:3])})"
            for key in sorted(rivals)
        ]
        raise UserError(findings(f"The source holds more than one data set. Choose one{merge}:", lines))
    return [name for name in parts if keys[name] == subset or keys[name] not in rivals]


def _subset_names(names: Collection[str], numbered: bool) -> dict[str, str]:
    """What remains of each name without the shared folders, its split and, if `numbered`, a running number."""
    shared = posixpath.commonpath([parent(name) for name in names] or [""])
    several_formats = numbered and len(set(map(suffix, names))) > 1
    series: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        key = _SPLIT_WORD.sub("", _spaced((name if several_formats else stem(name))[len(shared) :]))
        key = re.sub(r"\d+-of-\d+(-[0-9a-f]+)?", "", key)  # Hugging Face's shards
        key = re.sub(r"[-_. ]*/[-_./ ]*", "/", re.sub(r"([-_. ])[-_. ]+", r"\1", key)).strip("-_./ ")
        series[re.sub(r"[-_. ]*\d+(?!.*/)", "", key).rstrip("/")][name] = key
    keys: dict[str, str] = {}
    for plain, members in series.items():
        numbers = {tuple(map(int, re.findall(r"\d+", key))) for key in members.values()}
        varying = [set(column) for column in zip(*numbers, strict=False) if len(set(column)) > 1]
        running = numbered and bool(varying) and all(max(found) - min(found) < len(found) for found in varying)
        keys |= {name: (plain if running else key) or "plain" for name, key in members.items()}
    return keys


def _spaced(name: str) -> str:
    """`trainLabels` as `train_labels`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
