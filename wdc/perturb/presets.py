"""The presets, and the steps that a preset, a severity and the user's own settings add up to."""

from dataclasses import fields

from wdc.config import Modality, PerturbConfig
from wdc.config.presets import NAMES, links
from wdc.errors import UserError
from wdc.perturb.clouds import CloudParameters
from wdc.perturb.corruptions import Corruption
from wdc.perturb.images import ImageParameters
from wdc.perturb.severity import at_severity
from wdc.settings import nearest

Parameters = ImageParameters | CloudParameters
Step = Parameters | Corruption

PRESETS: dict[Modality, dict[str, Parameters]] = {
    "image": {
        "none": ImageParameters(),
        "rotate": ImageParameters(angle=180),
        "shuffle": ImageParameters(cell=4),
        "affine": ImageParameters(angle=180, scale_min=0.5, shear=30, fill_noise=0.5),
        "crop24": ImageParameters(angle=180, crop=24 / 32),
        "crop16": ImageParameters(angle=180, crop=16 / 32),
    },
    "cloud": {
        "none": CloudParameters(),
        "rotate": CloudParameters(keep=0.5, angle=90, jitter=0.35, scale_min=0, scale_max=1000),
        "jitter1": CloudParameters(keep=0.5, jitter=0.35, scale_min=0, scale_max=1000),
        "jitter2": CloudParameters(keep=0.5, jitter=0.7, scale_min=0, scale_max=1000),
        "jitter3": CloudParameters(keep=0.5, jitter=1.0, scale_min=0, scale_max=1000),
    },
}
"""The paper's presets. Every other preset is a corruption."""
PARAMETER_NAMES = sorted({field.name for kind in (ImageParameters, CloudParameters) for field in fields(kind)})


def steps_at(config: PerturbConfig, modality: Modality, severity: float) -> list[Step]:
    """A step for each preset of the chain.

    The user's parameters change the last of the paper's presets. If the chain has none, they make a first step.
    """
    names, paper = links(config.preset), PRESETS[modality]
    for name in names:
        if name not in NAMES[modality]:
            raise UserError(
                f"The preset {name} does not apply to {modality}s. Did you mean {nearest(name, NAMES[modality])}? "
                f"The choices are none, {', '.join(NAMES[modality])}."
            )
    if not any(name in paper for name in names):
        names.insert(0, "none")
    changed = max(place for place, name in enumerate(names) if name in paper)
    return [
        _scaled(_overridden(paper[name], config, modality) if place == changed else paper[name], severity)
        if name in paper
        else Corruption(name, severity)
        for place, name in enumerate(names)
    ]


def parameters_at(config: PerturbConfig, modality: Modality, severity: float) -> Parameters:
    """The parameters that a model's stem must suit: those of the last step that is not a corruption."""
    return [step for step in steps_at(config, modality, severity) if not isinstance(step, Corruption)][-1]


def _overridden(preset: Parameters, config: PerturbConfig, modality: Modality) -> Parameters:
    full = dict(vars(preset))
    for name in PARAMETER_NAMES:
        if (value := getattr(config, name)) is not None:
            if name not in full:
                raise UserError(f"perturb.{name} does not apply to {modality}s, which have {', '.join(full)}.")
            full[name] = value
    if full["scale_min"] > full["scale_max"]:
        raise UserError(f"perturb.scale_min={full['scale_min']} is above perturb.scale_max={full['scale_max']}.")
    return type(preset)(**full)


def _scaled(full: Parameters, severity: float) -> Parameters:
    identity = vars(type(full)())
    limits = {name: full.LIMITS.get(name, ()) for name in identity}
    return type(full)(**{k: at_severity(identity[k], v, severity, *limits[k]) for k, v in vars(full).items()})
