"""The Bures distance against POT, and the perturbations against torchvision and kornia."""

from collections.abc import Callable
from functools import partial
from typing import Any

import kornia.augmentation as K
import plain
import torch
from timing import CLOUDS, DEVICE, IMAGES, race
from torch import Tensor
from torchvision.transforms import v2

from wdc.config import PerturbConfig
from wdc.perturb import Draws, Perturbation, perturbation_norms
from wdc.training.machine import keep_freed_memory
from wdc.transport import bures_squared, make_targets

Transform = Callable[[Tensor], Tensor]
BILINEAR = v2.InterpolationMode.BILINEAR
keep_freed_memory()  # both sides run with wdc's allocator settings


def bures_vs_pot() -> dict[str, Any]:
    """16 inputs of 1,024 points in 128 dimensions against 10 targets, forward and backward."""
    points = (torch.randn(16, 1024, 128, device=DEVICE) / 128**0.5).requires_grad_()

    def differentiate(distance: Callable[[Tensor, Tensor, float], Tensor], factors: Tensor) -> None:
        torch.autograd.grad(distance(points, factors, 0.05).sum(), points)

    seconds = {}
    for rank in (8, 128):
        factors = make_targets("wishart", 10, 128, rank, 1.0, 0).to(DEVICE)
        ours, theirs = (
            bures_squared(points, factors, 0.05),
            plain.bures_squared(points.double(), factors.double(), 0.05),
        )
        torch.testing.assert_close(ours, theirs.float(), rtol=1e-3, atol=0)
        rivals = {"wdc": bures_squared, "pot": plain.bures_squared}
        seconds[rank] = race(**{name: partial(differentiate, each, factors) for name, each in rivals.items()})
    low, full = (each["pot"] / each["wdc"] for each in seconds.values())
    return {"ratio": low, "full_rank_ratio": full, "seconds": seconds}


def perturb_vs_best() -> dict[str, Any]:
    """256 inputs, each with its own draw. Each peer's mean L1 change must agree with wdc's."""
    torch.manual_seed(0)
    smooth = torch.nn.functional.interpolate(torch.rand(256, 3, 4, 4, device=DEVICE), IMAGES[1:], mode="bilinear")
    indices, ratios = torch.arange(256, device=DEVICE), {}
    for preset, peers in _image_peers().items():
        ours = partial(_perturb, Perturbation.of(PerturbConfig(preset=preset), "image"), indices)
        sizes = [perturbation_norms([(smooth, each(smooth))])["norm/l1"] for each in (ours, *peers.values())]
        assert max(sizes) < 1.1 * min(sizes), (preset, sizes)
        seconds = race(15, wdc=partial(ours, smooth), **{name: partial(peer, smooth) for name, peer in peers.items()})
        ratios[preset] = min(seconds[name] for name in peers) / seconds["wdc"]
    # Neither library perturbs clouds, so their peer is batched PyTorch.
    clouds, jitter = torch.randn(256, *CLOUDS, device=DEVICE), Perturbation.of(PerturbConfig(preset="jitter1"), "cloud")
    seconds = race(
        15, wdc=partial(_perturb, jitter, indices, clouds), torch=partial(plain.jitter, clouds, *jitter.steps)
    )
    ratios["jitter1"] = seconds["torch"] / seconds["wdc"]
    return {"ratio": min(ratios.values()), "ratios": ratios}


def _perturb(perturbation: Perturbation, indices: Tensor, inputs: Tensor) -> Tensor:
    return perturbation(inputs, Draws(indices))


def _image_peers() -> dict[str, dict[str, Transform]]:
    def one_by_one(*steps: Transform) -> Transform:
        transform = v2.Compose(steps)
        return lambda images: torch.stack([transform(image) for image in images])

    def zoom(side: int) -> dict[str, Transform]:
        return {
            "torchvision": one_by_one(v2.RandomRotation(180, BILINEAR), v2.CenterCrop(side), v2.Resize(32)),
            "kornia": K.RandomAffine(180, scale=(32 / side, 32 / side), p=1),
        }

    def filled(warp: Transform) -> Transform:
        return partial(plain.filled, warp, noise=0.5)

    return {
        "rotate": {"torchvision": one_by_one(v2.RandomRotation(180, BILINEAR)), "kornia": K.RandomRotation(180, p=1)},
        "crop24": zoom(24),
        "crop16": zoom(16),
        "affine": {
            "torchvision": filled(one_by_one(v2.RandomAffine(180, None, (0.5, 1), 30, BILINEAR))),
            "kornia": filled(K.RandomAffine(180, scale=(0.5, 1), shear=30, p=1)),
        },
        "shuffle": {"torch": partial(plain.shuffle, side=4)},  # neither library shuffles within cells
    }
