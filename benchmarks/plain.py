"""The peer: DeepWDC as an expert would write it with PyTorch, POT and kornia, on whole batches."""

import copy
import math
from collections.abc import Callable

import kornia.augmentation as K
import ot
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from wdc.config import Modality, Resolved
from wdc.models import Classifier
from wdc.models.convolutions import ConvBlock
from wdc.models.pointwise import PointwiseBlocks
from wdc.perturb.clouds import CloudParameters
from wdc.perturb.images import ImageParameters
from wdc.perturb.presets import parameters_at

Transform = Callable[[Tensor], Tensor]
# POT takes d×d roots, which are NaN for a low-rank target unless it is given a small ridge.
RIDGE = {torch.float32: 1e-4, torch.float64: 1e-11}


def perturbation(config: Resolved, modality: Modality, augment: bool) -> Transform:
    """A preset of the paper's. It is spared wdc's milder inputs."""
    parameters = parameters_at(config.perturb, modality, config.perturb.severity)
    if isinstance(parameters, CloudParameters):
        return lambda clouds: jitter(_deform(clouds) if augment else clouds, parameters)
    return _image_perturbation(parameters, augment)


def _image_perturbation(wanted: ImageParameters, augment: bool) -> Transform:
    scale, shift = (wanted.scale_min / wanted.crop, wanted.scale_max / wanted.crop), (augment / 16, augment / 16)
    warp = K.RandomAffine(wanted.angle, shift, scale, wanted.shear or None, p=1)  # one resampling does it all

    def apply(images: Tensor) -> Tensor:
        if wanted.fill_noise:
            images = filled(warp, images, wanted.fill_noise)
        elif wanted.warps or augment:
            images = warp(images)
        return shuffle(images, wanted.cell_side) if wanted.cell_side > 1 else images

    return apply


def filled(warp: Transform, images: Tensor, noise: float) -> Tensor:
    warped = warp(torch.cat([images, torch.ones_like(images[:, :1])], 1))
    return torch.where(warped[:, -1:] > 0.5, warped[:, :-1], noise * torch.randn_like(images))


def shuffle(images: Tensor, side: int) -> Tensor:
    height, width = images.shape[2:]
    if height % side or width % side:
        return shuffle(F.pad(images, [0, -width % side, 0, -height % side]), side)[..., :height, :width]
    cells = F.pixel_unshuffle(images, side).unflatten(1, (-1, side**2))
    order = torch.rand_like(cells[:, :1]).argsort(2)
    return F.pixel_shuffle(cells.gather(2, order.expand_as(cells)).flatten(1, 2), side)


def jitter(clouds: Tensor, wanted: CloudParameters) -> Tensor:
    kept = torch.rand(clouds.shape[:2], device=clouds.device).argsort(1)[:, : round(clouds.shape[1] * wanted.keep)]
    clouds = clouds.gather(1, kept[..., None].expand(-1, -1, 3))
    scale = wanted.scale_max * torch.rand(len(clouds), 1, 1, device=clouds.device)
    return clouds.add(torch.randn_like(clouds), alpha=wanted.jitter / 4) * scale


def _deform(clouds: Tensor) -> Tensor:
    stretch, frequency, phase = torch.rand(3, len(clouds), 1, 3, device=clouds.device)
    clouds = clouds * (0.85 + 0.3 * stretch)
    return clouds + 0.08 * torch.randn_like(phase) * (clouds * (1 + 4 * frequency) + 2 * math.pi * phase).sin()


def covariances_of(points: Tensor, floor: float) -> Tensor:
    eye = torch.eye(points.shape[-1], dtype=points.dtype, device=points.device)
    centred = points - points.mean(1, keepdim=True)
    return centred.mT @ centred / points.shape[1] + floor / len(eye) * eye


def bures_squared(points: Tensor, factors: Tensor, floor: float) -> Tensor:
    """POT's batched distance, with the classes first so that only they need an inner root."""
    eye = torch.eye(points.shape[-1], dtype=points.dtype, device=points.device)
    targets = factors @ factors.mT + RIDGE[points.dtype] * eye
    return ot.gaussian.bures_distance(targets, covariances_of(points, floor)).T.square()


class _Block(nn.Module):
    def __init__(self, block: ConvBlock) -> None:
        super().__init__()
        self.conv, self.norm, self.cyclic, self.shortcut = block.conv, block.norm, block.cyclic, block.shortcut

    def forward(self, features: Tensor) -> Tensor:
        features = features.contiguous(memory_format=torch.channels_last)
        padded = torch.cat([features[:, :, -1:], features, features[:, :, :1]], 2) if self.cyclic else features
        change = self.norm(self.conv(padded)).relu_()
        return features + change if self.shortcut else change


