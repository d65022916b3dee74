"""Make a head indifferent to the scale and the offset of an unknown backbone's features."""

import torch
from torch import Tensor, nn

_MOMENTUM = 0.1
_QUIET = 0.1
_TINY = 1e-20


class StandardFeatures(nn.Module):
    """Standardise each channel of [B, N, channels]: by the batch in training, and by running averages after it.

    BatchNorm has a scale of its own, in its ε and in the averages that it starts from. Here ε is a share of the
    typical variance, which also keeps a channel that seldom fires from being blown up, and the first batch replaces
    the starting averages.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.running_mean, self.running_var = nn.Buffer(torch.zeros(channels)), nn.Buffer(torch.ones(channels))
        self.batches = nn.Buffer(torch.zeros(()))

    def forward(self, features: Tensor) -> Tensor:
        features = features.to(self.running_mean.dtype)
        mean: Tensor = self.running_mean
        variance: Tensor = self.running_var
        if self.training:
            mean = features.mean((0, 1))
            variance = (features - mean).square().mean((0, 1))
            weight = self.batches.add_(1).reciprocal().clamp_min(_MOMENTUM)
            self.running_mean.lerp_(mean.detach(), weight)
            self.running_var.lerp_(variance.detach(), weight)
            if features.shape[0] == 1:  # its own mean is what tells an input from the others
                mean = self.running_mean
        variance = variance + _TINY
        return (features - mean) * (variance + _QUIET * variance.sqrt().mean().square()).rsqrt()
