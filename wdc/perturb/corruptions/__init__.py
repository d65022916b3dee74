"""The corruptions of CIFAR-10-C and ModelNet-C, and four more for clouds, each at any severity."""

from dataclasses import dataclass

from torch import Tensor

from wdc.errors import UserError
from wdc.perturb.corruptions import blur, clouds, digital, noise, weather
from wdc.perturb.corruptions.kind import Kind
from wdc.perturb.draws import Draws
from wdc.perturb.milder import at_strengths

KINDS: dict[str, Kind] = noise.KINDS | blur.KINDS | weather.KINDS | digital.KINDS | clouds.KINDS
_JUST_OVER_255 = 255.0005  # so that halves round up, whatever the last bits of a sum are


@dataclass(frozen=True)
class Corruption:
    """One kind at one severity."""

    name: str
    severity: float

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    @property
    def definition(self) -> str:
        return f"{self.name}({self.severity:.10g})"

    def check(self, shape: tuple[int, ...]) -> None:
        """Refuse inputs of a shape that it makes no sense for."""
        if not suits(self.name, shape):
            raise UserError(
                f"The preset {self.name} needs red, green and blue images, but these have {shape[0]} channel(s). "
                "Did you mean contrast?"
            )

    def apply(self, inputs: Tensor, draws: Draws, strengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The originals and their corrupted versions. Images are clipped, and rounded to 8 bits."""
        self.check(inputs.shape[1:])
        return inputs, at_strengths(self._corrupt, inputs, draws, strengths)

    def _corrupt(self, inputs: Tensor, draws: Draws, strength: float) -> Tensor:
        values = {name: levels.at(strength * self.severity) for name, levels in self.kind.parameters.items()}
        corrupted = self.kind.function(inputs, draws, **values)
        return corrupted.clamp_(0, 1).mul_(_JUST_OVER_255).round_().div_(255) if inputs.ndim == 4 else corrupted


def suits(preset: str, shape: tuple[int, ...]) -> bool:
    """Whether a preset of the right modality makes sense for inputs of this shape."""
    return preset not in KINDS or not KINDS[preset].needs_colour or shape[0] == 3
