"""The report as one HTML page that loads nothing else and runs no script."""

import base64
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wdc.figures.claims import claim_of, measured_text, saw_none
from wdc.figures.confusion import confusion_picture
from wdc.figures.labels import DELTA_CAVEAT, cause_of, numbers, predict_command
from wdc.figures.trial import curve_pictures, measure_picture, tail_picture
from wdc.report import answer, curves, plots
from wdc.report.cells import Cell
from wdc.report.contents import Contents
from wdc.report.importance import FEWEST_TRIALS, effects
from wdc.report.matrix import level_tables
from wdc.report.sources import Source
from wdc.report.tables import MISSING, number, percent
from wdc.sweep import Objective, SweepRecord, SweepTrial, pareto_front
from wdc.sweep.record.results import standings

_MOST_JUDGED = 200
_MOST_CAUSES = 50
_TIME = Objective("speed/seconds", "minimize")


def render_page(contents: Contents) -> str:
    environment = Environment(
        loader=PackageLoader("wdc.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": percent, "data_uri": _data_uri, "shade": _shade}
    environment.filters |= {"claim": claim_of, "measured": measured_text, "numbers": numbers}
    sources, cells = contents.sources, contents.cells
    trials = [trial for source in sources for trial in source.sweep.trials]
    return environment.get_template("index.html.jinja").render(
        **vars(contents),
        title=" against ".join(source.name for source in sources),
        subject=answer.subject(cells, contents.conditions),
        standings={key: standing for source in sources for key, standing in standings(source.sweep).items()},
        findings=answer.findings(contents.comparisons, contents.conditions),
        caveats=answer.caveats(sources, cells, contents.comparisons),
        levels=level_tables(cells, contents.conditions),
        curves=curves.severity_panels(contents.conditions),
        curve_count=len(curves.severity_curves(contents.conditions)),
        searches=[_search(s, [c for c in cells if c.source is s]) for s in sources if not s.single],
        models={cell: _predicting(cell) for cell in cells if cell.runs},
        theory=_theory(sources, cells),
        pictures=_pictures(cells),
        causes=_causes(trials),
        caveat=DELTA_CAVEAT,
        missing=MISSING,
        most_curves=curves.MOST_PERTURBATIONS,
        most_panels=plots.MOST_PANELS,
        most_causes=_MOST_CAUSES,
    )


def _predicting(cell: Cell) -> str | None:
    """The command that predicts with a cell's best model, if the model is still there."""
    folder = cell.runs[0].folder
    model = cell.source.run_id or (str(folder) if (folder / "model" / "model.json").is_file() else None)
    return model and predict_command(cell.settings, model)


def _search(source: Source, cells: list[Cell]) -> dict[str, Any]:
    sweep = source.sweep
    found = effects(sweep)
    return {
        "sweep": sweep,
        "cells": cells,
        "pareto": _pareto(sweep, cells),
        "count": max((len(effect.leads) for effect in found), default=0),
        "distinct": len({repr(sorted(trial.choices.items())) for trial in sweep.trials if trial.state == "complete"}),
        "fewest": FEWEST_TRIALS,
        "importance": plots.importance_plots(found, sweep.objectives[0].name) if found else {},
    }


def _pareto(sweep: SweepRecord, cells: list[Cell]) -> dict[str, Any]:
    """The front of the sweep's objectives. A single objective is set against time."""
    goals = [*sweep.objectives, _TIME] if len(sweep.objectives) == 1 else sweep.objectives
    fronts = pareto_front(sweep.model_copy(update={"objectives": goals})) if goals else {}
    return {"goals": goals, "fronts": fronts, "plots": plots.pareto_plots(cells, fronts, goals)}


def _theory(sources: Sequence[Source], cells: list[Cell]) -> dict[str, Any]:
    """The bounds of the best trials, and of an even sample of the others, since each has a file to be read."""
    trials = [(source, trial) for source in sources for trial in source.sweep.trials if trial.state == "complete"]
    trials = [(source, trial) for source, trial in trials if "val/delta_k" in trial.metrics]
    measured = [trial for _, trial in trials]
    runs = {cell.runs[0].trial.key: cell.runs[0] for cell in cells if cell.runs}
    sample = trials[:: math.ceil(len(trials) / _MOST_JUDGED) or 1]
    runs |= {trial.key: source.run(trial) for source, trial in sample if trial.key not in runs}
    judged = [(run.trial.metrics, run.details.bounds) for run in runs.values() if run.details and run.details.bounds]
    bounds: dict[str, list[plots.Judged]] = defaultdict(list)
    for metrics, own in judged:
        for bound in own:
            bounds[bound.metric].append(plots.Judged(bound, saw_none(bound, metrics)))
    return {
        "measured": len(measured),
        "judged": len(judged),
        "verdicts": [(each[0].bound, Counter(bound.status for bound, _ in each)) for each in bounds.values()],
        "delta": plots.delta_plots(measured),
        "plots": {
            kind: plots.bounds_plots(each for each in bounds.values() if each[0].bound.kind == kind)
            for kind in ("guaranteed", "reference")
        },
    }


def _pictures(cells: list[Cell]) -> dict[Cell, dict[str, Any]]:
    """The pictures of as many best trials as can be drawn quickly, those with bounds first."""
    drawable = [(cell, cell.runs[0].trial, cell.details) for cell in cells if cell.details]
    return {
        cell: {
            "curves": curve_pictures(trial, details) if trial.epochs and "bound/radius" in trial.metrics else {},
            "tail": tail_picture(trial, details),
            "measures": {
                f"A label measure of {name}": measure_picture(measure, name)
                for measure in details.measures
                for name in [details.class_names[measure["label"]]]
            },
            "confusion": confusion_picture(details),
            "samples": samples.read_bytes() if (samples := cell.runs[0].folder / "samples.png").is_file() else None,
        }
        for cell, trial, details in sorted(drawable, key=lambda item: not item[2].bounds)[: plots.MOST_PANELS]
    }


def _causes(trials: list[SweepTrial]) -> list[tuple[str, list[SweepTrial]]]:
    """Failed trials by the line that names their exception, the commonest first."""
    causes = defaultdict(list)
    for trial in trials:
        if trial.state == "failed":
            causes[cause_of(trial.error or "No cause was recorded.")].append(trial)
    return sorted(causes.items(), key=lambda item: -len(item[1]))


def _shade(accuracy: float) -> str:
    """A background that deepens with accuracy, and under which dark text stays readable."""
    return f"rgb(0 114 178 / {0.5 * accuracy**2:.0%})"


def _data_uri(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "svg+xml"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
