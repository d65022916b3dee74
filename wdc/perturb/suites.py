"""The conditions that a trained model is tested under."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from wdc.config import Config, Modality, PerturbConfig
from wdc.config.presets import COMMON, LEVELS, NAMES, VALIDATION, links
from wdc.config.test import Entry
from wdc.perturb.corruptions import Corruption, suits
from wdc.perturb.perturbation import Perturbation

_MULTIPLES = (0.5, 1.0, 1.5)
_VALIDATION_SEVERITY = 1.0
_SUMMARIES = ("clean", "mean", "mce")  # metrics that stand beside the conditions' own


class Form(Protocol):
    """The form of one input, as in `wdc.data.InputSpec`."""

    @property
    def modality(self) -> Modality: ...
    @property
    def shape(self) -> tuple[int, ...]: ...


@dataclass(frozen=True)
class Condition:
    """One perturbation at one severity."""

    name: str
    severity: float
    perturbation: Perturbation

    @property
    def key(self) -> str:
        """Its name in metrics, after `robust/`."""
        return f"{self.name}/{self.severity:g}"

    @property
    def definition(self) -> str:
        """All that is done to the inputs. Two conditions give the same inputs if this is equal."""
        return self.perturbation.definition


def conditions(config: Config, spec: Form) -> list[Condition]:
    """Those of `test.suite`, each once and without the clean one. Presets that do not suit the data are refused."""
    own, entries = config.perturb, config.test.entries
    listed = [each for entry in entries for each in _listed(entry, spec)]
    found: list[Condition] = []
    _checked(own, spec, own.train_severity or 0)
    if _checked(own, spec, own.severity) != Perturbation():
        name = _own_name(own, spec, {each.name for each in listed})
        for entry in entries:
            for multiple in (entry.severities or _MULTIPLES) if entry.name == "severities" else ():
                severity = own.severity if multiple == 1 else round(multiple * own.severity, 12)
                found.append(Condition(name, severity, _checked(own, spec, severity)))
    return list({each.key: each for each in found + listed}.values())


def validation_conditions(spec: Form) -> list[Condition]:
    """Those of `val/robust_accuracy`: corruptions that `common` does not contain."""
    return list(_each(_suitable(VALIDATION[spec.modality], spec), [_VALIDATION_SEVERITY], spec))


def _listed(entry: Entry, spec: Form) -> Iterator[Condition]:
    if entry.name == "common":
        yield from _each(COMMON[spec.modality], entry.severities or LEVELS, spec)
    elif entry.name == "presets":
        yield from _each(_suitable(NAMES[spec.modality], spec), entry.severities or [1.0], spec)
    elif entry.name != "severities" and links(entry.name):
        yield from _each([entry.name], entry.severities or [1.0], spec)


def _suitable(names: Sequence[str], spec: Form) -> list[str]:
    return [name for name in names if suits(name, spec.shape)]


def _each(chains: Sequence[str], severities: Sequence[float], spec: Form) -> Iterator[Condition]:
    for chain in chains:
        for severity in severities:
            yield Condition(_chain_name(links(chain)), severity, _checked(PerturbConfig(preset=chain), spec, severity))


def _checked(config: PerturbConfig, spec: Form, severity: float) -> Perturbation:
    perturbation = Perturbation.of(config, spec.modality, severity)
    for step in perturbation.steps:
        if isinstance(step, Corruption):
            step.check(spec.shape)
    return perturbation


def _chain_name(names: Sequence[str]) -> str:
    return "-then-".join(names)


def _own_name(own: PerturbConfig, spec: Form, taken: set[str]) -> str:
    """The names of its presets and its function, marked as `own-` if they would mean something else too."""
    function = [re.sub(r"\W", "", re.split("[:.]", own.function.name)[-1], flags=re.ASCII)] if own.function else []
    name = _chain_name([*links(own.preset), *filter(None, function)]) or "custom"
    plain = Perturbation.of(own, spec.modality, 1) == Perturbation.of(PerturbConfig(preset=own.preset), spec.modality)
    misleading = name in (*taken, *_SUMMARIES) or (not links(own.preset) and name in NAMES[spec.modality])
    return f"own-{name}" if misleading and not plain else name
