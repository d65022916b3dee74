"""The report as one HTML page that loads nothing else and runs no script."""

import base64
import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wdc.figures.confusion import confusion_picture
from wdc.figures.labels import DELTA_CAVEAT, cause_of
from wdc.figures.trial import curves_picture, measures_picture
from wdc.records import Bound
from wdc.report import answer, curves, plots
from wdc.report.cells import Cell
from wdc.report.claims import CLAIMS
from wdc.report.contents import Contents
from wdc.report.importance import FEWEST_TRIALS, effects
from wdc.report.matrix import level_tables
from wdc.report.sources import Source
from wdc.report.tables import MISSING, number, percent
from wdc.sweep import Objective, SweepRecord, SweepTrial, pareto_front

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
    sources, cells = contents.sources, contents.cells
    trials = [trial for source in sources for trial in source.sweep.trials]
    return environment.get_template("index.html.jinja").render(
        **vars(contents),
        title=" against ".join(source.name for source in sources),
        data=list(dict.fromkeys(str(trial.params.get("data.source")) for trial in trials)),
        findings=answer.findings(contents.comparisons, contents.conditions),
        caveats=answer.caveats(sources, cells, contents.comparisons),
        levels=level_tables(cells, contents.conditions),
        curves=curves.severity_panels(contents.conditions),
        curve_count=len(curves.severity_curves(contents.conditions)),
        searches=[_search(s, [c for c in cells if c.source is s]) for s in sources if not s.single],
        models={cell: _model(cell) for cell in cells if cell.runs},
        theory=_theory(sources, cells),
        pictures=_pictures(cells),
        causes=_causes(trials),
        claims=CLAIMS,
        caveat=DELTA_CAVEAT,
        missing=MISSING,
        most_curves=curves.MOST_PERTURBATIONS,
        most_panels=plots.MOST_PANELS,
        most_causes=_MOST_CAUSES,
    )


def _model(cell: Cell) -> str | None:
    """What `wdc predict` takes for a cell's best model, quoted for a shell, if the model is still there."""
    folder = cell.runs[0].folder
    return cell.source.run_id or (shlex.quote(str(folder)) if (folder / "model" / "model.json").is_file() else None)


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
        "importance": plots.importance_plot(found),
        "effects": plots.effects_plot(found, sweep.objectives[0].name) if found else None,
    }


def _pareto(sweep: SweepRecord, cells: list[Cell]) -> dict[str, Any]:
    """The front of the sweep's objectives. A single objective is set against time."""
    goals = [*sweep.objectives, _TIME] if len(sweep.objectives) == 1 else sweep.objectives
    fronts = pareto_front(sweep.model_copy(update={"objectives": goals})) if goals else {}
    return {"goals": goals, "fronts": fronts, "plot": plots.pareto_plot(cells, fronts, goals)}


def _theory(sources: Sequence[Source], cells: list[Cell]) -> dict[str, Any]:
    """The bounds of the best trials, and of an even sample of the others, since each has a file to be read."""
    trials = [(source, trial) for source in sources for trial in source.sweep.trials if trial.state == "complete"]
    trials = [(source, trial) for source, trial in trials if "val/delta_k" in trial.metrics]
    measured = [trial for _, trial in trials]
    details = {cell.best.trial.key: cell.details for cell in cells if cell.best}
    sample = trials[:: math.ceil(len(trials) / _MOST_JUDGED) or 1]
    details |= {trial.key: source.run(trial).details for source, trial in sample if trial.key not in details}
    judged = [own.bounds for own in details.values() if own and own.bounds]
    bounds: dict[str, list[Bound]] = defaultdict(list)
    for bound in (bound for own in judged for bound in own):
        bounds[bound.metric].append(bound)
    return {
        "measured": len(measured),
        "judged": len(judged),
        "verdicts": [(own[0], Counter(bound.status for bound in own)) for own in bounds.values()],
        "delta": plots.delta_plot(measured),
        "plots": {
            kind: plots.bounds_plot({name: own for name, own in bounds.items() if own[0].kind == kind})
            for kind in ("guaranteed", "reference")
        },
    }


def _pictures(cells: list[Cell]) -> dict[Cell, dict[str, bytes | None]]:
    """The pictures of as many best trials as can be drawn quickly, those with bounds first."""
    drawable = [(cell, cell.runs[0].trial, cell.details) for cell in cells if cell.details]
    return {
        cell: {
            "curves": curves_picture(trial, details) if trial.epochs and "bound/radius" in trial.metrics else None,
            "measures": measures_picture(details) if details.measures else None,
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
