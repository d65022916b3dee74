"""The paper's encoder (section 4.3): blocks of 1×1 convolution, InstanceNorm and ReLU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_CACHED_VALUES = 2**17


class PointwiseBlocks(nn.Module):
    """The blocks, as [B, N, inputs] -> [B, N, width].

    InstanceNorm couples no two inputs, so on a CPU a few inputs at a time go through all the blocks while they are
    in cache. Laid out as [points, inputs × channels], a block is one matrix product and one `batch_norm`.
    """

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width if index else inputs, width, bias=False) for index in range(depth))
        self.gains = nn.Parameter(torch.ones(depth, width))
        self.biases = nn.Parameter(torch.zeros(depth, width))

    def forward(self, points: Tensor) -> Tensor:
        batch, count, _ = points.shape
        group = batch if points.is_cuda else max(1, _CACHED_VALUES // (count * self.gains.shape[1]))
        return torch.cat([self._through_blocks(some) for some in points.split(group)])

    def _through_blocks(self, points: Tensor) -> Tensor:
        batch, count, _ = points.shape
        features = points.transpose(0, 1).reshape(count * batch, -1)
        for layer, gain, bias in zip(
            self.layers, self.gains.repeat(1, batch), self.biases.repeat(1, batch), strict=True
        ):
            mixed = layer(features.view(count * batch, -1)).view(count, -1)
            features = F.batch_norm(mixed, None, None, gain, bias, training=True).relu_()
        return features.view(count, batch, -1).transpose(0, 1)
