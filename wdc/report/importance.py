"""Which searched settings mattered."""

import math
import statistics
import warnings
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.importance import PedAnovaImportanceEvaluator
from scipy.stats import rankdata

from wdc.sweep import SweepRecord

FEWEST_TRIALS = 4
_MOST_CATEGORIES = 8


class Outcome(NamedTuple):
    """A complete trial's searched settings, and its first objective less the mean of its cell."""

    choices: dict[str, Any]
    lead: float


def outcomes(sweep: SweepRecord) -> list[Outcome]:
    """All cells' trials on one scale, on which a hard perturbation does not count against a setting."""
    found = []
    for objective in sweep.objectives[:1]:
        for trials in sweep.by_cell().values():
            rivals = [trial for trial in trials if trial.state == "complete" and trial.choices and not trial.repeat_of]
            values = [(trial, value) for trial in rivals if math.isfinite(value := objective.value(trial))]
            if len(values) > 1:
                mean = statistics.fmean(value for _, value in values)
                found += [Outcome(trial.choices, value - mean) for trial, value in values]
    return found


def is_numeric(values: list[Any]) -> bool:
    """Whether a setting's values call for an axis, and not for a few categories."""
    return len(set(values)) > _MOST_CATEGORIES and all(isinstance(value, int | float) for value in values)


def importances(results: list[Outcome], direction: str) -> dict[str, float]:
    """Optuna's PED-ANOVA shares, largest first: how unlike all trials the best quarter is in each setting.

    Numbers enter as ranks, so the result does not depend on whether a range was searched on a logarithmic scale.
    It is empty if the trials are too few or all alike.
    """
    if len(results) < FEWEST_TRIALS or len({result.lead for result in results}) == 1:
        return {}
    distributions: dict[str, BaseDistribution] = {}
    codes: dict[str, dict[Any, Any]] = {}
    for name in dict.fromkeys(name for result in results for name in result.choices):
        values = [result.choices[name] for result in results if name in result.choices]
        if is_numeric(values):
            codes[name] = dict(zip(values, rankdata(values).tolist(), strict=True))
            distributions[name] = FloatDistribution(1, len(values))
        elif len(set(values)) > 1:
            codes[name] = {value: str(value) for value in values}
            distributions[name] = CategoricalDistribution(list(codes[name].values()))
    if not codes:
        return {}

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction=direction)
    for result in results:
        params = {name: codes[name][value] for name, value in result.choices.items() if name in codes}
        own = {name: distributions[name] for name in params}
        study.add_trial(optuna.trial.create_trial(params=params, distributions=own, value=result.lead))
    with warnings.catch_warnings(action="ignore"):  # about ties and experimental classes
        evaluator = PedAnovaImportanceEvaluator(target_quantile=0.25)
        return optuna.importance.get_param_importances(study, evaluator=evaluator, params=list(codes))
