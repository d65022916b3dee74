"""What trials, models and perturbations are called wherever they are shown."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from wdc.config import Config
from wdc.config.stored import functions_of
from wdc.models.catalogue import MODELS

DELTA_CAVEAT = "√δ_k bounds the mean Bures distance, not the true W2."
_MOST_NAMED = 10


def model_name(params: Mapping[str, Any]) -> str:
    """The kind of model, with its encoder if it has a choice of them, and whatever is unusual about that."""
    kind, encoder = str(params.get("model.kind", "model")), params.get("model.encoder")
    if not (encoder and kind in MODELS and MODELS[kind].has_encoder):
        return kind
    pooling = None if MODELS[kind].wasserstein else params.get("model.pooling")
    marks = {
        "frozen": params.get("model.freeze"),
        "from scratch": encoder.startswith("timm:") and params.get("model.pretrained") is False,
        f"{pooling}-pooled": pooling not in (None, Config().model.pooling),
    }
    shown = encoder if encoder.startswith("timm:") else PurePath(encoder).name
    return " ".join([kind, shown, *(mark for mark, holds in marks.items() if holds)])


def views_mark(params: Mapping[str, Any]) -> str:
    """Several views of an input make the task easier, so such a result is never shown unmarked."""
    views = params.get("perturb.views") or 1
    return f"{views} views" if views > 1 else ""


def cell_title(cell: str, params: Mapping[str, Any]) -> str:
    """A cell's name, with its views if it has several."""
    return f"{cell} ({mark})" if (mark := views_mark(params)) else cell


def short_cells(cells: Iterable[str]) -> dict[str, str]:
    """Cells' names without the folders of their paths or the scopes of their functions, if they still differ then."""
    short = {cell: re.sub(r"(?<==)(?:[^=]*/(?=[^ ])|[\w.]+:\S*<locals>\.)", "", cell) for cell in cells}
    return short if len(set(short.values())) == len(short) else {cell: cell for cell in short}


def preset_name(params: Mapping[str, Any]) -> str:
    """The preset, or the name of the user's own perturbation."""
    function = params.get("perturb.function")
    return str(function).rpartition(":")[2] if function else str(params.get("perturb.preset", "none"))


def trial_name(params: Mapping[str, Any]) -> str:
    """For example `crop24 ×0.5 deepwdc gated d32 random r3`."""
    preset = preset_name(params)
    words = [preset, "" if preset == "none" else f"×{params.get('perturb.severity', 1):g}", views_mark(params)]
    words.append(model_name(params))
    if (kind := MODELS.get(params.get("model.kind", ""))) and kind.wasserstein:
        forms = {"model.feature_dim": "d{}", "target.family": "{}", "target.rank": "r{}"}
        words += [form.format(params[name]) for name, form in forms.items() if params.get(name)]
    if seed := params.get("train.seed"):
        words.append(f"seed {seed}")
    return " ".join(filter(None, words))


def replay_command(settings: Mapping[str, Any], run_id: str | None) -> str:
    """The command that trains a trial again in one process, from its MLflow run or else from its settings."""
    if run_id:  # a record never runs code by itself, so the user's functions must be named again
        named = {name: settings[name] for name in functions_of(Config.build(settings))}
    else:
        usual = Config().flat() | {"train.workers": settings.get("train.workers")}
        named = {name: value for name, value in settings.items() if value != usual.get(name, value)}
    words = [f"{name}={'auto' if value is None else value}" for name, value in named.items()]
    return shlex.join(["wdc", "train", *(["--from-run", run_id] if run_id else []), *words])


def predict_command(settings: Mapping[str, Any], model: str) -> str:
    """The command that labels files with a stored model. The user's own encoder must be named again."""
    encoder = functions_of(Config.build(settings)).get("model.encoder")
    return shlex.join(["wdc", "predict", model, "YOUR_FILES", *([f"model.encoder={encoder.name}"] if encoder else [])])


def numbers(trials: Sequence[int]) -> str:
    """For example `#3, #5`."""
    named = ", ".join(f"#{number}" for number in trials[:_MOST_NAMED])
    return f"{named} and {len(trials) - _MOST_NAMED} more" if len(trials) > _MOST_NAMED else named


def cause_of(error: str) -> str:
    """An error in one line: a message's first, or the one after a traceback's last frame."""
    message = re.split(r'(?m)^ +File ".*\n(?: .*\n)*', error.strip())[-1]
    return message.strip().partition("\n")[0][:300]


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table in which every cell is plain text."""
    lines = [[markdown_text(cell) for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def markdown_text(text: str) -> str:
    """One line of Markdown that renders as `text`."""
    escaped = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
