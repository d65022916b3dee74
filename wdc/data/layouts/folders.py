"""Class folders: `CLASS/…`, `SPLIT/CLASS/…` or, as ModelNet has it, `CLASS/SPLIT/…`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wdc.data.examples import TEST, TRAIN, VAL, class_name
from wdc.data.layouts.names import PART_NAMES, STORAGE_WORDS, is_only_a_split, one_subset, part_named, split_of, words
from wdc.errors import UserError

Tree = dict[str, "Tree"]
_UNLABELLED = re.compile(r"((seg|single|to)[-_ ])?pred(ict(ions?)?)?|unlabell?ed([-_ ]\w+)?|inference", re.IGNORECASE)
_VERSION_WORDS = STORAGE_WORDS | {"raw", "original", "augmented", "processed", "resized", "color", "grayscale"}


@dataclass(frozen=True)
class ClassFolders:
    """The folders that are classes, each with its split. That is None where the split lies within the class."""

    classes: dict[str, int | None]
    homes: dict[str, int | None]
    """The folders that hold the classes."""

    def place(self, folder: str) -> tuple[str, int] | None:
        """The label and the split of the files in a folder."""
        steps = folder.split("/")
        for depth in range(1, len(steps) + 1):
            if (path := "/".join(steps[:depth])) in self.classes:
                part = self.classes[path]
                if part is None and depth < len(steps) and is_only_a_split(steps[depth]):
                    part = split_of(steps[depth])
                return steps[depth - 1], part or TRAIN
        return None

    def problems(self, barren: Iterable[str]) -> Iterator[str]:
        """Classes that are misspelt, or that have only `barren` folders, which hold no examples."""
        names = {path: class_name(path.rpartition("/")[2]) for path in self.classes}
        trained = {names[path] for path, part in self.classes.items() if not part}
        spellings = {name.casefold(): name for name in trained}
        for path, name in names.items():
            if name not in trained and name.casefold() in spellings:
                yield f"{path}: the training split spells this class {spellings[name.casefold()]}"
        for folder in barren:
            home, _, name = folder.rpartition("/")
            needed = home in self.homes and (self.homes[home] == TRAIN or class_name(name) not in names.values())
            if needed and folder not in names and not _is_no_class(name) and not _is_storage(name):
                yield f"{folder}: the class has no examples"


def class_folders(folders: Iterable[str], subset: str | None, literal: bool) -> ClassFolders:
    """Find the classes among the folders that hold examples. `literal` takes each for a class or a split."""
    tree: Tree = {}
    for folder in filter(None, folders):
        node = tree
        for step in folder.split("/"):
            node = node.setdefault(step, {})
    base, tree = _unwrapped("", tree)
    if literal:
        homes = {f"{base}{name}/": (tree[name], part) for name, part in _literal_splits(tree).items()}
    else:
        homes = _homes(base, tree, subset)
    homes = homes or {base: (tree, None)}
    classes = {home + name: part for home, (inner, part) in homes.items() for name in inner}
    if not classes:
        raise UserError("It has no class folders.")
    return ClassFolders(classes, {home.rstrip("/"): part for home, (_, part) in homes.items()})


def _unwrapped(base: str, tree: Tree) -> tuple[str, Tree]:
    """Go into the lone folders that unpacking an archive leaves."""
    while len(tree) == 1 and tree[name := next(iter(tree))] and name.lower() not in PART_NAMES:
        base, tree = f"{base}{name}/", tree[name]
    return base, tree


def _literal_splits(tree: Tree) -> dict[str, int | None]:
    named = {name: part for name in tree if (part := part_named(name)) is not None}
    exact = {name: part for name, part in named.items() if name.lower() in PART_NAMES}
    if len(named) == len(tree) and len(set(named.values())) > 1:
        return dict(named)
    return dict(exact) if len(exact) > 1 or len(exact) == len(tree) else {}


def _homes(base: str, tree: Tree, subset: str | None) -> dict[str, tuple[Tree, int | None]]:
    """Each folder that holds classes, with those classes and its split. All else is left out."""
    if splits := _splits(base, tree, subset):
        return splits
    if all(map(is_only_a_split, tree)):
        raise UserError("It has no class folders.")
    # A copy of the data set inside itself is no class.
    tree = {name: inner for name, inner in tree.items() if len(_unwrapped("", inner)[1].keys() & tree.keys()) < 2}
    tree = {name: inner for name, inner in tree.items() if not _is_no_class(name)}
    if holders := [name for name in tree if _holds_a_data_set(name, tree[name])]:
        (name, *others) = one_subset(dict.fromkeys(holders, TRAIN), subset)
        if not others:
            return _homes(*_unwrapped(f"{base}{name}/", tree[name]), subset)
    if tree and 2 * sum(map(_is_storage, tree)) >= len(tree):
        raise UserError(f"The folders {', '.join(list(tree)[:5])} do not look like classes.")
    return {base: (tree, None)}


def _splits(base: str, tree: Tree, subset: str | None) -> dict[str, tuple[Tree, int | None]]:
    """The splits that have class folders. A class may be called `train` too, but it stands among other classes."""
    named = {name: part for name in tree if (part := split_of(name)) is not None}
    if any("test" in name.lower() for name in named):
        named |= {name: VAL for name, part in named.items() if part == TEST and "eval" in name.lower()}
    inside = {name: _classes_in(f"{base}{name}/", tree[name]) for name in named}
    labelled = {name: part for name, part in named.items() if inside[name][1]}
    plain = [name for name in labelled if is_only_a_split(name)]
    others = [name for name in tree if name not in named and not _is_no_class(name)]
    if len(set(labelled.values())) < 2 and (others or not (plain or len(named) > 1)):
        if not (suspects := [name for name in plain if len(inside[name][1]) > 1]):
            return {}
        if TRAIN not in labelled.values() or (len(named) == 1 and any(tree[name] for name in others)):
            raise UserError(f"{suspects[0]} looks like a split, but the folders beside it do not.")
        if len(named) == 1 and not all(map(_is_storage, others)):
            raise UserError(f"{suspects[0]} looks like a split, but {others[0]} looks like a class.")
    trained = {
        class_name(label).casefold() for name in labelled if labelled[name] == TRAIN for label in inside[name][1]
    }
    # Tools that need a class folder make people put unlabelled files into one, such as `test/unknown`.
    lone = {
        name
        for name in labelled
        if len(found := inside[name][1]) == 1 and class_name(min(found)).casefold() not in trained
    }
    kept = {name: part for name, part in labelled.items() if not (trained and name in lone)}
    if all(map(is_only_a_split, kept)) or len(exact := [name for name in kept if name.lower() in PART_NAMES]) < 2:
        exact = one_subset(kept, subset, "folders")
    return {inside[name][0]: (inside[name][1], kept[name]) for name in exact}


def _classes_in(base: str, tree: Tree) -> tuple[str, Tree]:
    """Go through `seg_train/seg_train` or `train/images` to the classes, if there are any."""
    while len(tree) == 1 and (split_of(name := next(iter(tree))) is not None or _is_storage(name)):
        base, tree = f"{base}{name}/", tree[name]
    return base, {} if all(is_only_a_split(name) or _is_storage(name) for name in tree) else tree


def _holds_a_data_set(name: str, tree: Tree) -> bool:
    if any(is_only_a_split(inner) and len(tree[inner]) > 1 for inner in tree):
        return True
    return len(_unwrapped("", tree)[1]) > 1 and bool(words(name)) and set(words(name)) <= _VERSION_WORDS


def _is_no_class(name: str) -> bool:
    return bool(_UNLABELLED.fullmatch(name)) or (is_only_a_split(name) and name.lower() not in ("train", "training"))


def _is_storage(name: str) -> bool:
    """True of `images` and `scans_images_part_1`, but not of `cat_images`."""
    found = set(words(name))
    return bool(found) and (found <= STORAGE_WORDS or {"images", "part"} <= found)
