"""The report as one HTML page that loads nothing else and runs no script."""

import base64
import math
from collections import Counter, defaultdict
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wdc.figures.labels import DELTA_CAVEAT, cause_of
from wdc.figures.trial import confusion_picture, curves_picture, measures_picture
from wdc.records import Bound
from wdc.report import plots
from wdc.report.cells import Cell, read_details
from wdc.report.importance import FEWEST_TRIALS, effects
from wdc.report.tables import MISSING, Table, number, percent
from wdc.sweep import Objective, SweepRecord, SweepTrial, pareto_front, read_file

_MOST_JUDGED = 200
_MOST_CAUSES = 50
_TIME = Objective("speed/seconds", "minimize")


def render_page(sweep: SweepRecord, cells: list[Cell], tables: list[Table]) -> str:
    environment = Environment(
        loader=PackageLoader("wdc.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "percent": percent, "data_uri": _data_uri}
    complete = [trial for trial in sweep.trials if trial.state == "complete"]
    return environment.get_template("index.html.jinja").render(
        sweep=sweep,
        sources=list(dict.fromkeys(str(trial.params.get("data.source")) for trial in sweep.trials)),
        cells=cells,
        tables=tables,
        severity=plots.severity_plot(sweep, cells),
        search=_search(sweep),
        pareto=_pareto(sweep, cells),
        theory=_theory(sweep, cells, complete),
        pictures=_pictures(sweep, cells),
        causes=_causes(sweep.trials),
        caveat=DELTA_CAVEAT,
        missing=MISSING,
        most_panels=plots.MOST_PANELS,
        most_causes=_MOST_CAUSES,
    )


def _search(sweep: SweepRecord) -> dict[str, Any]:
    found = effects(sweep)
    return {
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


def _theory(sweep: SweepRecord, cells: list[Cell], complete: list[SweepTrial]) -> dict[str, Any]:
    """The bounds of the best trials, and of an even sample of the others, since each has a file to be read."""
    measured = [trial for trial in complete if "val/delta_k" in trial.metrics]
    details = {cell.best.trial.key: cell.details for cell in cells if cell.best}
    sample = measured[:: math.ceil(len(measured) / _MOST_JUDGED) or 1]
    details |= {trial.key: read_details(sweep, trial) for trial in sample if trial.key not in details}
    judged = [own.bounds for own in details.values() if own and own.bounds]
    bounds: dict[str, list[Bound]] = defaultdict(list)
    for bound in (bound for own in judged for bound in own):
        bounds[bound.metric].append(bound)
    return {
        "measured": len(measured),
        "judged": len(judged),
        "verdicts": [(own[0], Counter(bound.status for bound in own)) for own in bounds.values()],
        "delta": plots.delta_plot(measured),
        "plot": plots.bounds_plot(bounds),
    }


def _pictures(sweep: SweepRecord, cells: list[Cell]) -> dict[str, dict[str, bytes | None]]:
    """The pictures of as many best trials as can be drawn quickly, those with bounds first."""
    drawable = [(cell.name, cell.best.trial, cell.details) for cell in cells if cell.best and cell.details]
    return {
        name: {
            "curves": curves_picture(trial, details) if "bound/radius" in trial.metrics else None,
            "measures": measures_picture(details) if details.measures else None,
            "confusion": confusion_picture(details),
            "samples": read_file(sweep, trial, "samples.png"),
        }
        for name, trial, details in sorted(drawable, key=lambda item: not item[2].bounds)[: plots.MOST_PANELS]
    }


def _causes(trials: list[SweepTrial]) -> list[tuple[str, list[SweepTrial]]]:
    """Failed trials by the line that names their exception, the commonest first."""
    causes = defaultdict(list)
    for trial in trials:
        if trial.state == "failed":
            causes[cause_of(trial.error or "No cause was recorded.")].append(trial)
    return sorted(causes.items(), key=lambda item: -len(item[1]))


def _data_uri(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "svg+xml"
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
