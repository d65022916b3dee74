"""Try an outside encoder before anything is trained, and recognise it when its model is opened again."""

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from wdc.config.model import ModelConfig
from wdc.data.types import InputSpec
from wdc.errors import UserError
from wdc.models.outside.encoder import OutsideEncoder, examples, outside_encoder
from wdc.models.outside.weights import read_weights, weights_digest
from wdc.plugin import Plugin

_SAMPLED_CHANNELS, _TOLERANCE = 32, 0.02
_passed: set[tuple[object, ...]] = set()


class Signature(BaseModel):
    """What a stored model knows of the user's encoder: the digest of its code, and some features that it gave."""

    digest: str
    features: list[float]


def check_encoder(model: ModelConfig, spec: InputSpec) -> None:
    """Fetch an outside encoder's weights and take it through one training step. Raises a `UserError` if that fails."""
    if not model.outside or (model.timm_name and spec.modality != "image"):
        return
    code = model.encoder.digest if isinstance(model.encoder, Plugin) else model.encoder
    if (case := (code, weights_digest(model), model.input_size, model.freeze, spec.shape)) in _passed:
        return
    with torch.random.fork_rng([]), torch.enable_grad():
        encoder = OutsideEncoder(model, spec)
        if (weights := read_weights(model)) is not None:
            encoder.load_pretrained(weights)
        with encoder.blamed("in a training step"):
            features = encoder(examples(spec))
            if features.requires_grad:
                features.sum().backward()
    if not features.isfinite().all():
        raise UserError(f"model.encoder={model.encoder} gave features that are not finite, before any training.")
    _passed.add(case)


def signature_of(classifier: nn.Module) -> Signature | None:
    """The signature of the user's own encoder in a classifier, if it has one."""
    encoder = outside_encoder(classifier)
    if not encoder or not isinstance(encoder.model.encoder, Plugin):
        return None
    inputs = examples(encoder.spec).to(next(classifier.parameters()).device)
    with torch.no_grad(), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        features: Tensor = encoder.eval()(inputs)[..., :_SAMPLED_CHANNELS]
    summary = torch.cat([features.mean(1), features.std(1)]).nan_to_num()
    return Signature(digest=encoder.model.encoder.digest, features=summary.flatten().tolist())


def require_same_encoder(classifier: nn.Module, stored: Signature | None) -> None:
    """Other code may take the same weights. Its digest alone would not do, since that changes with Python's version."""
    if not stored or not (found := signature_of(classifier)) or found.digest == stored.digest:
        return
    was, now = torch.tensor(stored.features), torch.tensor(found.features)
    if was.shape != now.shape or (was - now).norm() > _TOLERANCE * was.norm():
        raise UserError(
            "This encoder gives other features than the one that the model was trained with. Give that one."
        )
