"""The peer: DeepWDC at the paper's sizes, as a competent user would write it with PyTorch, POT and torchvision."""

import ot
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.transforms import v2

from wdc.models import Classifier
from wdc.models.pointwise import PointwiseBlocks

# POT takes d×d roots, which are NaN for a low-rank target unless it is given a small ridge.
RIDGE = {torch.float32: 1e-4, torch.float64: 1e-11}

crop24 = v2.Compose([v2.RandomRotation(180, v2.InterpolationMode.BILINEAR), v2.CenterCrop(24), v2.Resize(32)])


def perturb(inputs: Tensor) -> Tensor:
    """`crop24` for images, one by one so that each has its own draw, or `jitter1` for clouds."""
    if inputs.ndim == 4:
        return torch.stack([crop24(image) for image in inputs])
    kept = torch.rand(inputs.shape[:2], device=inputs.device).argsort(1)[:, : inputs.shape[1] // 2]
    clouds = inputs.gather(1, kept[..., None].expand(-1, -1, 3))
    return (clouds + 0.0875 * torch.randn_like(clouds)) * 1000 * torch.rand(len(clouds), 1, 1, device=inputs.device)


def bures_squared(points: Tensor, factors: Tensor, floor: float) -> Tensor:
    """POT's batched distance, with the classes first so that only they need an inner root."""
    eye = torch.eye(points.shape[-1], dtype=points.dtype, device=points.device)
    centred = points - points.mean(1, keepdim=True)
    covariances = centred.mT @ centred / points.shape[1] + floor / len(eye) * eye
    return ot.gaussian.bures_distance(factors @ factors.mT + RIDGE[points.dtype] * eye, covariances).T.square()


class PlainDeepWDC(nn.Module):
    """A copy of one of wdc's pointwise models, with the same weights."""

    def __init__(self, model: Classifier) -> None:
        super().__init__()
        assert model.head
        self.standardise, self.head = model.standardise, model.head
        *stem, blocks = [model.body] if isinstance(model.body, PointwiseBlocks) else model.body
        layers: list[nn.Module] = [*stem[:-1], nn.Flatten(2)] if stem else []
        for linear, gain, bias in zip(blocks.layers, blocks.gains, blocks.biases, strict=True):
            conv, norm = (
                nn.Conv1d(linear.in_features, len(gain), 1, bias=False),
                nn.InstanceNorm1d(len(gain), affine=True),
            )
            conv.weight.data, norm.weight.data, norm.bias.data = linear.weight.data[..., None], gain.data, bias.data
            layers += [conv, norm, nn.ReLU(inplace=True)]
        self.encoder = nn.Sequential(*layers)

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """The objective, with the critic's term negated for the critic by a gradient reversal."""
        head, inputs = self.head, self.standardise(inputs)
        with torch.autocast("cuda", torch.bfloat16, enabled=inputs.is_cuda):
            points = head.output(self.encoder(inputs if inputs.ndim == 4 else inputs.mT).mT)
        points = points.to(inputs.dtype)
        points = (points - points.mean(1, keepdim=True)) / points.shape[-1] ** 0.5
        distances = bures_squared(points, head.target_factors, head.floor)
        loss = F.cross_entropy(-distances / head.log_temperature.exp(), labels)
        loss = loss + head.attraction * distances.gather(1, labels[:, None]).mean()
        sample = head.sample(points)
        value = self.invariance((1 + head.critic_weight) * sample.detach() - head.critic_weight * sample, labels).mean()
        return loss + (1 + head.critic_weight) * value.detach() - value

    def invariance(self, points: Tensor, labels: Tensor) -> Tensor:
        """L g by autograd: one Hessian-vector product for each column of the target's factor."""
        (gradient,) = torch.autograd.grad(self.head.critic.value(points, labels).sum(), points, create_graph=True)
        generator = -(points * gradient).sum(-1)
        for column in self.head.target_factors[labels, None].unbind(-1):
            (product,) = torch.autograd.grad((gradient * column).sum(), points, create_graph=True)
            generator = generator + (product * column).sum(-1)
        return generator.mean(1).abs() / gradient.square().sum(-1).mean(1).sqrt()
