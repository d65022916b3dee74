"""The method's mathematics, as pure functions of tensors."""

from wdc.transport.bures import bures_squared, certified_radius, label_covariance, target_distances
from wdc.transport.delta import delta_ceiling, quadratic_delta
from wdc.transport.semigroup import fisher_information, flow_covariance, mehler
from wdc.transport.targets import make_targets, with_trace

__all__ = [
    "bures_squared",
    "certified_radius",
    "delta_ceiling",
    "fisher_information",
    "flow_covariance",
    "label_covariance",
    "make_targets",
    "mehler",
    "quadratic_delta",
    "target_distances",
    "with_trace",
]
