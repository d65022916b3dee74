"""Exact optimal transport between finite point sets, by POT."""

import torch
from torch import Tensor

_BLOCK = 512


def match(points: Tensor, others: Tensor) -> Tensor:
    """`others` [N, d] reordered so that each lies opposite its partner among `points` [N, d].

    The pairing is optimal up to 512 points. Beyond that it is optimal within blocks of 512, which is still a
    coupling, so the mean squared displacement still bounds W2² from above.
    """
    import ot  # slow to import, and needed only at the end of a trial

    matched = []
    for block, other in zip(points.split(_BLOCK), others.split(_BLOCK), strict=True):
        costs = torch.cdist(block.double(), other.double()).square().cpu().numpy()
        plan = ot.emd(ot.unif(len(block)), ot.unif(len(block)), costs, numItermax=10**7)
        matched.append(other[torch.from_numpy(plan.argmax(1))])
    return torch.cat(matched)


def sampled_w2(points: Tensor, others: Tensor) -> Tensor:
    """W2 between two sets of equally many points."""
    return (points - match(points, others)).square().sum(-1).mean().sqrt()
