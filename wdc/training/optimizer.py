"""Muon on the hidden weight matrices and Adam on the rest, with all state in named tensors."""

from collections import defaultdict

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim.adam import adam

from wdc.config import Resolved
from wdc.models.outside.encoder import outside_encoder

_MOMENTUM = 0.8
_WARM_UP, _DECAY = 0.03, 0.7
_QUINTIC = (3.4445, -4.7750, 2.0315)  # Muon's Newton-Schulz polynomial (Jordan et al., 2024)
_ITERATIONS = 5
_PADDED_SIZE = 128
_NEGLIGIBLE = 1e-12


def schedule(progress: float) -> float:
    """The share of the peak learning rate: a short rise, a plateau, and a straight line to zero."""
    return max(0.0, min(1.0, 0.1 + progress / _WARM_UP, (1 - progress) / _DECAY))


class Optimizer:
    """`torch.optim.Muon` takes no kernels and iterates in bfloat16, which most CPUs emulate; hence this one.

    Parameters that are frozen, or that the loss does not use, are left as they are.
    """

    def __init__(self, model: nn.Module, config: Resolved) -> None:
        train = config.train
        self.muon = train.optimizer == "muon"
        self.parameters = {name: each for name, each in model.named_parameters() if each.requires_grad}
        layers = [name for name, layer in model.named_modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
        hidden = {f"{name}.weight" for name in layers[:-1] if not name.endswith("output")}
        self.matrices = [name for name in self.parameters if name in hidden]
        self.critic = [name for name in self.parameters if ".critic." in name]
        self.outside: list[str] = []
        if encoder := outside_encoder(model):
            self._follow_the_encoder(encoder, config.model.fine_tuned)
        self.others = [name for name in self.parameters if name not in self.matrices + self.critic + self.outside]
        self.state = {}
        for name, parameter in self.parameters.items():
            self.state[f"mean/{name}"] = torch.zeros_like(parameter)
            if name not in self.matrices or not self.muon:
                self.state[f"square/{name}"] = torch.zeros_like(parameter)
                self.state[f"steps/{name}"] = parameter.new_zeros(())
        # The rates lie on the device, so that one compiled update serves every step and every trial.
        rates = [
            (0, train.lr),  # of the matrices
            (1, -train.lr * train.weight_decay),  # the share of them that the decay leaves
            (0, train.other_lr),
            (config.critic.lr, 0),  # it is kept, so that the critic follows to the end
            (0, min(train.lr, train.other_lr) if self.muon else train.lr),  # of the rest of an outside encoder
        ]
        self._fixed, self._scheduled = torch.tensor(rates, device=next(model.parameters()).device).T
        self.rates = self._fixed.clone()

    def set_progress(self, share_done: float) -> None:
        torch.add(self._fixed, self._scheduled, alpha=schedule(share_done), out=self.rates)

    def take_gradients(self) -> dict[str, Tensor]:
        """The parameters' gradients, which are then cleared."""
        gradients = {name: each.grad for name, each in self.parameters.items() if each.grad is not None}
        for parameter in self.parameters.values():
            parameter.grad = None
        return gradients

    @torch.no_grad()
    def update(self, gradients: dict[str, Tensor]) -> None:
        lr, kept, others_lr, critic_lr, outside_lr = self.rates.unbind()
        if matrices := [name for name in self.matrices if name in gradients]:
            torch._foreach_mul_([self.parameters[name] for name in matrices], kept)
            (self._muon if self.muon else self._adam)(matrices, gradients, lr)
        self._adam([name for name in self.others if name in gradients], gradients, others_lr)
        self._adam([name for name in self.critic if name in gradients], gradients, critic_lr)
        if outside := [name for name in self.outside if name in gradients]:
            self._adam(outside, gradients, outside_lr)

    def _follow_the_encoder(self, encoder: nn.Module, fine_tuned: bool) -> None:
        """All of an outside encoder follows `train.lr`. A head on pretrained weights is new, and learns faster."""
        own = {id(each) for each in encoder.parameters()}
        inside = [name for name, each in self.parameters.items() if id(each) in own]
        self.matrices = [name for name in self.matrices if name in inside or not fine_tuned]
        if self.muon:  # it takes only what `_as_matrix` can view
            self.matrices = [name for name in self.matrices if self.parameters[name].movedim(1, -1).is_contiguous()]
        self.outside = [name for name in inside if name not in self.matrices]

    def _adam(self, names: list[str], gradients: dict[str, Tensor], lr: Tensor) -> None:
        means, squares, steps = (
            [self.state[f"{kind}/{name}"] for name in names] for kind in ("mean", "square", "steps")
        )
        parameters: list[Tensor] = [self.parameters[name] for name in names]
        adam_step(parameters, [gradients[name] for name in names], means, squares, steps, lr)

    def _muon(self, names: list[str], gradients: dict[str, Tensor], lr: Tensor) -> None:
        latest, means = [gradients[name] for name in names], [self.state[f"mean/{name}"] for name in names]
        torch._foreach_lerp_(means, latest, 1 - _MOMENTUM)
        _drop_negligible(means)
        updates = orthogonalise([_as_matrix(each) for each in torch._foreach_lerp(latest, means, _MOMENTUM)])
        torch._foreach_mul_(updates, [max(1, len(each) / each.shape[1]) ** 0.5 for each in updates])
        torch._foreach_mul_(updates, lr)
        torch._foreach_sub_([_as_matrix(self.parameters[name]) for name in names], updates)


def _drop_negligible(means: list[Tensor]) -> None:
    """A unit that never fires has a momentum that fades into subnormal numbers, which are very slow on Intel CPUs."""
    for mean in means:
        if mean.is_cpu:
            mean.copy_(F.hardshrink(mean, _NEGLIGIBLE))


def adam_step(
    parameters: list[Tensor],
    gradients: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    steps: list[Tensor],
    lr: float | Tensor,
) -> None:
    """One fused Adam step. torch's optimizer classes would first import its compiler, which takes seconds."""
    compiling = torch.compiler.is_compiling()  # the compiler does the fusing itself
    adam(
        *(parameters, gradients, means, squares, [], steps),
        fused=not compiling,
        foreach=False,
        capturable=compiling,
        amsgrad=False,
        beta1=0.9,
        beta2=0.99,
        lr=lr,
        weight_decay=0,
        eps=1e-8,
        maximize=False,
    )


def orthogonalise(matrices: list[Tensor]) -> list[Tensor]:
    """Push every singular value towards 1.

    The iteration runs on the small Gram matrices, those of one size together, and meets each wide matrix only twice.
    On a GPU a call costs more than its arithmetic, so smaller ones are padded with zeros and join the same batch.
    """
    by_size = defaultdict(list)
    for index, matrix in enumerate(matrices):
        by_size[max(min(matrix.shape), _PADDED_SIZE if matrix.is_cuda else 0)].append(index)
    results = list(matrices)
    for size, indices in by_size.items():
        wide = [matrices[index] if _is_wide(matrices[index]) else matrices[index].T for index in indices]
        grams = wide[0].new_zeros(len(wide), size, size)
        for place, matrix in enumerate(wide):
            grams[place, : len(matrix), : len(matrix)].addmm_(matrix, matrix.T)
        for index, padded in zip(indices, _whitening(grams), strict=True):
            matrix, side = matrices[index], min(matrices[index].shape)
            factor = padded[:side, :side]
            results[index] = factor @ matrix if _is_wide(matrix) else matrix @ factor.T
    return results


def _whitening(grams: Tensor) -> Tensor:
    """For each X Xᵀ, the P that makes P X nearly orthogonal. A round multiplies X by a + b X Xᵀ + c (X Xᵀ)²."""
    linear, cubic, quintic = _QUINTIC
    scale = torch.linalg.matrix_norm(grams, keepdim=True).clamp_min(1e-30)
    grams, product = grams / scale, scale.rsqrt()
    for iteration in range(_ITERATIONS):
        step = torch.baddbmm(grams, grams, grams, beta=cubic, alpha=quintic)
        if iteration:
            product = torch.baddbmm(product, step, product, beta=linear)
        else:
            start, product = product, step * product
            product.diagonal(dim1=1, dim2=2).add_(start[:, 0], alpha=linear)
        if iteration < _ITERATIONS - 1:
            grams = torch.baddbmm(grams, step, grams, beta=linear)
            grams = torch.baddbmm(grams, grams, step, beta=linear)
    return product


def _is_wide(matrix: Tensor) -> bool:
    return len(matrix) <= matrix.shape[1]


def _as_matrix(weights: Tensor) -> Tensor:
    """A view of a matrix or a channels-last kernel as [outputs, everything else]."""
    return weights.movedim(1, -1).view(len(weights), -1)
