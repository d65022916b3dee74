"""Sweeps: their declaration, their record, and the search that runs them on Ray.

Importing this package is cheap. Ray, Optuna, PyTorch and MLflow are imported only when a sweep runs.
"""

from wdc.sweep.ledger import list_sweeps, read_file, read_sweep, trial_folder
from wdc.sweep.results import Best, Objective, SweepRecord, SweepTrial, best_by_cell, pareto_front

__all__ = [
    "Best",
    "Objective",
    "SweepRecord",
    "SweepTrial",
    "best_by_cell",
    "list_sweeps",
    "pareto_front",
    "read_file",
    "read_sweep",
    "trial_folder",
]
