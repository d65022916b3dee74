import pytest
import torch
import torch.nn.functional as F
from torch import nn

from wdc.models.convolutions import AsPoints, ConvBlock, ConvTrunk


def plainly(blocks, maps):
    for block in blocks:
        reach = block.conv.kernel_size[0] // 2
        padded = F.pad(maps, [0, 0, reach, reach], mode="circular" if block.cyclic else "constant")
        summed = F.conv2d(padded, block.conv.weight, None, block.conv.stride, (0, reach))
        change = F.batch_norm(summed, None, None, block.norm.weight, block.norm.bias, training=True).relu()
        maps = maps + change if change.shape == maps.shape else change
    return maps.flatten(2).mT


@pytest.mark.parametrize("batch", [3, 21, 22])
@pytest.mark.parametrize(
    ("shape", "stride", "cyclic"),
    [((3, 9, 6), 1, True), ((1, 13, 17), 3, False), ((2, 1, 7), 1, False), ((4, 5, 1), 2, False)],
)
def test_the_trunk_gives_plain_convolutions_and_their_gradients_at_any_batch_size(batch, shape, stride, cyclic):
    torch.manual_seed(0)
    blocks = [ConvBlock(shape[0], 5, stride, cyclic), ConvBlock(5, 6, 2, cyclic), ConvBlock(6, 6, 1, cyclic)]
    trunk = ConvTrunk(nn.Identity(), *blocks, AsPoints()).double()
    maps = torch.randn(batch, *shape, dtype=torch.float64, requires_grad=True)
    found, expected = trunk(maps), plainly(blocks, maps)
    torch.testing.assert_close(found, expected)
    weights, leaves = torch.randn_like(expected), [maps, *trunk.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad((each * weights).sum(), leaves) for each in (found, expected)))
