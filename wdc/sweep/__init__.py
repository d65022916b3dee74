"""Sweeps: their declaration, their record, and the search that runs them on Ray.

Importing this package is cheap. Ray, Optuna, PyTorch and MLflow are imported only when a sweep runs.
"""

from wdc.sweep.record.ledger import list_sweeps, read_file, read_sweep, trial_folder
from wdc.sweep.record.results import (
    Best,
    Objective,
    Progress,
    SweepError,
    SweepRecord,
    SweepTrial,
    best_by_cell,
    pareto_front,
)
from wdc.sweep.study.declaration import Sweep
from wdc.sweep.study.grid import PERTURBATION_GRID
from wdc.sweep.study.space import Choice, Range

__all__ = [
    "PERTURBATION_GRID",
    "Best",
    "Choice",
    "Objective",
    "Progress",
    "Range",
    "Sweep",
    "SweepError",
    "SweepRecord",
    "SweepTrial",
    "best_by_cell",
    "list_sweeps",
    "pareto_front",
    "read_file",
    "read_sweep",
    "trial_folder",
]
