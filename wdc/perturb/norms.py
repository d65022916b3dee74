"""How large a perturbation is: equation (54) of the supplement, normalised as its tables are."""

from collections.abc import Iterable

import torch
from torch import Tensor


def perturbation_norms(pairs: Iterable[tuple[Tensor, Tensor]]) -> dict[str, float]:
    """Mean norms of the change over batches of (originals, perturbed), and the shift of the overall mean.

    For images, as in Table 1, L1 and L2 are divided by C·H·W, and L∞ by H·W and multiplied by 1000.
    For clouds, as in Table 2, they are not divided.
    """
    rows = []
    for originals, perturbed in pairs:
        change = (perturbed - originals).flatten(1)
        size = change.abs()
        each, peak = (1 / size.shape[1], 1000 / originals[0, 0].numel()) if originals.ndim == 4 else (1, 1)
        rows.append(torch.stack([size.sum(1) * each, size.norm(dim=1) * each, size.amax(1) * peak, change.mean(1)], 1))
    means = torch.cat(rows).double().mean(0).abs().tolist()
    return dict(zip(("norm/l1", "norm/l2", "norm/linf", "norm/mean_shift"), means, strict=True))
