import pytest
import torch
import torch.nn.functional as F
from torch import nn

from wdc.models import WassersteinHead, baselines
from wdc.models.baselines import EdgeConv
from wdc.models.pointwise import PointwiseBlocks
from wdc.models.stems import Cells, Polar
from wdc.perturb import Draws
from wdc.perturb.images import shuffle


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize(("batch", "count"), [(5, 30), (3, 9000)])
def test_pointwise_blocks_are_conv_instance_norm_relu(batch, count):
    blocks, points = PointwiseBlocks(3, 8, 3).double(), torch.randn(batch, count, 3).double()
    nn.init.normal_(blocks.gains), nn.init.normal_(blocks.biases)
    plain = points.mT
    for layer, gain, bias in zip(blocks.layers, blocks.gains, blocks.biases, strict=True):
        plain = F.instance_norm(F.conv1d(plain, layer.weight[..., None]), weight=gain, bias=bias).relu()
    fast = blocks(points)
    torch.testing.assert_close(fast, plain.mT)
    gradients = [torch.autograd.grad(output.square().sum(), list(blocks.parameters())) for output in (fast, plain)]
    torch.testing.assert_close(*gradients)


def test_the_polar_stem_turns_rotations_into_shifts():
    images, stem = torch.rand(2, 3, 20, 20), Polar(20, 20, 16, 6)
    torch.testing.assert_close(stem(images.rot90(-1, (2, 3))), stem(images).roll(4, 2))


def test_the_cell_stem_ignores_shuffling():
    images = torch.rand(2, 3, 14, 17)
    torch.testing.assert_close(Cells(4)(shuffle(images, 4, Draws(torch.arange(2)))), Cells(4)(images))


def test_edge_convolution_matches_explicit_edges():
    layer, points = EdgeConv(3, 5), torch.randn(2, 40, 3)
    nearest = torch.cdist(points, points).topk(20, largest=False).indices
    neighbours = torch.stack([cloud[indices] for cloud, indices in zip(points, nearest, strict=True)])
    edges = layer.neighbour(neighbours - points[:, :, None]) + layer.own(points)[:, :, None]
    expected = F.leaky_relu(layer.norm(edges.amax(2).flatten(0, 1)), 0.2)
    torch.testing.assert_close(layer(points).flatten(0, 1), expected)


@pytest.mark.parametrize("weight", [0.0, 0.3])
def test_one_backward_pass_descends_the_objective_and_ascends_the_critic(weight):
    head = WassersteinHead(6, 3, family="learned", critic_weight=weight).double()
    features, labels = torch.randn(4, 6, 3, 3).double().requires_grad_(), torch.tensor([0, 1, 2, 1])
    output, descending, ascending = head(features), [features, head.targets], list(head.critic.parameters())
    torch.manual_seed(1)
    loss = head.loss(output, labels)
    torch.manual_seed(1)
    value = head.critic(head.sample(output.points), labels, head.target_factors).mean()
    plain = F.cross_entropy(output.logits, labels) + 0.5 * output.distances[range(4), labels].mean() + weight * value

    def gradients(of, inputs):
        return torch.autograd.grad(of, inputs, retain_graph=True)

    torch.testing.assert_close(loss, plain)
    torch.testing.assert_close(gradients(loss, descending), gradients(plain, descending))
    torch.testing.assert_close(gradients(loss, ascending), gradients(-value, ascending))


def test_views_are_pooled_into_one_measure():
    head, features = WassersteinHead(6, 3), torch.randn(4, 6, 3, 3)
    assert torch.equal(head(features, views=2).points[1], head(features).points[2:].flatten(0, 1))


def test_the_head_keeps_its_distances_in_float32_under_autocast():
    head = WassersteinHead(6, 3)
    with torch.autocast("cpu", torch.bfloat16):
        output = head(torch.randn(4, 6, 3, 3))
        loss = head.loss(output, torch.tensor([0, 1, 2, 1]))
    assert output.distances.dtype == loss.dtype == torch.float32


@pytest.mark.parametrize("count", [12, 256, 331])
def test_dgcnn_finds_the_true_neighbours_even_among_repeated_points(count):
    clouds = torch.randn(2, count, 3, generator=torch.Generator().manual_seed(count))
    clouds[1, count // 2 :] = clouds[1, : count - count // 2].clone()
    distances, found = torch.cdist(clouds.double(), clouds.double()), baselines.nearest_neighbours(clouds)
    assert (found.sort().values.diff() > 0).all()
    torch.testing.assert_close(distances.gather(2, found).sort().values, distances.sort().values[..., :20])
