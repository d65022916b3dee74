"""All that is done to an input: a chain of built-in steps, and then the user's own function."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from wdc.config import Modality, PerturbConfig
from wdc.perturb.clouds import CloudParameters
from wdc.perturb.corruptions import Corruption
from wdc.perturb.counts import aligned, with_count
from wdc.perturb.draws import Draws
from wdc.perturb.function import Function
from wdc.perturb.milder import draw_strengths
from wdc.perturb.presets import PRESETS, Step, steps_at


@dataclass(frozen=True)
class Perturbation:
    """`Perturbation()` changes nothing. `milder` is the share of inputs that are perturbed more mildly."""

    steps: tuple[Step, ...] = ()
    function: Function | None = None
    milder: float = 0.0

    @classmethod
    def of(cls, config: PerturbConfig, modality: Modality, severity: float | None = None) -> "Perturbation":
        """The perturbation at `severity`, which is by default the one for evaluation."""
        severity = config.severity if severity is None else severity
        steps = tuple(step for step in steps_at(config, modality, severity) if step != PRESETS[modality]["none"])
        return cls(steps, Function(config.function, severity) if config.function else None) if severity else cls()

    @classmethod
    def for_training(cls, config: PerturbConfig, modality: Modality) -> "Perturbation":
        """The perturbation at the severity of training, with milder ones mixed in."""
        full = cls.of(config, modality, config.train_severity)
        return full if full == cls() else replace(full, milder=config.train_milder)

    @property
    def definition(self) -> str:
        """What is done to held-out inputs. It is equal for equal perturbations, however they were asked for."""
        return " then ".join(step.definition for step in (*self.steps, self.function) if step) or "none"

    @property
    def keeps_points(self) -> bool:
        """Whether each point that `pair` gives is sure to come from the original point in the same place."""
        return not self.function and not self._resizes and not any(map(_thins, self.steps[1:]))

    def __call__(self, inputs: Tensor, draws: Draws) -> Tensor:
        """What a model is given."""
        perturbed = self._apply(inputs, draws)[1]
        for step in self.steps:
            if isinstance(step, CloudParameters):
                perturbed = step.rescale(perturbed, draws)
        return perturbed

    def pair(self, inputs: Tensor, draws: Draws) -> tuple[Tensor, Tensor]:
        """Originals and perturbed versions of one shape. Clouds are paired point by point, and not finally scaled."""
        originals, perturbed = self._apply(inputs, draws)
        if originals is None:
            originals = with_count(inputs, perturbed.shape[1])
            perturbed = aligned(originals, perturbed)
        return originals, perturbed

    @property
    def _resizes(self) -> bool:
        return any(isinstance(step, Corruption) and step.kind.resizes for step in self.steps)

    def _apply(self, inputs: Tensor, draws: Draws) -> tuple[Tensor | None, Tensor]:
        """The originals, or None if points have lost their places, and the perturbed inputs."""
        strengths = draw_strengths(draws, self.milder) if self.milder else None
        originals, perturbed = self.steps[0].apply(inputs, draws, strengths) if self.steps else (inputs, inputs)
        for step in self.steps[1:]:
            perturbed = step.apply(perturbed, draws, strengths)[1]
        in_place = not self._resizes and perturbed.shape == originals.shape
        count = (inputs if self._resizes else perturbed).shape[-2]  # an image's height, which never changes
        if self.function:
            outputs = self.function.apply(perturbed, draws, strengths)
            in_place &= all(output.shape[-2] == count for output in outputs)
            perturbed = torch.stack([with_count(output, count) for output in outputs]).to(inputs.device)
        return originals if in_place else None, with_count(perturbed, count)


def _thins(step: Step) -> bool:
    return isinstance(step, CloudParameters) and step.keep < 1
