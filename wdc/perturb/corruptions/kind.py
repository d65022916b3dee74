"""What describes one kind of corruption."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from wdc.perturb.severity import Levels


@dataclass(frozen=True)
class Kind:
    """A function of a batch, its draws and these parameters by name. It returns a new tensor."""

    function: Callable[..., Tensor]
    parameters: dict[str, Levels]
    resizes: bool = False
    """Whether clouds lose or gain points."""
    needs_colour: bool = False
