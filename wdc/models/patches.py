"""A cloud as a few overlapping patches of its surface, and the trunk that reads them.

A patch is described by the moments of the points near its centre. Moments average noise away, need no grid of fixed
directions, and stay as they are when a distant part of the cloud is lost.
"""

import torch
from torch import Tensor, nn

from wdc.models.groups import in_groups
from wdc.models.points import PointBlock

_SIDE, _REACH = 16, 2.0  # of the grid that density is counted in, for clouds of unit root-mean-square radius
_POINTS_PER_FULL_CELL = 3 / 1024
_PATCHES_IN_TRAINING, _PATCHES = 24, 128
_SQUARINGS = (1, 2)  # a point at distance r counts (1 − r²)² in the wide view of a patch, and (1 − r²)⁸ in the narrow
_WOBBLE = 0.08
_VALUES_AT_ONCE = 2**20


class Patches(nn.Module):
    """Standardised clouds [B, N, 3] -> [B, patches, channels]. The order of the points does not matter.

    Every part of the surface counts alike however densely it is sampled, and stray points hardly count.
    Training takes fewer patches, at random, and shifts and scales the frame a little, as the loss of a part would.
    """

    channels = 4 + 14 * len(_SQUARINGS)

    def __init__(self) -> None:
        super().__init__()
        self.curve = nn.Buffer(_z_curve(), persistent=False)
        powers = 2 ** torch.tensor(_SQUARINGS).cumsum(0)
        self.spreads = nn.Buffer((2 * powers + 5).rsqrt()[:, None, None], persistent=False)  # of a solid, by axis

    def forward(self, clouds: Tensor) -> Tensor:
        count = _PATCHES_IN_TRAINING if self.training else _PATCHES
        group = _VALUES_AT_ONCE * (1 if clouds.is_cpu else 256) // (count * clouds.shape[1])
        with torch.autocast(clouds.device.type, enabled=False):
            parts = [self._moments(some.mT.contiguous(), count) for some in in_groups(clouds, group)]
            return self._describe(*map(torch.cat, zip(*parts, strict=True)))

    def _moments(self, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """From points [B, 3, N] to centres [B, 3, count], and the sums [B, views, 10, count] of 1, x, x² and xy."""
        cells, ones = self._cells(points), torch.ones_like(points[:, :1])
        held = _totals(ones, cells)
        masses = _masses(held, points.shape[2])
        running = masses.cumsum(2)
        weights = masses.gather(2, cells) / (held.gather(2, cells) * running[..., -1:])
        points = self._framed(points, weights)
        chosen = self._spaced(running, count)
        centres = _totals(points, cells).gather(2, chosen.expand(-1, 3, -1)) / held.gather(2, chosen).clamp_min(1)

        monomials = torch.cat([ones, points, points.square(), points * points.roll(1, 1)], 1)
        terms = torch.cat([1 - centres.square().sum(1, keepdim=True), 2 * centres, -torch.ones_like(centres)], 1)
        nearness, weighted, sums = (terms.mT @ monomials[:, :7]).relu_(), monomials * weights, []
        for squarings in _SQUARINGS:
            for _ in range(squarings):
                nearness = nearness.square() if nearness.requires_grad else nearness.square_()
            sums.append(weighted @ nearness.mT)
        return centres, torch.stack(sums, 1)

    def _cells(self, points: Tensor) -> Tensor:
        """Each point's cell [B, 1, N], by its place on the curve."""
        steps = points.detach().mul(_SIDE / 2 / _REACH).add_(_SIDE / 2).nan_to_num_().clamp_(0, _SIDE - 1).floor_()
        x, y, z = steps.split(1, 1)
        return self.curve[x.add(y, alpha=_SIDE).add_(z, alpha=_SIDE**2).long()]

    def _framed(self, points: Tensor, weights: Tensor) -> Tensor:
        """Standardise again, now by the surface and not by the points."""
        points = points - points @ weights.mT
        points = points * (points.square() @ weights.mT).sum(1, keepdim=True).clamp_min(1e-12).rsqrt()
        if not self.training:
            return points
        wobble = _WOBBLE * torch.randn(len(points), 4, 1, device=points.device)
        return torch.addcmul(wobble[:, 1:], points, wobble[:, :1].exp())

    def _spaced(self, running: Tensor, count: int) -> Tensor:
        """The cells [B, 1, count] that lie at even steps of mass along the curve."""
        total = running[..., -1:]
        start = torch.rand_like(total).mul_(0.98).add_(0.01) if self.training else 0.5
        marks = (torch.arange(count, device=running.device) + start) * (total / count)
        if torch.compiler.is_exporting():  # ONNX has no binary search
            return (running[..., None, :] < marks[..., None]).sum(-1)
        return torch.searchsorted(running, marks)

    def _describe(self, centres: Tensor, sums: Tensor) -> Tensor:
        """Each patch's place, mass, offset and covariance, and four numbers that turning leaves alone, near size 1."""
        mass = sums[:, :, :1] + 1e-6
        mean, squares, products = (sums[:, :, 1:] / mass).split(3, 2)
        variances = (squares - mean.square()) / self.spreads**2
        covariances = (products - mean * mean.roll(1, 2)) / self.spreads**2
        offset = (mean - centres[:, None]) / self.spreads
        size = _sum(variances.square() + 2 * covariances.square())
        volume = _product(variances) + 2 * _product(covariances) - _sum(variances.roll(-1, 2) * covariances.square())
        shape = [(mass / self.spreads**2).log() + 1, 2 * offset, 4 * variances - 2, 5 * covariances]
        unturned = [3 * _root(size) - 3, 4 * (volume.relu() + 1e-3) ** (1 / 3) - 1.5]
        unturned += [3 * _root(_sum(offset.square())) - 1, 2 * _sum(offset * mean)]
        place = [1.7 * centres, 2 * _root(_sum(centres.square())) - 2]
        return torch.cat([*place, torch.cat(shape + unturned, 2).flatten(1, 2)], 1).mT.contiguous()


class PatchTrunk(nn.Module):
    """Narrow blocks on each patch by itself, and a wide one at the end. Halfway, the patches are told their mean."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        narrow = max(4, width // 3)
        self.stem = Patches()
        self.first = PointBlock(Patches.channels, narrow) if depth > 1 else nn.Identity()
        self.blocks = nn.ModuleList(PointBlock(narrow, narrow) for _ in range(depth - 2))
        self.context = nn.Linear(narrow, narrow, bias=False) if self.blocks else nn.Identity()
        self.last = PointBlock(narrow if depth > 1 else Patches.channels, width)

    def forward(self, clouds: Tensor) -> Tensor:
        features = self.first(self.stem(clouds))
        for index, block in enumerate(self.blocks):
            halfway = index == len(self.blocks) // 2
            features = features + block(features + self.context(features.mean(1, True)) if halfway else features)
        return self.last(features)


def _z_curve() -> Tensor:
    """Each cell's place on Morton's curve, which stays long in one region. Eight in a row make a larger cube."""
    bits, cells = _SIDE.bit_length() - 1, torch.arange(_SIDE**3)
    moved = [(cells >> (bits * axis + bit) & 1) << (3 * bit + axis) for axis in range(3) for bit in range(bits)]
    return torch.stack(moved).sum(0)


def _totals(values: Tensor, cells: Tensor) -> Tensor:
    """The sums [B, k, cells] of the values [B, k, N] in each cell."""
    return values.new_zeros(*values.shape[:2], _SIDE**3).scatter_add_(2, cells.expand_as(values), values)


def _masses(held: Tensor, points: int) -> Tensor:
    """A cell counts by its points until it is full, and less if the cube around it is nearly empty.

    The masses are whole numbers, so that their sums are the same on every device.
    """
    full = max(1, round(points * _POINTS_PER_FULL_CELL))
    cubes = held.unflatten(2, (-1, 8))
    support = cubes.sum(3, keepdim=True).mul_(3 / full).ceil_().clamp_max_(3)
    return cubes.clamp_max(full).mul_(support.square_()).flatten(2)


def _sum(values: Tensor) -> Tensor:
    return values.sum(-2, keepdim=True)


def _product(values: Tensor) -> Tensor:
    first, second, third = values.split(1, -2)
    return first * second * third


def _root(values: Tensor) -> Tensor:
    return (values + 1e-6).sqrt()
