"""The automatic settings of a model with an outside encoder. Choosing them runs none of the user's code."""

from typing import Any

from wdc.config import Config
from wdc.data.types import Data
from wdc.errors import UserError
from wdc.models.outside.timm_models import description

_TIMM_BATCH = 32


def outside_defaults(config: Config, data: Data) -> dict[str, Any]:
    """AdamW, at a learning rate that keeps what pretrained weights know."""
    model, name = config.model, config.model.timm_name
    if data.spec.modality == "cloud" and (name or model.input_size):
        culprit = f"model.encoder={model.encoder}" if name else "model.input_size"
        raise UserError(f"{culprit} is for images, and this data has clouds.")
    chosen: dict[str, Any] = {"model.pretrained": model.is_pretrained}
    if name:
        chosen["model.input_size"] = description(name).input_size[-1]
        chosen["train.batch_size"] = max(2, min(_TIMM_BATCH, len(data.train) // 8))
    if model.fine_tuned:
        # Transformers, which are the models of a fixed input size, forget soonest.
        chosen["train.lr"] = 5e-4 if name and not description(name).fixed_input_size else 1e-4
    elif name and config.train.optimizer != "muon":
        chosen["train.lr"] = 1e-3
    return chosen
