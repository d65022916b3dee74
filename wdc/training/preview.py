"""What a perturbation does to the data, before anything is trained."""

import math
from dataclasses import dataclass, replace

import torch

from wdc.config import Config
from wdc.data.types import Data, Split
from wdc.perturb import Perturbation
from wdc.perturb.sheet import contact_sheet
from wdc.perturb.suites import conditions
from wdc.training.evaluation import measure_norms
from wdc.training.feed import Feed, spread
from wdc.training.machine import prepare_device

_SHARES_OF_SEVERITY = (0.25, 0.5, 1.0, 1.5)
_MOST_VALUES = 2**24  # in the inputs that a row's norms are measured on, so that large images are quick too


@dataclass(frozen=True)
class Preview:
    """A PNG, the norms of each of its perturbed rows, and the norms of the settings themselves."""

    picture: bytes
    rows: dict[str, dict[str, float]]
    norms: dict[str, float]


def preview(config: Config, data: Data) -> Preview:
    """Validation samples across severities or, if the settings perturb nothing, under every preset."""
    device, modality, perturb = prepare_device(config.train), data.spec.modality, config.perturb
    chosen = Perturbation.of(perturb, modality)
    if chosen == Perturbation():
        presets = conditions(config.updated({"test.suite": "presets"}), data.spec)
        rows = {each.name: each.perturbation for each in presets}
    else:
        severities = [share * perturb.severity for share in _SHARES_OF_SEVERITY]
        rows = {f"severity {severity:g}": Perturbation.of(perturb, modality, severity) for severity in severities}
    shown, measured = (_part(data.val, most) for most in (8, max(8, _MOST_VALUES // math.prod(data.spec.shape))))
    everything = torch.arange(len(shown), device=device)
    samples = {
        caption: Feed(shown, perturbation, 1, device).observe(everything)[:, 0]
        for caption, perturbation in ({"clean": Perturbation()} | rows).items()
    }
    return Preview(
        contact_sheet(samples),
        {caption: measure_norms(Feed(measured, perturbation, 1, device)) for caption, perturbation in rows.items()},
        measure_norms(Feed(data.val, chosen, 1, device)),
    )


def _part(split: Split, most: int) -> Split:
    positions = spread(len(split), most).numpy()
    return replace(split, rows=split.rows[positions], labels=split.labels[positions])
