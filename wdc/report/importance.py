"""Which searched settings mattered."""

import math
import statistics
from typing import Any, NamedTuple

import pandas as pd

from wdc.sweep import SweepRecord, SweepTrial

FEWEST_TRIALS = 4
_MOST_GROUPS = 8


class Effect(NamedTuple):
    """A setting's values, the leads of the trials that had them, and the share of their variance that it explains."""

    setting: str
    values: list[Any]
    leads: list[float]
    share: float


def effects(sweep: SweepRecord) -> list[Effect]:
    """The effect of each searched setting on the first objective, largest first.

    A trial's lead is its objective less the mean of its cell, so a hard perturbation counts against no setting.
    """
    rows: list[tuple[SweepTrial, float]] = []
    for trials in sweep.by_cell().values():
        rivals = [trial for trial in trials if trial.state == "complete" and trial.choices and not trial.repeat_of]
        scored = [(trial, value) for trial in rivals if math.isfinite(value := sweep.objectives[0].value(trial))]
        if len(scored) > 1:
            mean = statistics.fmean(value for _, value in scored)
            rows += [(trial, value - mean) for trial, value in scored]
    found = []
    for name in sweep.searched:
        own = [(trial, lead) for trial, lead in rows if name in trial.choices]
        values, leads = [trial.choices[name] for trial, _ in own], [lead for _, lead in own]
        if len(values) >= FEWEST_TRIALS and len(set(values)) > 1 and max(leads) - min(leads) > 1e-12:
            cells = len({trial.cell for trial, _ in own})
            found.append(Effect(name, values, leads, _explained(values, leads, cells)))
    return sorted(found, key=lambda effect: -effect.share)


def is_continuous(values: list[Any]) -> bool:
    """Whether a setting's values call for an axis, and not for a few categories."""
    distinct = len(set(values))
    many = distinct > _MOST_GROUPS or distinct == len(values)
    return many and all(isinstance(value, int | float) for value in values)


def _explained(values: list[Any], leads: list[float], cells: int) -> float:
    """The adjusted R² of the means by value, or by quantile if the setting is continuous.

    Forests and PED-ANOVA rank a continuous setting high on noise alone when trials are few. This does not.
    """
    if is_continuous(values):
        groups = pd.qcut(values, min(_MOST_GROUPS, math.isqrt(len(values))), labels=False, duplicates="drop")
    else:
        groups = pd.factorize(pd.Series(map(str, values)))[0]
    lead = pd.Series(leads)
    before = len(leads) - cells  # degrees of freedom: each cell's mean has taken one
    after = before - (len(set(groups)) - 1)
    if after <= 0:
        return 0.0
    unexplained = (lead - lead.groupby(groups).transform("mean")).var() / lead.var()
    return max(0.0, 1 - unexplained * before / after)
