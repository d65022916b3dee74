"""A timm model as an encoder. Building one needs no network, and its pretrained weights are put in afterwards."""

from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from wdc.errors import UserError
from wdc.models.outside.resize import resize
from wdc.settings import nearest


@cache
def description(name: str) -> Any:
    """timm's `PretrainedCfg` of a model: where its weights are, and the inputs that they were trained on."""
    if not find_spec("timm"):
        raise UserError(f"model.encoder=timm:{name} needs timm. Install wdc's extra `timm`: pip install '.[timm]'")
    import timm

    tagged = timm.list_models(include_tags=True)
    if name not in tagged and name not in timm.list_models():
        guess = nearest(name, tagged if "." in name else timm.list_models())
        raise UserError(f"timm has no model {name}. Did you mean model.encoder=timm:{guess}?")
    return timm.models.get_pretrained_cfg(name) or timm.models.PretrainedCfg()


class TimmFeatures(nn.Module):
    """From images in [0, 1] to the model's last features, with the channels last."""

    def __init__(self, name: str, shape: tuple[int, ...], side: int) -> None:
        super().__init__()
        self.name, self.side, self.channels = name, side, 3 if shape[0] == 1 else shape[0]
        known = description(name)
        self.resize = resize(shape, side, "bilinear" if known.interpolation == "bilinear" else "bicubic")
        # Grey images take three channels from these by broadcasting. Other bands share the mean of the colours' values.
        mean, std = torch.tensor([known.mean, known.std])[..., None, None]
        if len(mean) != self.channels:
            mean, std = mean.mean().repeat(self.channels, 1, 1), std.mean().repeat(self.channels, 1, 1)
        self.mean, self.std = nn.Buffer(mean.clone()), nn.Buffer(std.clone())
        self.network = self._create(num_classes=0)

    def forward(self, images: Tensor) -> Tensor:
        inputs = (self.resize(images) - self.mean) / self.std
        features = self.network.forward_features(inputs.contiguous(memory_format=torch.channels_last))
        if not isinstance(features, Tensor):
            return features
        if features.ndim == 4:
            return features if getattr(self.network, "output_fmt", None) == "NHWC" else features.movedim(1, -1)
        if features.ndim == 3 and (extra := getattr(self.network, "num_prefix_tokens", 0)):
            # The class token is no position, but it holds most of what the model knows. Each patch gets a copy.
            patches = features[:, extra:]
            return torch.cat([patches, features[:, :1].expand_as(patches)], -1)
        return features

    def load_pretrained(self, weights: Mapping[str, Tensor]) -> None:
        """timm adapts the weights to the size and the channels. It checks their names only for a whole classifier."""
        layers = description(self.name).classifier or ()
        starts = tuple(f"{layer}." for layer in ([layers] if isinstance(layers, str) else layers))
        blank = {name: value for name, value in self._create().state_dict().items() if name.startswith(starts)}
        source = {"state_dict": dict(weights) | blank, "label_offset": 0}
        adapted = self._create(pretrained=True, pretrained_cfg_overlay=source).state_dict()
        self.network.load_state_dict({name: adapted[name] for name in self.network.state_dict()})

    def _create(self, **options: Any) -> Any:
        import timm

        size = self.side if description(self.name).fixed_input_size else None
        return timm.create_model(self.name, in_chans=self.channels, img_size=size, **options)
