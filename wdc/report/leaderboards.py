"""Results on a whole corruption benchmark, beside its published rows and with the protocol stated."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from wdc.config import Modality
from wdc.config.presets import COMMON, LEVELS, STAND_INS, links
from wdc.records import Score
from wdc.report.cells import Cell, Estimate, over_seeds
from wdc.report.columns import changed_data, comes_corrupted, data_name, scored_inputs
from wdc.report.predictions import hits
from wdc.report.sources import Run
from wdc.report.tables import MISSING, SEEDS_NOTE, Table, percent
from wdc.roles import FORM


class Benchmark(NamedTuple):
    """`rows` are the published clean accuracy and score of each model."""

    name: str
    score: str
    data: str
    classes: int
    inputs: int
    rows: dict[str, tuple[str, str]]
    origin: str
    caution: str


BENCHMARKS: dict[Modality, Benchmark] = {
    "image": Benchmark(
        "CIFAR-10-C",
        "corrupted (%)",
        "CIFAR-10",
        10,
        10_000,
        {
            "WideResNet-28-10": ("94.8", "73.5"),
            "AugMix on WideResNet-40-2": ("95.1", "88.8"),
            "PRIME on ResNet-18": ("93.1", "89.1"),
            "CARD-Deck, an ensemble": ("96.6", "92.8"),
        },
        "RobustBench",
        "The corrupted accuracy is the mean over the 15 corruptions and their 5 levels.",
    ),
    "cloud": Benchmark(
        "ModelNet-C",
        "mCE",
        "ModelNet40",
        40,
        2468,
        {
            "PointNet": ("90.7", "1.422"),
            "DGCNN": ("92.6", "1.000"),
            "RPC": ("93.0", "0.863"),
            "EPiC on PCT, an ensemble": ("93.4", "0.646"),
            "WOLFMix on GDANet": ("93.4", "0.571"),
            "EPiC with WOLFMix on RPC": ("92.7", "0.501"),
        },
        "ModelNet-C's leaderboard",
        "mCE is the mean, over the 7 corruptions, of a model's error divided by DGCNN's published error on ModelNet40. "
        "Lower is better.",
    ),
}


def leaderboards(cells: Sequence[Cell]) -> list[Table]:
    """A table for each set of inputs on which cells were tested under a whole benchmark."""
    groups = defaultdict(list)
    for cell in cells:
        for modality in BENCHMARKS:
            if cell.runs and (scores := _scores(cell.runs[0], modality)):
                groups[modality, cell.column.data, tuple(score.definition for score in scores)].append(cell)
    return [_table(modality, own) for (modality, _, _), own in groups.items()]


def _scores(run: Run, modality: Modality) -> list[Score]:
    """A run's scores under a benchmark, or none unless it has every corruption at every level."""
    scores = {score.condition: score for score in run.details.scores} if run.details else {}
    names = [f"{name}/{level:g}" for name in COMMON[modality] for level in LEVELS]
    return [scores[name] for name in names] if all(name in scores for name in names) else []


def _table(modality: Modality, cells: list[Cell]) -> Table:
    benchmark, first = BENCHMARKS[modality], cells[0]
    scores = _scores(first.runs[0], modality)
    published = all(score.published for score in scores)
    rows = [
        [cell.trained, _score(cell, modality), percent(cell.estimate("robust/clean")), _overlap(cell, modality)]
        for cell in cells
    ]
    obstacle = _obstacle(first, benchmark, scores[0])
    quoted = [[f"{name} (published)", score, clean, "no"] for name, (clean, score) in benchmark.rows.items()]
    notes = [benchmark.caution, *_protocol(modality, published)]
    if obstacle:
        notes.append(f"The published rows are left out, since {obstacle}.")
        scale = "; ".join(f"{name} {score}" for name, (_, score) in benchmark.rows.items())
        notes.append(f"Your figures cannot be ranked against theirs, which on {benchmark.data} are: {scale}.")
    else:
        notes.append(
            f"The published rows are from {benchmark.origin}, and were not measured here. Your copy of "
            f"{benchmark.data} may be encoded or sampled otherwise than theirs, and their training budgets differ."
        )
    if any(row[-1] != "no" for row in rows):
        notes.append(
            "The benchmark forbids training on its corruptions. “Possibly” marks a model that was trained under "
            "another perturbation, which may resemble one."
            + " The paper's presets do: they add jitter and drop points."
            * (modality == "cloud")
        )
    if any(cell.settings.get("perturb.views", 1) > 1 for cell in cells):
        notes.append("The benchmark allows one view of each input, so a row with several has an easier task.")
    notes += [SEEDS_NOTE] * any(len(cell.runs) > 1 for cell in cells)
    files = "published files" if published else "generated corruptions"
    title = ", ".join(filter(None, [f"{benchmark.name}'s suite", files, first.column.data]))
    header = ["model", benchmark.score, "clean (%)", "trained on a test corruption"]
    return Table(title, header, [rows] if obstacle else [rows, quoted], notes)


def _score(cell: Cell, modality: Modality) -> str:
    if modality == "cloud":
        return _ratio(cell.estimate("robust/mce"))
    runs = filter(None, (_scores(run, modality) for run in cell.runs))
    return percent(over_seeds([sum(score.accuracy for score in scores) / len(scores) for scores in runs]))


def _ratio(estimate: Estimate | None) -> str:
    if estimate is None:
        return MISSING
    return f"{estimate.mean:.3f}" + ("" if estimate.error is None else f" ± {estimate.error:.3f}")


def _overlap(cell: Cell, modality: Modality) -> str:
    """Whether a cell kept the benchmarks' rule that no model is trained on a test corruption."""
    settings = cell.trained_settings
    if cell.outside:
        return "unknown"
    if comes_corrupted(settings):
        return "yes: all of them"
    if cell.trained_clean:
        return "no"
    shared = [name for name in links(settings["perturb.preset"]) if name in COMMON[modality]]
    return f"yes: {', '.join(shared)}" if shared else f"possibly: {cell.training[0]}"


def _protocol(modality: Modality, published: bool) -> list[str]:
    if published:
        return ["The corrupted inputs are the benchmark's published files."]
    return [
        "wdc generated the corruptions from your copy of the test data. Such results are close to those on the "
        "published files, but not the same; test.source reads those files.",
        *(stand_in_note(name) for name in STAND_INS if name in COMMON[modality]),
    ]


def stand_in_note(name: str) -> str:
    return f"wdc's {name} is not the benchmark's. {STAND_INS[name]}"


def _obstacle(cell: Cell, benchmark: Benchmark, score: Score) -> str | None:
    """Why a cell's score is not of the published rows' kind, if it is not."""
    assert cell.details
    answers = hits(cell.runs[0], ((score.definition, 1.0),))
    classes, inputs = len(cell.details.class_names), scored_inputs(cell.runs[0]) if answers is None else len(answers)
    standard = data_name(benchmark.data)
    if not (score.published or standard in data_name(cell.settings["data.source"])):
        return f"they are for {benchmark.data}, and this data's name or folder does not say {standard}"
    if classes != benchmark.classes:
        return f"{benchmark.data} has {benchmark.classes} classes, and this data has {classes}"
    if inputs != benchmark.inputs:
        return f"{benchmark.data} has {benchmark.inputs:,} test inputs, and {inputs:,} were scored here"
    if changed := changed_data(cell.settings, only=FORM):
        return f"{' and '.join(changed)} changed the inputs"
    return None
