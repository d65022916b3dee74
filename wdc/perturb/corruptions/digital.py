"""Changes of an image's tone, geometry and resolution."""

import torch
import torch.nn.functional as F
from torch import Tensor

from wdc.perturb.corruptions.filters import BASE, base_size, box_matrix, gaussian, resized_like, scale_of
from wdc.perturb.corruptions.jpeg import jpeg_compression
from wdc.perturb.corruptions.kind import Kind
from wdc.perturb.draws import Draws
from wdc.perturb.severity import Levels

_TINY = 1e-12


def brightness(images: Tensor, draws: Draws, amount: float) -> Tensor:
    """HSV's value is the largest channel. Scaling all channels alike keeps hue and saturation, and black turns grey."""
    lifted = images.clamp_min(_TINY)
    value = lifted.amax(1, keepdim=True)
    return lifted.mul_((value + amount).clamp_max_(1).div_(value))


def contrast(images: Tensor, draws: Draws, factor: float) -> Tensor:
    return images.mean((2, 3), keepdim=True).mul_(1 - factor).add(images, alpha=factor)


def saturate(images: Tensor, draws: Draws, factor: float, amount: float) -> Tensor:
    """Move each channel's gap to the largest, in proportion. HSV gives grey the hue of red."""
    value = images.amax(1, keepdim=True)
    gaps = value - images
    gaps[:, 1:] += _TINY
    widest = gaps.amax(1, keepdim=True)
    wanted = (factor * widest).add_(value, alpha=amount).clamp_max_(value)
    return torch.addcmul(value, gaps, wanted.div_(widest), value=-1)


def pixelate(images: Tensor, draws: Draws, share: float) -> Tensor:
    height, width = images.shape[-2:]
    rows, columns = (max(1, int(side * share + 1e-9)) for side in (height, width))
    # Like Pillow, round halves up after each axis.
    small = (images @ box_matrix(width, columns, images.device).T).mul_(255).add_(0.01).round_()
    small = (box_matrix(height, rows, images.device) @ small).add_(0.01).round_().div_(255)
    return box_matrix(rows, height, images.device) @ (small @ box_matrix(columns, width, images.device).T)


def elastic_transform(images: Tensor, draws: Draws, size: float, sigma: float, shift: float) -> Tensor:
    """An affine map that moves three corners of a square, and then a smooth random field of displacements."""
    (height, width), side = images.shape[-2:], BASE * scale_of(images)
    ys, xs = (torch.arange(length, device=images.device).float() for length in (height, width))
    # The corners are (r, r), (r, -r) and (-r, -r) about the centre. Each pixel is read through the inverse map.
    reach = max(1, side // 3)
    first, second, third = draws.uniform(3, 2, 1, 1, low=-shift * side, high=shift * side).unbind(1)
    (xx, yx), (xy, yy) = ((second - third) / (2 * reach)).unbind(1), ((first - second) / (2 * reach)).unbind(1)
    xx, yy, (right, down) = xx + 1, yy + 1, ((first + third) / 2).unbind(1)
    x, y, determinant = xs - width // 2 - right, ys[:, None] - height // 2 - down, xx * yy - xy * yx
    source_x = (yy / determinant * x + width // 2) - xy / determinant * y
    source_y = (xx / determinant * y + height // 2) - yx / determinant * x
    images = _sample(images, source_x, source_y, repeat_edge=False)
    if not size:
        return images
    field = gaussian(draws.uniform(2, *base_size(images), low=-1, high=1), sigma * BASE, "reflect", truncate=3)
    right, down = resized_like(field, images).mul_(size * side).unbind(1)
    return _sample(images, xs + right, ys[:, None] + down, repeat_edge=True)


def _sample(images: Tensor, x: Tensor, y: Tensor, repeat_edge: bool) -> Tensor:
    """Bilinear values at pixel coordinates. The image is mirrored at its border, with or without the edge itself."""
    half = 0.5 * repeat_edge
    spans = (max(length - 1 + 2 * half, 1) / 2 for length in (images.shape[3], images.shape[2]))
    grid = torch.stack([(place + (half - span)) / span for place, span in zip((x, y), spans, strict=True)], -1)
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=not repeat_edge)


KINDS = {
    "brightness": Kind(brightness, {"amount": Levels((0.05, 0.1, 0.15, 0.2, 0.3), 0, 1)}),
    "contrast": Kind(contrast, {"factor": Levels((0.75, 0.5, 0.4, 0.3, 0.15), 1, 0)}),
    "elastic_transform": Kind(
        elastic_transform,
        {
            "size": Levels((0, 0.05, 0.08, 0.1, 0.1), 0),
            "sigma": Levels((0.2, 0.2, 0.06, 0.04, 0.03)),
            "shift": Levels((0.08, 0.07, 0.06, 0.05, 0.03), 0, 0.08),
        },
    ),
    "pixelate": Kind(pixelate, {"share": Levels((0.95, 0.9, 0.85, 0.75, 0.65), 1, 0)}),
    "jpeg_compression": Kind(jpeg_compression, {"quality": Levels((80, 65, 58, 50, 40), 100, 1)}),
    "saturate": Kind(
        saturate,
        {"factor": Levels((0.3, 0.1, 1.5, 2, 2.5), 1), "amount": Levels((0, 0, 0, 0.1, 0.2), 0, 1)},
        needs_colour=True,
    ),
}
