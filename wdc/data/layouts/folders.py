"""Class folders: `CLASS/…`, `SPLIT/CLASS/…` or, as ModelNet has it, `CLASS/SPLIT/…`."""

import re
from collections.abc import Iterable

from wdc.data.examples import TEST, TRAIN, VAL, Places, class_name
from wdc.data.layouts.names import PART_NAMES, STORAGE_WORDS, is_only_a_split, one_subset, part_named, split_of, words
from wdc.data.listing import TABLE_SUFFIXES, Listing, parent, suffix
from wdc.errors import UserError

Tree = dict[str, "Tree"]
Classes = dict[str, int | None]
"""The folders that are classes, each with its split. That is None where the split lies within the class."""

_UNLABELLED = re.compile(r"((seg|single|to)[-_ ])?pred(ict(ions?)?)?|unlabell?ed([-_ ]\w+)?|inference", re.IGNORECASE)
_ALSO_CLASSES = ("train", "training", "valid", "dev")
_VERSION_WORDS = STORAGE_WORDS | {"raw", "original", "augmented", "processed", "resized", "color", "grayscale"}
_DESCRIPTIONS = TABLE_SUFFIXES | {".md", ".xml", ".mat", ".yaml", ".yml", ".py", ".ipynb", ".pdf", ".html", ".log"}


def places_by_folder(names: list[str], found: Listing, subset: str | None, literal: bool) -> tuple[Places, list[str]]:
    """The places that the folders give to the examples `names`, and the classes that are empty or misspelt."""
    if not names:
        raise UserError("Its folders hold no images, meshes or point clouds of a known kind.")
    folders = dict.fromkeys(map(parent, names))
    classes = class_folders(folders, subset, literal)
    by_folder = {folder: _place(folder, classes, literal) for folder in folders}
    places = {name: place for name in names if (place := by_folder[parent(name)])}
    homes = {parent(path): part for path, part in classes.items()}
    loose = [name for name in names if name not in places and parent(name) in homes]
    if len(loose) > len(places) and not literal:
        raise UserError(f"Most of its examples, such as {loose[0]}, lie in no class folder.")

    labels = {path: class_name(path.rpartition("/")[2]) for path in classes}
    trained = {labels[path] for path, part in classes.items() if not part}
    spellings = {label.casefold(): label for label in trained}
    problems = [
        f"{path}: the training split spells this class {spellings[label.casefold()]}"
        for path, label in labels.items()
        if label not in trained and label.casefold() in spellings
    ]
    unread = {parent(name) for name in found.files.keys() - places.keys() if suffix(name) not in _DESCRIPTIONS}
    for folder in sorted({*found.empty, *unread} - {"", *folders, *classes}):
        home, _, name = folder.rpartition("/")
        needed = home in homes and (homes[home] == TRAIN or class_name(name) not in labels.values())
        if needed and not _is_no_class(name) and not _is_storage(name):
            problems.append(f"{folder}: the class has no examples")
    return places, problems


def class_folders(folders: Iterable[str], subset: str | None, literal: bool) -> Classes:
    """Find the classes among the folders that hold examples. `literal` takes each for a class or a split."""
    tree: Tree = {}
    for folder in filter(None, folders):
        node = tree
        for step in folder.split("/"):
            node = node.setdefault(step, {})
    base, tree = _unwrapped("", tree)
    if not (classes := _literal_classes(base, tree) if literal else _classes(base, tree, subset)):
        raise UserError("It has no class folders.")
    return classes


def _place(folder: str, classes: Classes, literal: bool) -> tuple[str, int] | None:
    steps = folder.split("/")
    for depth in range(1, len(steps) + 1):
        if (path := "/".join(steps[:depth])) in classes:
            part, inner = classes[path], "".join(steps[depth : depth + 1])
            if part is None and (inner.lower() in PART_NAMES if literal else is_only_a_split(inner)):
                part = split_of(inner)
            return steps[depth - 1], part or TRAIN
    return None


def _unwrapped(base: str, tree: Tree) -> tuple[str, Tree]:
    """Go into the lone folders that unpacking an archive leaves."""
    while len(tree) == 1 and tree[name := next(iter(tree))] and name.lower() not in PART_NAMES:
        base, tree = f"{base}{name}/", tree[name]
    return base, tree


def _literal_classes(base: str, tree: Tree) -> Classes:
    splits = {name: part for name in tree if (part := part_named(name)) is not None}
    if len(splits) < len(tree) or len(set(splits.values())) < 2:
        splits = {name: part for name, part in splits.items() if name.lower() in PART_NAMES}
    if len(splits) < min(len(tree), 2):
        return {base + name: None for name in tree}
    return {f"{base}{split}/{name}": part for split, part in splits.items() for name in tree[split]}


