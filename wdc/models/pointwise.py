"""The paper's encoder (section 4.3): blocks of 1×1 convolution, InstanceNorm and ReLU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wdc.models.groups import in_groups

_VALUES_PER_THREAD = 2**18


class PointwiseBlocks(nn.Module):
    """The blocks, as [B, N, inputs] -> [B, N, width].

    InstanceNorm couples no two inputs, so on a CPU a few inputs at a time go through all the blocks while they are
    in cache. A block is one batched product and one `group_norm`, which is InstanceNorm with a faster kernel.
    """

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(width if index else inputs, width, bias=False) for index in range(depth))
        self.gains = nn.Parameter(torch.ones(depth, width))
        self.biases = nn.Parameter(torch.zeros(depth, width))

    def forward(self, points: Tensor) -> Tensor:
        batch, count, _ = points.shape
        width = self.gains.shape[1]
        whole = points.is_cuda or torch.compiler.is_compiling()
        group = batch if whole else torch.get_num_threads() * max(1, _VALUES_PER_THREAD // (count * width))
        blocks = list(zip(self.layers, self.gains, self.biases, strict=True))
        outputs = []
        for features in in_groups(points.mT, group):
            for layer, gain, bias in blocks:
                mixed = torch.bmm(layer.get_parameter("weight").expand(features.shape[0], -1, -1), features)
                features = F.group_norm(mixed, width, gain, bias).relu_()
            outputs.append(features)
        return torch.cat(outputs).mT
