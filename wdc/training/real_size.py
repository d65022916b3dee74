"""Keep photographs large for the models that were made for large ones. wdc's own do well on 64 pixels."""

from wdc.config import Config
from wdc.config.model import ModelConfig
from wdc.data.loading import open_entry
from wdc.data.locating import NAMES, locate
from wdc.models.outside.timm_models import description

PHOTOGRAPH, LARGEST = 224, 1024


def side_wanted(model: ModelConfig) -> int:
    """The side up to which a model's encoder has a use for the pixels, or 0 if the usual limit suits it."""
    side = model.input_size or (description(model.timm_name).input_size[-1] if model.timm_name else 0)
    return min(max(side, PHOTOGRAPH), LARGEST) if side and model.outside else 0


def at_real_size(config: Config, side: int) -> Config:
    """The settings with `data.max_side` raised to `side`, unless the user chose a size.

    Small images keep their settings, so that their results share a report's column with those of other models.
    """
    if not side or config.data.image_size or "data.max_side" in config.given() or config.data.source in NAMES:
        return config
    larger = config.updated({"data.max_side": side})
    spec = open_entry(locate(larger.data)).spec
    return larger if spec.modality == "image" and max(spec.shape[1:]) > config.data.max_side else config
