"""Which results may share a column: those that were validated and tested on the same inputs.

That follows from the roles of the settings, and from the digests of the data.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath
from typing import Any, NamedTuple

from wdc.config import Config
from wdc.figures.labels import preset_name
from wdc.report.sources import Run
from wdc.roles import LOCATION, TESTED, Role, role_of
from wdc.sweep.study.space import label

Values = Mapping[str, Any]
_IN_THE_HEADING = ("perturb.preset", "perturb.function", "perturb.severity")


@dataclass(frozen=True)
class Column:
    """The inputs that a result was validated and tested on. The texts say only what sets them apart from others."""

    identity: Hashable
    perturbation: str
    severity: float | None
    """None if it is searched and no trial is complete."""
    changes: str
    """The settings that alter the perturbation."""
    data: str

    def heading(self, with_severity: bool) -> str:
        severity = f" ×{self.severity:g}" if with_severity and self.severity is not None else ""
        return ", ".join(filter(None, [self.perturbation + severity, self.changes, self.data]))


class Inputs(NamedTuple):
    """What a cell tells of its inputs: its settings as they were asked for, and its best run if it has one."""

    source: str
    settings: Values
    run: Run | None


@cache
def column_settings() -> dict[str, Role]:
    """The role of each setting that changes the inputs which are scored."""
    return {name: role for name, field in Config.fields().items() if (role := role_of(field)).column}


def data_settings() -> list[str]:
    """The settings that choose the unperturbed inputs."""
    return [name for name, role in column_settings().items() if role is not TESTED]


def changed_data(settings: Values, only: Role | None = None) -> list[str]:
    """The settings by which the inputs are not the data set's own, whole and as it splits them."""
    roles = {name: column_settings()[name] for name in data_settings()}
    return _changed(settings, [name for name, role in roles.items() if role is not LOCATION and only in (None, role)])


def changed_perturbation(settings: Values) -> list[str]:
    """The settings by which the perturbation is more than a preset at some severity."""
    names = [name for name in column_settings() if name.startswith("perturb.")]
    return [name for name in _changed(settings, names) if name not in ("perturb.preset", "perturb.severity")]


def alterations(settings: Values) -> list[str]:
    """Those of them that a perturbation's name does not show, as they would be typed."""
    return [f"{name}={label(settings[name])}" for name in changed_perturbation(settings) if name not in _IN_THE_HEADING]


def data_name(source: object) -> str:
    """A data set's name or folder, as lower-case letters and digits. `ModelNet-10` gives `modelnet10`."""
    return re.sub(r"[\W_]", "", PurePath(str(source)).name.lower())


def comes_corrupted(settings: Values) -> bool:
    """Whether the data's own inputs are corrupted ones, so that none is clean."""
    return data_name(settings.get("data.source")) == "cifar10c" and settings.get("data.protocol") == "mixed"


def is_unperturbed(settings: Values, severity: float | None) -> bool:
    return severity == 0 or (settings.get("perturb.preset") == "none" and not changed_perturbation(settings))


def perturbation_name(settings: Values) -> str:
    """The preset, the user's function, or both."""
    preset = settings.get("perturb.preset", "searched preset")
    if not settings.get("perturb.function"):
        return str(preset)
    return preset_name(settings) if preset == "none" else f"{preset}+{preset_name(settings)}"


def scored_inputs(run: Run) -> int | None:
    return sum(map(sum, run.details.confusion)) if run.details else None


def find_columns(cells: Sequence[Inputs]) -> list[Column]:
    """The column of each cell. No two columns have the same heading."""
    cells = _with_known_inputs(cells)
    data = _data_identities(cells)
    data_texts = _telling_texts(cells, data, data_settings(), lambda cell: None, "data")
    tested = [name for name, role in column_settings().items() if role is TESTED]
    identities = [(own, _values(cell, tested), _definition(cell)) for cell, own in zip(cells, data, strict=True)]
    text_of = {id(cell): text for cell, text in zip(cells, data_texts, strict=True)}

    releases = len({bool(_definition(cell)) for cell in cells if _knowledge(cell) == 2})

    def heading(cell: Inputs) -> tuple[str, float | None, str]:
        earlier = releases > 1 and _knowledge(cell) == 2 and not _definition(cell)
        name = perturbation_name(cell.settings) + " (earlier release)" * earlier
        return name, cell.settings.get("perturb.severity"), text_of[id(cell)]

    changes = _telling_texts(cells, identities, [n for n in tested if n not in _IN_THE_HEADING], heading, "inputs")
    columns: dict[Hashable, Column] = {}
    for cell, identity, text in zip(cells, identities, changes, strict=True):
        name, severity, data_text = heading(cell)
        columns.setdefault(identity, Column(identity, name, severity, text, data_text))
    return [columns[identity] for identity in identities]


