"""The baselines: ResNet18 and DenseNet121 for images, PointNet and DGCNN for clouds. Each gives logits."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wdc.models.convolutions import strided_conv
from wdc.models.groups import in_groups
from wdc.models.head import peak
from wdc.models.points import PointBlock

_NEIGHBOURS = 20
_DISTANCES_AT_ONCE = 2**22
_EDGE_VALUES_AT_ONCE = 2**19


def resnet18(channels: int, classes: int, stride: int) -> nn.Module:
    """torchvision's, with a small first convolution and no pooling after it, as is usual for small images."""
    from torchvision import models  # slow to import

    network = models.resnet18(num_classes=classes, zero_init_residual=True)
    network.conv1, network.maxpool = strided_conv(channels, 64, stride), nn.Identity()
    return network


def densenet121(channels: int, classes: int, stride: int) -> nn.Module:
    """torchvision's, with the same stem as `resnet18`."""
    from torchvision import models

    network = models.densenet121(num_classes=classes)
    network.features.conv0, network.features.pool0 = strided_conv(channels, 64, stride), nn.Identity()
    for module in network.modules():
        if isinstance(module, nn.AvgPool2d):
            module.ceil_mode = True  # so that the smallest images keep a pixel
    return network


class PointNet(nn.Module):
    """PointNet (Qi et al., 2017) without its alignment networks. At `width` 64 it has the published sizes."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        sizes = [3, width, width, width, 2 * width, 16 * width]
        self.points = nn.Sequential(*map(PointBlock, sizes, sizes[1:]))
        self.head = _head(16 * width, width, classes, dropout=0.3)

    def forward(self, clouds: Tensor) -> Tensor:
        return self.head(peak(self.points(clouds))[0])


class EdgeConv(nn.Module):
    """max_j W·[x_j − x_i, x_i] over the 20 nearest neighbours in feature space, then BatchNorm and leaky ReLU.

    The map is linear, so it is applied to the points and not to the edges, and the maximum is taken before the
    normalisation. That needs a twentieth of the products and keeps no edge for the backward pass.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.neighbour = nn.Linear(inputs, outputs, bias=False)
        self.own = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        batch, count, _ = features.shape
        starts = count * torch.arange(batch, device=features.device)[:, None, None]
        neighbours = (nearest_neighbours(features) + starts).flatten(0, 1)
        flat = features.flatten(0, 1)
        sent = self.neighbour(flat).float()
        edges = sent.gather(0, _strongest(sent, neighbours)) - sent + self.own(flat)
        return F.leaky_relu_(self.norm(edges), 0.2).unflatten(0, (batch, count))


class DGCNN(nn.Module):
    """DGCNN (Wang et al., 2019) with k = 20. At `width` 64 it has the published sizes."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        sizes = [3, width, width, 2 * width, 4 * width]
        self.edges = nn.ModuleList(map(EdgeConv, sizes, sizes[1:]))
        self.embedding = PointBlock(8 * width, 16 * width, slope=0.2)
        self.head = _head(32 * width, width, classes, dropout=0.5, slope=0.2)

    def forward(self, clouds: Tensor) -> Tensor:
        stages = [clouds]
        for edge in self.edges:
            stages.append(edge(stages[-1]))
        features = self.embedding(torch.cat(stages[1:], -1))
        return self.head(torch.cat([peak(features)[0], features.sum(1) / features.shape[1]], 1))


@torch.no_grad()
def nearest_neighbours(features: Tensor) -> Tensor:
    """Each point's nearest points, itself included, as [B, N, C] -> [B, N, k]. Memory does not grow with N²."""
    count = features.shape[1]
    at_once = _DISTANCES_AT_ONCE * (64 if features.is_cuda else 1)
    found = []
    with torch.autocast(features.device.type, enabled=False):
        for some in in_groups(features.float(), at_once // count**2):
            lengths = some.square().sum(-1)[:, None]
            blocks = (torch.baddbmm(lengths, rows, some.mT, alpha=-2) for rows in some.split(at_once // count, 1))
            found.append(torch.cat([_least(block, min(_NEIGHBOURS, count)) for block in blocks], 1))
    return torch.cat(found)


def _least(values: Tensor, count: int) -> Tensor:
    """The places of the `count` least values along the last axis, in no order.

    A CPU's `topk` is slow and its `amin` is fast. So the values are dealt into groups, and only the `count` groups
    with the least minima are searched, since no other can hold one of them.
    """
    length = values.shape[-1]
    size = round((length / count) ** 0.5)
    if size < 3 or not values.is_cpu or torch.compiler.is_exporting():
        return values.topk(count, largest=False, sorted=False).indices
    size = next((even for even in (size, size + 1, size - 1) if length % even == 0), size)
    dealt = (F.pad(values, [0, -length % size], value=torch.inf) if length % size else values).unflatten(-1, (size, -1))
    groups = dealt.amin(-2).topk(count, largest=False, sorted=False).indices
    candidates = dealt.gather(-1, groups.unsqueeze(-2).expand(*dealt.shape[:-1], -1)).flatten(-2)
    chosen = candidates.topk(count, largest=False, sorted=False).indices
    places = groups.unsqueeze(-2) + torch.arange(size)[:, None] * dealt.shape[-1]
    return places.flatten(-2).gather(-1, chosen).clamp_max_(length - 1)  # padding is chosen only over NaN


@torch.no_grad()
def _strongest(features: Tensor, neighbours: Tensor) -> Tensor:
    """For each point and channel, the neighbour with the largest value, as [N, C] and [N, k] -> [N, C]."""
    at_once = _EDGE_VALUES_AT_ONCE * (1024 if features.is_cuda else 1)
    groups = in_groups(neighbours, at_once // (neighbours.shape[1] * features.shape[1]))
    return torch.cat([some.gather(1, peak(F.embedding(some, features))[1]) for some in groups])


def _head(inputs: int, width: int, classes: int, dropout: float, slope: float = 0.0) -> nn.Module:
    return nn.Sequential(
        PointBlock(inputs, 8 * width, slope=slope),
        nn.Dropout(dropout),
        PointBlock(8 * width, 4 * width, slope=slope),
        nn.Dropout(dropout),
        nn.Linear(4 * width, classes),
    )
