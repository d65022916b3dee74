"""The descriptions of runs, as Markdown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from textwrap import indent

from wdc.figures.labels import (
    cause_of,
    markdown_table,
    markdown_text,
    model_name,
    numbers,
    predict_command,
    preset_name,
    replay_command,
)
from wdc.records import Standing, TrialRecord
from wdc.tracking.redact import redact, redact_message

HEADLINES = {"val/accuracy": "validation", "test/accuracy": "test", "robust/mean": "robust"}
_LONGEST_NAME = 200
_LONGEST_TABLE = 4000  # characters, of the 5000 that every MLflow server takes in a tag


def describe_trial(trial: TrialRecord, nested: bool, standing: Standing, run_id: str) -> str:
    """What a trial is and how it ended, with the commands that replay it and predict with it."""
    sentences = [_subject(trial, nested), _outcome(trial), _place(standing)]
    commands = {"To train it again:": replay_command(trial.settings, run_id)}
    if trial.state in ("complete", "pruned"):
        commands["To predict with it:"] = predict_command(trial.settings, run_id)
    blocks = [f"{purpose}\n\n{indent(redact(command), '    ')}" for purpose, command in commands.items()]
    return "\n\n".join([markdown_text(redact(" ".join(sentences))), *blocks])


def describe_sweep(trials: Sequence[TrialRecord], best: Mapping[str, TrialRecord], tied: Mapping[str, Standing]) -> str:
    """How many trials ended in which way, and a table of the winners."""
    counts = Counter(trial.state for trial in trials)
    summary = ", ".join(f"{count} {state}" for state, count in sorted(counts.items())) or "none yet"
    rows = [
        [
            cell,
            f"#{trial.number}" + (f", tied with {numbers(others)}" if others else ""),
            *(f"{trial.metrics[name]:.1%}" if name in trial.metrics else "" for name in HEADLINES),
        ]
        for cell, trial in best.items()
        for others in [tied.get(trial.key, Standing()).tied_with]
    ]
    table = markdown_table(["cell", "best trial", *HEADLINES.values()], rows) if rows else ""
    if len(table) > _LONGEST_TABLE:
        table = table[:_LONGEST_TABLE].rpartition("\n")[0] + "\n\nsummary.json has the other cells."
    return f"Trials: {summary}.\n\n{table}"


def _subject(trial: TrialRecord, nested: bool) -> str:
    params = trial.params
    severity = params.get("perturb.train_severity")
    severity = params["perturb.severity"] if severity is None else severity
    under = "" if preset_name(params) == "none" or not severity else f" under {preset_name(params)} ×{severity:g}"
    who = f"Trial {trial.number}, in the cell “{redact(trial.cell)[:_LONGEST_NAME]}”," if nested else "This run"
    return (
        f"{who} trains {model_name(params)} on {PurePath(redact(params['data.source'])).name[:_LONGEST_NAME]}{under}."
    )


def _outcome(trial: TrialRecord) -> str:
    epoch = trial.epochs[-1].epoch if trial.epochs else 0
    planned = "" if trial.params["train.seconds"] else f" of {trial.params['train.epochs']}"
    when = f"after epoch {epoch}{planned}" if epoch else "before its first epoch ended"
    if trial.state == "complete":
        scores = [f"{trial.metrics[name]:.1%} {word}" for name, word in HEADLINES.items() if name in trial.metrics]
        return f"It was complete {when}, with these accuracies: {', '.join(scores)}."
    if trial.state == "pruned":
        reason = trial.pruned_because or "it was behind the other trials of its cell"
        return f"It was pruned {when}, because {reason}. Nothing went wrong: it keeps its model, but was not tested."
    if trial.state == "failed":
        return f"It failed {when}, with: {cause_of(redact_message(trial.error or 'no recorded cause'))}"
    if trial.state == "interrupted":
        return f"It was interrupted {when}, and goes on when the same command is run again."
    return "It is running."


def _place(standing: Standing) -> str:
    others = numbers(standing.tied_with)
    if standing.best:
        return f"It is its cell's best trial{f', tied with {others}, and wins by being the earliest' * bool(others)}."
    return f"It is tied for the lead of its cell with {others}, and the earliest trial wins." * bool(others)
