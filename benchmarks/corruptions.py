"""The image corruptions against imagecorruptions-imaug, torchvision and kornia."""

from collections.abc import Callable
from functools import partial
from typing import Any

import kornia
import kornia.augmentation as K
import numpy as np
import torch
import torchvision.transforms.v2.functional as TF
from imagecorruptions import corrupt
from timing import DEVICE, IMAGES, race
from torch import Tensor
from torchvision.transforms import v2

from wdc.config import PerturbConfig
from wdc.config.presets import COMMON, LEVELS, VALIDATION
from wdc.perturb import Draws, Perturbation
from wdc.training.machine import keep_freed_memory

Transform = Callable[[Tensor], Tensor]
KINDS = COMMON["image"] + VALIDATION["image"]
BATCH, ONE_BY_ONE = 128, 8
keep_freed_memory()  # both sides run with wdc's allocator settings


@np.errstate(invalid="ignore")  # the peer divides by zero when its spatter has no drops
def corruptions_vs_best() -> dict[str, Any]:
    """The ratio is for all nineteen kinds at five levels. `kinds` holds level 5 against the faster library."""
    torch.manual_seed(0)
    images = torch.nn.functional.interpolate(torch.rand(BATCH, 3, 8, 8, device=DEVICE), IMAGES[1:], mode="bilinear")
    images = _in_8_bits(torch.clone, images)
    arrays = (images[:ONE_BY_ONE] * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
    suite = [_ours(kind, severity) for kind in KINDS for severity in LEVELS]
    seconds = race(
        3,
        wdc=lambda: [each(images).shape for each in suite],
        imagecorruptions=lambda: [corrupt(x, level, kind) for kind in KINDS for level in range(1, 6) for x in arrays],
    )
    per_image = {"wdc": seconds["wdc"] / BATCH, "imagecorruptions": seconds["imagecorruptions"] / ONE_BY_ONE}
    kinds = {}
    for kind, peers in _peers().items():
        rivals = {name: partial(_in_8_bits, peer, images) for name, peer in peers.items()}
        seconds = race(15, wdc=partial(_ours(kind, 1), images), **rivals)
        kinds[kind] = min(seconds[name] for name in peers) / seconds["wdc"]
    return {
        "ratio": per_image["imagecorruptions"] / per_image["wdc"],
        "worst_kind_ratio": min(kinds.values()),
        "kinds": kinds,
        "seconds_per_image": per_image,
    }


def _ours(kind: str, severity: float) -> Transform:
    perturbation = Perturbation.of(PerturbConfig(preset=kind), "image", severity)
    indices = torch.arange(BATCH, device=DEVICE)
    return lambda images: perturbation(images, Draws(indices))


def _in_8_bits(transform: Transform, images: Tensor) -> Tensor:
    result = transform(images)
    return result / 255 if result.dtype == torch.uint8 else result.clamp_(0, 1).mul_(255).round_().div_(255)


def _peers() -> dict[str, dict[str, Transform]]:
    """Each library's nearest counterpart, on the whole batch wherever that still gives each image its own draw."""
    disc = torch.full((1, 3, 3), 1 / 9, device=DEVICE)
    elastic = v2.Compose([v2.RandomAffine(3, (0.03, 0.03), shear=3), v2.ElasticTransform(3.2, 0.96)])

    def brighten(images: Tensor) -> Tensor:
        hsv = kornia.color.rgb_to_hsv(images)
        hsv[:, 2].add_(0.3).clamp_max_(1)
        return kornia.color.hsv_to_rgb(hsv)

    def pixelate(images: Tensor) -> Tensor:
        return TF.resize(TF.resize(images, [20, 20]), [32, 32], v2.InterpolationMode.NEAREST)

    return {
        "gaussian_noise": {"torchvision": v2.GaussianNoise(clip=False), "kornia": K.RandomGaussianNoise(0, 0.1, p=1)},
        "impulse_noise": {"kornia": K.RandomSaltAndPepperNoise(0.07, 0.5, p=1)},
        "defocus_blur": {"kornia": partial(kornia.filters.filter2d, kernel=disc)},
        "motion_blur": {"kornia": K.RandomMotionBlur(11, 45, (1, 1), p=1)},
        "gaussian_blur": {
            "torchvision": partial(TF.gaussian_blur, kernel_size=[9, 9], sigma=[1.0, 1.0]),
            "kornia": partial(kornia.filters.gaussian_blur2d, kernel_size=9, sigma=(1.0, 1.0)),
        },
        "snow": {"kornia": K.RandomSnow(p=1)},
        "fog": {"kornia": K.RandomPlasmaBrightness(p=1)},
        "brightness": {"kornia": brighten},
        "contrast": {
            "torchvision": lambda images: TF.adjust_contrast(images.unsqueeze(2), 0.15).squeeze(2),
            "kornia": partial(kornia.enhance.adjust_contrast_with_mean_subtraction, factor=0.15),
        },
        "saturate": {"kornia": partial(kornia.enhance.adjust_saturation, factor=2.5)},
        "elastic_transform": {
            "torchvision": lambda images: torch.stack([elastic(image) for image in images]),
            "kornia": torch.nn.Sequential(
                K.RandomAffine(3, (0.03, 0.03), shear=3, padding_mode="reflection", p=1),
                K.RandomElasticTransform((7, 7), (0.96, 0.96), (0.2, 0.2), padding_mode="reflection", p=1),
            ),
        },
        "pixelate": {"torchvision": pixelate},
        "jpeg_compression": {
            "torchvision": lambda images: TF.jpeg(TF.to_dtype(images, torch.uint8, True).cpu(), 40).to(DEVICE),
            "kornia": K.RandomJPEG((40, 40), p=1),
        },
    }
