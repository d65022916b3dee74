"""The block that trunks and baselines apply to each point."""

import torch.nn.functional as F
from torch import Tensor, nn


class PointBlock(nn.Module):
    """A linear map of each point, BatchNorm and an activation, with a shortcut on request."""

    def __init__(self, inputs: int, outputs: int, shortcut: bool = False, slope: float = 0.0) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)
        self.shortcut, self.slope = shortcut, slope

    def forward(self, features: Tensor) -> Tensor:
        change = F.leaky_relu_(self.norm(self.linear(features.flatten(0, -2))), self.slope)
        change = change.unflatten(0, features.shape[:-1])
        return features + change if self.shortcut else change
