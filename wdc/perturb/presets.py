"""The presets, and the perturbation that a preset, a severity and the user's own settings add up to."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from wdc.config import Modality, PerturbConfig
from wdc.errors import UserError
from wdc.perturb.clouds import CloudParameters
from wdc.perturb.draws import Draws
from wdc.perturb.images import ImageParameters
from wdc.settings import nearest

Parameters = ImageParameters | CloudParameters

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
PARAMETER_NAMES = sorted({field.name for kind in (ImageParameters, CloudParameters) for field in fields(kind)})


@dataclass(frozen=True)
class Perturbation:
    """Built-in parameters at some severity, followed by the user's own function if there is one."""

    parameters: Parameters
    severity: float
    function: Callable[[Tensor, float], Tensor] | None = None

    @classmethod
    def of(cls, config: PerturbConfig, modality: Modality, severity: float | None = None) -> "Perturbation":
        """The perturbation at `severity`, which is by default the one for evaluation."""
        severity = config.severity if severity is None else severity
        function = config.function.function if config.function and severity else None
        return cls(parameters_at(config, modality, severity), severity, function)

    def __call__(self, inputs: Tensor, draws: Draws) -> Tensor:
        """What a model is given."""
        return self.parameters.rescale(self.pair(inputs, draws)[1], draws)

    def pair(self, inputs: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
        """Originals and perturbed versions of one shape. For clouds: the kept points, and no final scaling."""
        originals, perturbed = self.parameters.apply(inputs, draws)
        if self.function:
            perturbed = _call_seeded(self.function, perturbed, self.severity, draws)
        return originals, perturbed


def parameters_at(config: PerturbConfig, modality: Modality, severity: float) -> Parameters:
    """Move each parameter linearly from its identity value, reaching its set or preset value at severity 1."""
    presets = PRESETS[modality]
    if config.preset not in presets:
        raise UserError(
            f"perturb.preset={config.preset} does not apply to {modality}s. "
            f"Did you mean {nearest(config.preset, presets)}? The choices are {', '.join(presets)}."
        )
    full = dict(vars(presets[config.preset]))
    for name in PARAMETER_NAMES:
        if (value := getattr(config, name)) is not None:
            if name not in full:
                raise UserError(f"perturb.{name} does not apply to {modality}s, which have {', '.join(full)}.")
            full[name] = value
    if full["scale_min"] > full["scale_max"]:
        raise UserError(f"perturb.scale_min={full['scale_min']} is above perturb.scale_max={full['scale_max']}.")
    identity = presets["none"]
    values = {}
    for name, start in vars(identity).items():
        low, high = identity.LIMITS.get(name, (0, math.inf))
        values[name] = min(max(start + severity * (full[name] - start), low), high)
    return type(identity)(**values)


def _call_seeded(function: Callable[[Tensor, float], Tensor], inputs: Tensor, severity: float, draws: Draws) -> Tensor:
    """Call a function on each input with the global generators seeded by that input, so that its draws are fixed."""
    outputs = []
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng([inputs.device] if inputs.is_cuda else []):
        for original, seed in zip(inputs, draws.seeds().tolist(), strict=True):
            torch.default_generator.manual_seed(seed)
            if inputs.is_cuda:
                torch.cuda.manual_seed(seed)
            random.seed(seed)
            np.random.seed(seed % 2**32)
            output = torch.as_tensor(function(original.clone(), severity)).to(original)
            if output.shape != original.shape:
                raise UserError(
                    f"perturb.function must keep the shape {tuple(original.shape)}, but gave {tuple(output.shape)}."
                )
            outputs.append(output)
    random.setstate(python_state)
    np.random.set_state(numpy_state)
    return torch.stack(outputs)
