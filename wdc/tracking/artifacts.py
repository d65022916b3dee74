"""The files that a finished run gets: its model, made loadable by MLflow, and its figures."""

import json
import platform
from collections.abc import Mapping

from wdc.records import Details, TrialRecord
from wdc.tracking.content import Files
from wdc.tracking.internals import CHECKS_ITS_OWN_INPUTS
from wdc.tracking.provenance import versions
from wdc.tracking.redact import redact

_REQUIREMENTS = ("wdc", "torch", "torchvision", "mlflow")
_INPUTS = [{"type": "string", "name": "file", "required": True}]
_OUTPUTS = [
    {"type": "string", "name": "label", "required": True},
    {"type": "double", "name": "probability", "required": True},
    {"type": "double", "name": "certified_radius", "required": False},
    {"type": "string", "name": "file", "required": False},
]


def trial_files(trial: TrialRecord, given: Files) -> dict[str, bytes]:
    """The trial's own files, and what is derived from them."""
    files = {name: redact(data.decode()).encode() if name.endswith(".json") else data for name, data in given().items()}
    if "model/model.json" in files:
        files |= _pyfunc_files(uses_timm=str(trial.params.get("model.encoder")).startswith("timm:"))
    if "details.json" in files:
        from wdc.figures.confusion import confusion_picture
        from wdc.figures.trial import bounds_picture

        details = Details.model_validate_json(files["details.json"])
        files["confusion.svg"] = confusion_picture(details)
        if "bound/radius" in trial.metrics:
            files["bounds.svg"] = bounds_picture(trial, details)
    return files


def sweep_files(best: Mapping[str, TrialRecord]) -> dict[str, bytes]:
    """The figures of a parent run."""
    from wdc.figures.cells import accuracy_picture, learning_picture

    return {"best_by_cell.svg": accuracy_picture(best), "learning_curves.svg": learning_picture(best)}


def _pyfunc_files(uses_timm: bool) -> dict[str, bytes]:
    """What MLflow needs to load the model."""
    flavor = {
        "loader_module": "wdc.tracking.pyfunc",
        "python_version": platform.python_version(),
        "config": {"encoder": None},  # for `load_model(..., model_config=...)` to name the user's own encoder
    }
    needed = (*_REQUIREMENTS, "timm") if uses_timm else _REQUIREMENTS
    pins = [f"{name}=={version.partition('+')[0]}\n" for name, version in versions().items() if name in needed]
    signature = {"inputs": json.dumps(_INPUTS), "outputs": json.dumps(_OUTPUTS)}
    card = {"flavors": {"python_function": flavor}, "signature": signature} | CHECKS_ITS_OWN_INPUTS
    return {
        "model/MLmodel": json.dumps(card, indent=2).encode(),  # JSON is YAML
        "model/requirements.txt": "".join(pins).encode(),
    }