def _classes(base: str, tree: Tree, subset: str | None) -> Classes:
    """The classes within the splits, or within the one folder that holds a data set, or else the folders here."""
    if (classes := _within_splits(base, tree, subset)) or all(map(is_only_a_split, tree)):
        return classes
    copies = [name for name in tree if len(_unwrapped("", tree[name])[1].keys() & tree.keys()) > 1]
    names = [name for name in tree if name not in copies and not _is_no_class(name)]
    if holders := [name for name in names if _holds_a_data_set(name, tree[name])]:
        name, *others = one_subset(dict.fromkeys(holders, TRAIN), subset)
        if not others:
            return _classes(*_unwrapped(f"{base}{name}/", tree[name]), subset)
    if len(names) < min(len(tree), 2) or 2 * sum(map(_is_storage, names)) >= len(names):
        raise UserError(f"The folders {', '.join(list(tree)[:5])} do not look like classes.")
    first, *rest = (sorted(_unwrapped("", tree[name])[1]) for name in names)
    if 0 < len(rest) < 4 and all(inner == first for inner in rest) and sum(map(_sounds_like_a_class, first)) > 1:
        raise UserError(f"{', '.join(names)} may be splits, since each holds the folders {', '.join(first[:5])}.")
    return {base + name: None for name in names}


def _within_splits(base: str, tree: Tree, subset: str | None) -> Classes:
    """The classes of the folders that are splits. A class may be called `train` too, but stands among other classes."""
    named = {name: part for name in tree if (part := split_of(name)) is not None}
    if any("test" in name.lower() for name in named):
        named |= {name: VAL for name, part in named.items() if part == TEST and "eval" in name.lower()}
    inside = {name: _inner_classes(f"{base}{name}/", tree[name]) for name in named}
    splits = {name: part for name, part in named.items() if inside[name]}
    others = [name for name in tree if name not in named and not _is_no_class(name)]
    if len(set(splits.values())) < 2 and (others or (len(named) < 2 and not any(map(is_only_a_split, splits)))):
        if not (suspects := [name for name in splits if is_only_a_split(name) and len(inside[name]) > 1]):
            return {}
        classlike = [name for name in others if tree[name] or not _is_storage(name)]
        if TRAIN not in splits.values() or (len(named) == 1 and classlike):
            raise UserError(f"{suspects[0]} looks like a split, but the folders beside it do not.")
    # Tools that need a class folder make people put unlabelled files into one, such as `test/unknown`.
    labels = {name: {class_name(path.rpartition("/")[2]).casefold() for path in inside[name]} for name in splits}
    trained = {label for name, part in splits.items() if part == TRAIN for label in labels[name]}
    splits = {name: splits[name] for name in splits if not trained or len(labels[name]) > 1 or labels[name] <= trained}
    kept = [name for name in splits if name.lower() in PART_NAMES]  # `TEST` wins over `TEST_SIMPLE`
    if len(kept) < 2 or all(map(is_only_a_split, splits)):
        kept = one_subset(splits, subset, "folders")
    return {path: splits[name] for name in kept for path in inside[name]}


def _inner_classes(base: str, tree: Tree) -> list[str]:
    """Go through `seg_train/seg_train` or `train/images` to the classes, if there are any."""
    while len(tree) == 1 and (split_of(name := next(iter(tree))) is not None or _is_storage(name)):
        base, tree = f"{base}{name}/", tree[name]
    return [] if all(is_only_a_split(name) or _is_storage(name) for name in tree) else [base + name for name in tree]


def _holds_a_data_set(name: str, tree: Tree) -> bool:
    if any(is_only_a_split(inner) and len(tree[inner]) > 1 for inner in tree):
        return True
    return len(_unwrapped("", tree)[1]) > 1 and bool(words(name)) and set(words(name)) <= _VERSION_WORDS


def _is_no_class(name: str) -> bool:
    return bool(_UNLABELLED.fullmatch(name)) or (is_only_a_split(name) and name.lower() not in _ALSO_CLASSES)


def _sounds_like_a_class(name: str) -> bool:
    return not (re.search(r"\d", name) or is_only_a_split(name) or _is_storage(name))


def _is_storage(name: str) -> bool:
    """True of `images` and `scans_images_part_1`, but not of `cat_images`."""
    found = set(words(name))
    return bool(found) and (found <= STORAGE_WORDS or {"images", "part"} <= found)
