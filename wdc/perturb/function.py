"""The user's own perturbation, which is called on one input at a time."""

import random
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from wdc.errors import UserError
from wdc.perturb.draws import Draws
from wdc.plugin import Plugin


@dataclass(frozen=True)
class Function:
    plugin: Plugin
    severity: float

    @property
    def definition(self) -> str:
        return f"function({self.plugin.digest}, {self.severity:.10g})"

    def apply(self, inputs: Tensor, draws: Draws, strengths: Tensor | None = None) -> list[Tensor]:
        """Each input's result. The global generators are seeded by that input, so that its draws are fixed.

        The function always gets CPU tensors, so NumPy works in it and it draws the same numbers on every device.
        """
        outputs = []
        fractions = [1.0] * len(inputs) if strengths is None else strengths.tolist()
        python_state, numpy_state = random.getstate(), np.random.get_state()
        with torch.random.fork_rng([]):
            for original, seed, fraction in zip(inputs.cpu(), draws.seeds().tolist(), fractions, strict=True):
                if not fraction:
                    outputs.append(original)
                    continue
                torch.default_generator.manual_seed(seed)
                random.seed(seed)
                np.random.seed(seed % 2**32)
                output = self.plugin.function(original.clone(), fraction * self.severity)
                outputs.append(torch.as_tensor(output).to(original))
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for output in outputs:
            _check_shape(tuple(output.shape), tuple(inputs.shape[1:]))
        return outputs


def _check_shape(found: tuple[int, ...], given: tuple[int, ...]) -> None:
    if len(given) == 3 and found != given:
        raise UserError(f"perturb.function must keep the shape {given}, but gave {found}.")
    if len(given) == 2 and (found[1:] != (3,) or not found[0]):
        raise UserError(f"perturb.function must give a cloud [points, 3] of at least one point, but gave {found}.")