class _Transposed(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return features.mT


def _encoder(body: nn.Module) -> nn.Sequential:
    layers: list[nn.Module] = []
    for part in body if isinstance(body, nn.Sequential) else [body]:
        if not isinstance(part, PointwiseBlocks):
            layers.append(_Block(part) if isinstance(part, ConvBlock) else part)
            continue
        layers.append(_Transposed())
        for linear, gain, bias in zip(part.layers, part.gains, part.biases, strict=True):
            conv = nn.Conv1d(linear.in_features, len(gain), 1, bias=False)
            norm = nn.InstanceNorm1d(len(gain), affine=True)
            conv.weight.data, norm.weight.data, norm.bias.data = linear.weight.data[..., None], gain.data, bias.data
            layers += [conv, norm, nn.ReLU(inplace=True)]
        layers.append(_Transposed())
    return nn.Sequential(*layers)


class PlainDeepWDC(nn.Module):
    """A copy of one of wdc's models, with the same weights."""

    def __init__(self, model: Classifier, rounded: bool = False) -> None:
        super().__init__()
        model = copy.deepcopy(model)
        self.standardise, self.encoder, self.head = model.standardise, _encoder(model.body), model.head
        self.rounded = rounded

    def measure(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The label measures' points, and their squared distances to the targets."""
        head = self.head
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.rounded and self.training):
            features = self.encoder(self.standardise(inputs))
            points, gate = head.output(features), head.gate(features) if head.gate else None
        points = points.to(inputs.dtype)
        points = (points - points.mean(1, keepdim=True)) * (head.scale / points.shape[-1]) ** 0.5
        if gate is not None:
            points = points * F.softplus(gate.to(inputs.dtype))[:, None]
        return points, bures_squared(points, head.target_factors, head.floor)

    def forward(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """The objective, with the critic's term negated for the critic by a gradient reversal."""
        head, (points, distances) = self.head, self.measure(inputs)
        loss = F.cross_entropy(-distances / head.log_temperature.exp(), labels)
        loss = loss + head.attraction * distances.gather(1, labels[:, None]).mean()
        if head.radius:
            loss = loss + head.radius * (self.ceiling(points, labels) / head.scale).sqrt().mean()
        sample = head.sample(points)
        value = self.invariance((1 + head.critic_weight) * sample.detach() - head.critic_weight * sample, labels).mean()
        return loss + (1 + head.critic_weight) * value.detach() - value

    def ceiling(self, points: Tensor, labels: Tensor) -> Tensor:
        """tr (Σ − S) S⁻¹ (Σ − S), with one solve for the few columns of each target's factor."""
        factors, covariances = self.head.target_factors[labels], covariances_of(points, self.head.floor)
        inner = (factors.mT @ torch.linalg.solve(covariances, factors) * (factors.mT @ factors)).sum((1, 2))
        return inner - 2 * self.head.scale + covariances.diagonal(dim1=1, dim2=2).sum(1)

    def invariance(self, points: Tensor, labels: Tensor) -> Tensor:
        """L g by autograd: one Hessian-vector product for each column of the target's factor."""
        (gradient,) = torch.autograd.grad(self.head.critic.value(points, labels).sum(), points, create_graph=True)
        generator = -(points * gradient).sum(-1)
        for column in self.head.target_factors[labels, None].unbind(-1):
            (product,) = torch.autograd.grad((gradient * column).sum(), points, create_graph=True)
            generator = generator + (product * column).sum(-1)
        return generator.mean(1).abs() / gradient.square().sum(-1).mean(1).sqrt()


class Peer:
    """The plain model with its perturbation and its optimizers, all on the model's device.

    torch's Muon iterates in bfloat16. Where the hardware lacks that, the peer is let off with AdamW, which is cheaper.
    """

    def __init__(self, model: Classifier, config: Resolved, modality: Modality) -> None:
        train, rounded = config.train, config.train.precision == "bfloat16"
        self.model, self.perturb = PlainDeepWDC(model, rounded), perturbation(config, modality, train.augment)
        muon = rounded and train.optimizer == "muon"
        self.kernels = [each for each in self.model.encoder.parameters() if muon and each.ndim == 4]
        self.matrices = [_as_matrix(each.detach()) for each in self.kernels]  # Muon takes only these views
        rest = [each for each in self.model.parameters() if not any(each is kernel for kernel in self.kernels)]
        self.optimizers: list[torch.optim.Optimizer] = [torch.optim.AdamW(rest, 0.003, fused=True)]
        if self.matrices:
            self.optimizers.append(torch.optim.Muon(self.matrices, train.lr, momentum=0.8))

    def step(self, inputs: Tensor, labels: Tensor) -> Tensor:
        loss = self.model(self.perturb(inputs / 255 if inputs.dtype == torch.uint8 else inputs), labels)
        loss.backward()
        for matrix, kernel in zip(self.matrices, self.kernels, strict=True):
            matrix.grad = _as_matrix(kernel.grad)
        for optimizer in self.optimizers:
            optimizer.step()
        self.model.zero_grad()
        return loss.detach()


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.movedim(1, -1).flatten(1)
