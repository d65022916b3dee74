"""Work through a batch in groups that fit the cache or the memory."""

import torch
from torch import Tensor


def in_groups(batch: Tensor, size: int) -> tuple[Tensor, ...]:
    """The batch in groups of at most `size`. An exported graph takes it whole, since its batch size is free."""
    return (batch,) if torch.compiler.is_exporting() else batch.split(max(1, size))
