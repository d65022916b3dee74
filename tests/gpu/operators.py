"""Watch the operators that some work calls. On a GPU each is a launch, and some make the host wait."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_READ_BACK = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "bincount", "equal"}
_CHECK_ON_THE_HOST = {"_linalg_eigh", "_linalg_svd", "_linalg_check_errors"}


class Operators(TorchDispatchMode):
    """`calls` names every operator but views, with its results' shapes. `waits` are those that wait for the GPU."""

    def __init__(self):
        super().__init__()
        self.calls, self.waits = [], []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result, name = operator(*args, **(kwargs or {})), operator.overloadpacket.__name__
        given, made = (
            [each for each in tree_leaves(part) if isinstance(each, torch.Tensor)] for part in (args, result)
        )
        if not operator.is_view and name != "_unsafe_view":
            self.calls.append((name, [tuple(each.shape) for each in made]))
        masked = name.startswith("index") and any(each.dtype == torch.bool for each in given[1:])
        crosses = len({each.is_cuda for each in given + made if each.ndim or name == "_to_copy"}) > 1
        if crosses or (any(each.is_cuda for each in given) and (masked or name in _READ_BACK | _CHECK_ON_THE_HOST)):
            self.waits.append(name)
        return result
