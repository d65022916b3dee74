"""The stored forms of models and checkpoints: safetensors, with versioned JSON beside or inside them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from pydantic import BaseModel, Field
from safetensors import SafetensorError
from torch import Tensor

from wdc.config.stored import migrate
from wdc.data.types import InputSpec
from wdc.errors import UserError
from wdc.models.outside.checks import Signature
from wdc.records import EpochRecord

_VERSIONS = {"model": 2, "checkpoint": 1}
_HEADER = "header"


class ModelCard(BaseModel):
    """`model.json`: all that is needed, beside the weights, to rebuild a model and prepare its inputs."""

    format_version: int = _VERSIONS["model"]
    class_names: list[str]
    spec: InputSpec
    params: dict[str, Any]
    data_fingerprint: str
    temperature: float = Field(1.0, gt=0, allow_inf_nan=False)
    own_encoder: Signature | None = None


class Progress(BaseModel):
    """The part of a checkpoint that is not tensors."""

    format_version: int = _VERSIONS["checkpoint"]
    history: list[EpochRecord] = []
    steps: int = 0
    seconds: float = 0.0
    done: bool = False


@dataclass(frozen=True)
class StoredModel:
    """`seen` has a digest of each input that it was trained or validated on. A format 1 model has none."""

    card: ModelCard
    weights: Mapping[str, Tensor]
    seen: np.ndarray | None

    def files(self) -> dict[str, bytes]:
        files = {"model.json": self.card.model_dump_json(indent=1).encode(), "model.safetensors": _save(self.weights)}
        return files if self.seen is None else files | {"seen.safetensors": safetensors.numpy.save({"seen": self.seen})}


def read_model(folder: Path) -> StoredModel:
    """Read a model's folder, or the folder of a run that holds one."""
    if (folder / "model" / "model.json").exists():
        folder = folder / "model"
    try:
        content = _versioned((folder / "model.json").read_bytes(), "model")
        if content["format_version"] == 1:
            content["spec"] = {"modality": content["modality"], "shape": content["shape"]}
        card = ModelCard.model_validate(content | {"params": migrate(content["params"])})
        seen = folder / "seen.safetensors"
        return StoredModel(
            card,
            safetensors.torch.load((folder / "model.safetensors").read_bytes()),
            safetensors.numpy.load(seen.read_bytes())["seen"] if card.format_version > 1 else None,
        )
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise UserError(f"Cannot read a model in {folder}: {error}") from error


def pack_checkpoint(progress: Progress, tensors: Mapping[str, Tensor]) -> bytes:
    header = torch.frombuffer(bytearray(progress.model_dump_json().encode()), dtype=torch.uint8)
    return _save({_HEADER: header, **tensors})


def unpack_checkpoint(blob: bytes) -> tuple[Progress, dict[str, Tensor]] | None:
    """A checkpoint's two parts, or None if it is damaged. One from a later release is refused, and so is kept."""
    try:
        tensors = safetensors.torch.load(blob)
        return Progress.model_validate(_versioned(tensors.pop(_HEADER).numpy().tobytes(), "checkpoint")), tensors
    except UserError:
        raise
    except (KeyError, ValueError, SafetensorError):
        return None


def _save(tensors: Mapping[str, Tensor]) -> bytes:
    """Each tensor is copied, since safetensors refuses two that share their memory, as tied weights do."""
    layout = torch.contiguous_format
    return safetensors.torch.save(
        {name: tensor.detach().to("cpu", copy=True, memory_format=layout) for name, tensor in tensors.items()}
    )


def _versioned(text: bytes, what: str) -> Any:
    content = json.loads(text)
    version = content.get("format_version") if isinstance(content, dict) else None
    if version not in range(1, _VERSIONS[what] + 1):
        raise UserError(f"this release reads {what} formats up to {_VERSIONS[what]}, not {version}; upgrade wdc")
    return content