def _changed(settings: Values, names: Sequence[str]) -> list[str]:
    fields = Config.fields()
    return [name for name in names if settings.get(name) not in (None, fields[name].default)]


def _with_known_inputs(cells: Sequence[Inputs]) -> list[Inputs]:
    """A cell without results or details has the inputs of one in its sweep that was asked for in the same way."""

    def asked(cell: Inputs) -> tuple[Any, ...]:
        return cell.source, *(label(cell.settings.get(name)) for name in column_settings())

    known = {asked(cell): cell for cell in sorted(cells, key=_knowledge)}
    return [cell if _knowledge(cell) == 2 else known[asked(cell)] for cell in cells]


def _knowledge(cell: Inputs) -> int:
    return 0 if not cell.run else 2 if cell.run.details else 1


def _data_identities(cells: Sequence[Inputs]) -> list[Hashable]:
    """Data is known by its fingerprint, wherever it lies."""
    places = [name for name, role in column_settings().items() if role is LOCATION]
    names = [name for name in data_settings() if name not in places]
    # The fingerprint covers the training inputs too, so it says too much where only those were varied.
    training = [name for name in Config.fields() if name.startswith("data.") and name not in column_settings()]
    varied = len({_values(cell, training) for cell in cells}) > 1

    # A model that was only scored had no validation here, so it joins the first results that had its test data.
    hosts: dict[Hashable, Inputs] = {}
    for cell in sorted(cells, key=_only_scored):
        hosts.setdefault(_tests(cell), cell)

    def identity(cell: Inputs) -> Hashable:
        tests = _tests(cell)[0]
        cell = hosts[_tests(cell)] if tests and _only_scored(cell) else cell
        assert cell.run
        whole = "" if varied else cell.run.trial.data_fingerprint
        return whole or (_values(cell, places), tests or cell.source), _values(cell, names), scored_inputs(cell.run)

    def asked(cell: Inputs) -> Hashable:
        return cell.source, *(label(cell.settings.get(name)) for name in data_settings())

    known = {asked(cell): identity(cell) for cell in sorted(cells, key=_knowledge) if cell.run}
    return [identity(cell) if _knowledge(cell) == 2 else known.get(asked(cell), asked(cell)) for cell in cells]


def _only_scored(cell: Inputs) -> bool:
    return bool(cell.run and cell.run.only_scored)


def _tests(cell: Inputs) -> tuple[str, int | None]:
    """The digest and the number of a cell's test inputs, as far as they were recorded."""
    return (cell.run.details.test_fingerprint, scored_inputs(cell.run)) if cell.run and cell.run.details else ("", None)


def _values(cell: Inputs, names: Sequence[str]) -> tuple[str, ...]:
    used = cell.run.trial.params if cell.run else cell.settings
    return tuple(label(used.get(name)) for name in names)


def _definition(cell: Inputs) -> str:
    scores = cell.run.details.scores if cell.run and cell.run.details else []
    return next((score.definition for score in scores if score.condition == "test"), "")


def _telling_texts(
    cells: Sequence[Inputs],
    identities: Sequence[Hashable],
    names: Sequence[str],
    heading: Callable[[Inputs], Hashable],
    noun: str,
) -> list[str]:
    """For each cell, the settings that set its identity apart, and a number if they and its heading do not."""
    first = dict(reversed(list(zip(identities, cells, strict=True))))
    texts: dict[Hashable, list[str]] = {identity: [] for identity in identities}
    for name in names:
        values = {identity: cell.settings.get(name) for identity, cell in first.items()}
        shown = {value: label(value) for value in values.values() if value is not None}
        if len(set(values.values())) > 1:
            ends = {value: PurePath(text).name for value, text in shown.items()}
            shown = ends if len(set(ends.values())) == len(shown) else shown
            for identity, value in values.items():
                texts[identity] += [f"{name}={shown[value]}"] if value is not None else []
    alike = defaultdict(list)
    for identity, words in texts.items():
        alike[heading(first[identity]), *words].append(identity)
    for group in alike.values():
        for number, identity in enumerate(group if len(group) > 1 else [], 1):
            texts[identity].append(f"{noun} {number} of {len(group)}")
    return [", ".join(texts[identity]) for identity in identities]
