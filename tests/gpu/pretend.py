"""A pretend GPU, for machines without one: tensors that report `cuda:0` and compute on the CPU.

So `is_cuda` branches run, with real values and real autograd. It refuses what CUDA refuses: tensors of two devices in
one call, NumPy, and generators of the CPU. It runs no CUDA kernel, and autocast does not reach it. Its graphs, like
CUDA's, replay the operators that were recorded, on the same memory and with the same Python numbers.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import Mock, patch

import torch
import torch._dynamo  # it lists the functions of torch.cuda when it is imported, and must see the real ones
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

GPU = torch.device("cuda", 0)
_MEMORY = 2**34
_CUDA = {
    "is_available": lambda: True,
    "device_count": lambda: 1,
    **dict.fromkeys(["current_device", "_exchange_device", "_maybe_exchange_device"], lambda *_: 0),
    "get_device_name": lambda *_: "Pretend GPU",
    "mem_get_info": lambda *_: (_MEMORY, _MEMORY),
    "is_bf16_supported": lambda **_: False,
    "is_current_stream_capturing": lambda: False,
    **dict.fromkeys(["_lazy_init", "synchronize", "manual_seed", "manual_seed_all"], lambda *_: None),
    **dict.fromkeys(["Stream", "current_stream"], lambda *_: Mock(["wait_stream"])),
    "stream": nullcontext,
    "CUDAGraph": lambda: _Graph(),
    "graph": lambda graph, **_: graph.recording(),
}


class Pretend(torch.Tensor):
    """To PyTorch's C++ this is a meta tensor, for which autograd needs no driver. The values are in `held`."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cuda, is_meta = GPU, True, False

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        tensor = cls._make_wrapper_subclass(cls, held.shape, device="meta", **layout)
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, kwargs or {})

    def __repr__(self):
        return f"Pretend({self.held})"

    def __deepcopy__(self, memo):
        copy = self.detach().clone()
        return torch.nn.Parameter(copy, self.requires_grad) if isinstance(self, torch.nn.Parameter) else copy

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("NumPy cannot read a tensor that is on a GPU.")
        return self.detach().cpu().numpy()


class _Graph:
    current = None

    def __init__(self):
        self.calls, self.overwritten = [], {}

    @contextmanager
    def recording(self):
        """CUDA runs nothing while it records, so all that the operators did is undone."""
        _Graph.current = self
        try:
            with torch.random.fork_rng([]):
                yield
        finally:
            _Graph.current = None
            for storage, before in self.overwritten.values():
                storage.copy_(before)

    def record(self, operator, args, kwargs):
        for storage in (tensor.untyped_storage() for tensor in _tensors((args, kwargs))):
            if storage.data_ptr() not in self.overwritten:
                self.overwritten[storage.data_ptr()] = storage, storage.clone()
        result = operator(*args, **kwargs)
        if not operator.is_view and torch.Tag.inplace_view not in operator.tags:
            self.calls.append((operator, args, kwargs, _tensors(result)))
        return result

    @torch.no_grad()
    def replay(self):
        for operator, args, kwargs, results in self.calls:
            for kept, new in zip(results, _tensors(operator(*args, **kwargs)), strict=True):
                if kept.data_ptr() != new.data_ptr():
                    kept.copy_(new)


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class _Factories(TorchDispatchMode):
    """Sees the calls that make a GPU tensor from none, such as `zeros` and `to`."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, kwargs or {})


def _dispatch(operator, args, kwargs):
    leaves, destination = tree_leaves((args, kwargs)), kwargs.get("device")
    owners = {id(leaf.held): leaf for leaf in leaves if isinstance(leaf, Pretend)}
    lands_on_gpu = destination.type != "cpu" if destination else bool(owners)
    if not owners and not lands_on_gpu:
        return operator(*args, **kwargs)
    _refuse_as_cuda_would(operator, args, leaves)
    held_args, held_kwargs = tree_map_only(Pretend, lambda tensor: tensor.held, (args, kwargs))
    with torch.autocast("cpu", enabled=False):
        held_kwargs |= {"device": torch.device("cpu")} if destination else {}
        graph = _Graph.current
        result = graph.record(operator, held_args, held_kwargs) if graph else operator(*held_args, **held_kwargs)
    if operator is torch.ops.aten.copy_.default:
        return args[0]
    if torch.Tag.inplace_view in operator.tags:
        return return_and_correct_aliasing(operator, args, kwargs, Pretend(result))
    written = owners if operator._schema.is_mutable else {}
    wrap = lambda tensor: written[id(tensor)] if id(tensor) in written else Pretend(tensor)  # noqa: E731
    return tree_map_only(torch.Tensor, wrap, result) if lands_on_gpu else result


def _refuse_as_cuda_would(operator, args, leaves):
    name = operator.overloadpacket.__name__
    on_cpu = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor) and not isinstance(leaf, Pretend)]
    if name in ("copy_", "_to_copy"):
        on_cpu = []
    elif name in ("index", "index_put", "index_put_", "_index_put_impl_"):  # the indices may be on the CPU
        on_cpu = [each for each in on_cpu if each.ndim and not any(each is index for index in args[1])]
    elif torch.Tag.pointwise in operator.tags or name == "fill_":  # and here a number that is only read
        on_cpu = [each for each in on_cpu if each.ndim or (name.endswith("_") and each is args[0])]
    if on_cpu or any(isinstance(leaf, torch.Generator) for leaf in leaves):
        raise RuntimeError(f"{operator} got arguments on both cuda:0 and the CPU.")
    if name.startswith("_fused_adam"):
        for tensors in zip(*args[:4], strict=True):
            steps = {tuple(step for step, n in zip(t.stride(), t.shape, strict=True) if n > 1) for t in tensors}
            if len(steps) > 1:
                raise RuntimeError("CUDA's fused Adam needs a parameter, its gradient and its state in one layout.")


@contextmanager
def pretend_gpu():
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._set_only_lift_cpu_tensors(True)  # `torch.tensor(..., device=)` then goes through the dispatcher
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    try:
        with patch.multiple(torch.cuda, **_CUDA), torch.autograd.set_multithreading_enabled(False), _Factories():
            yield
    finally:
        torch._C._set_only_lift_cpu_tensors(False)
        torch.__future__.set_overwrite_module_params_on_conversion(False)
