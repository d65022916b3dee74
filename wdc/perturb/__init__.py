"""Random perturbations of images and clouds, batched on the device, with a separate draw for each input."""

from wdc.perturb.draws import Draws
from wdc.perturb.norms import perturbation_norms
from wdc.perturb.perturbation import Perturbation

__all__ = ["Draws", "Perturbation", "perturbation_norms"]
