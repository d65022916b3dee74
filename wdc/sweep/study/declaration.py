"""What a sweep is to do."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from wdc.sweep.imports import import_quickly
from wdc.sweep.record.results import Direction, Progress, SweepRecord
from wdc.sweep.study.overrides import overridden
from wdc.sweep.study.plan import Axis, Plan, make_plan
from wdc.sweep.study.space import Space


@dataclass(frozen=True)
class Sweep:
    """A grid of cells, and a search that runs in each of them.

    Args:
        name: Names the sweep's folder and its MLflow experiment.
        settings: What all trials share, and `search.*` and `cluster.*`.
        grid: Each axis is a setting with a list of values, or any word with named bundles of settings.
        search: A `Choice` or a `Range` for each searched setting.
        trials: Trials per cell.
        objectives: Validation metrics, time or settings, each to "maximize" or "minimize".
    """

    name: str
    _: KW_ONLY
    settings: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Axis] = field(default_factory=dict)
    search: Space = field(default_factory=dict)
    trials: int = 1
    objectives: Mapping[str, Direction] = field(default_factory=lambda: {"val/accuracy": "maximize"})

    def plan(
        self, overrides: Mapping[str, Any] | None = None, *, name: str | None = None, trials: int | None = None
    ) -> Plan:
        """Validate the sweep without reading any data. An override pins a searched or grid setting."""
        sweep = self.changed(overrides, name=name, trials=trials)
        return make_plan(sweep.name, sweep.settings, sweep.grid, sweep.search, sweep.objectives, sweep.trials)

    def changed(
        self, overrides: Mapping[str, Any] | None = None, *, name: str | None = None, trials: int | None = None
    ) -> "Sweep":
        """The study that these overrides make of this one."""
        sweep = overridden(self, overrides or {})
        return replace(
            sweep, name=self.name if name is None else name, trials=self.trials if trials is None else trials
        )

    def run(
        self,
        overrides: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        trials: int | None = None,
        progress: Progress | None = None,
    ) -> SweepRecord:
        """Run, resume or extend the sweep. Raises `SweepError` if it cannot go on or if every trial fails."""
        plan = self.plan(overrides, name=name, trials=trials)
        import_quickly("wdc.sweep.driver")
        from wdc.sweep.driver import run_sweep

        return run_sweep(plan, progress or Progress())
