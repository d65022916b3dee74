"""Every setting of a trial, typed and validated, each with its role.

A setting left as `None` (`auto` on the command line) is chosen to suit the data by `wdc.training.resolve`. This package
imports no numerical library, so mistakes are reported at once.
"""

from wdc.config.data import DataConfig, Modality
from wdc.config.model import Family, Stem, max_rank
from wdc.config.perturb import PerturbConfig
from wdc.config.resolved import Resolved
from wdc.config.train import Precision, TrainConfig
from wdc.config.trial import Config

__all__ = [
    "Config",
    "DataConfig",
    "Family",
    "Modality",
    "PerturbConfig",
    "Precision",
    "Resolved",
    "Stem",
    "TrainConfig",
    "max_rank",
]
