"""Muon on the hidden weight matrices and Adam on the rest, with all state in named tensors."""

from collections import defaultdict

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from wdc.config import Resolved

_MOMENTUM = 0.8
_ADAM_LR = 0.002
_WARM_UP, _DECAY = 0.03, 0.7
_QUINTIC = (3.4445, -4.7750, 2.0315)  # Muon's Newton-Schulz polynomial (Jordan et al., 2024)
_ITERATIONS = 5


def schedule(progress: float) -> float:
    """The share of the peak learning rate: a short rise, a plateau, and a straight line to zero."""
    return max(0.0, min(1.0, 0.1 + progress / _WARM_UP, (1 - progress) / _DECAY))


class Optimizer:
    """`torch.optim.Muon` takes no kernels and iterates in bfloat16, which most CPUs emulate; hence this one."""

    def __init__(self, model: nn.Module, config: Resolved) -> None:
        self.config, self.lr = config, config.train.lr
        self.parameters = dict(model.named_parameters())
        layers = [(name, layer) for name, layer in model.named_modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
        self.matrices = [f"{name}.weight" for name, _ in layers[:-1] if not name.endswith("output")]
        self.critic = [name for name in self.parameters if ".critic." in name]
        self.others = [name for name in self.parameters if name not in self.matrices + self.critic]
        self.state = {}
        for name, parameter in self.parameters.items():
            self.state[f"mean/{name}"] = torch.zeros_like(parameter)
            if name not in self.matrices or config.train.optimizer == "adamw":
                self.state[f"square/{name}"] = torch.zeros_like(parameter)
                self.state[f"steps/{name}"] = parameter.new_zeros(())

    @torch.no_grad()
    def step(self, progress: float) -> None:
        """Use and clear the gradients. The critic keeps its learning rate, so that it follows to the end."""
        train, share = self.config.train, schedule(progress)
        if train.optimizer == "muon":
            self._muon(self.matrices, self.lr * share)
        else:
            self._adam(self.matrices, self.lr * share, train.weight_decay)
        self._adam(self.others, _ADAM_LR * share)
        self._adam(self.critic, self.config.critic.lr)
        for parameter in self.parameters.values():
            parameter.grad = None

    def _select(self, names: list[str]) -> tuple[list[Tensor], list[Tensor]]:
        parameters: list[Tensor] = [self.parameters[name] for name in names]
        return parameters, [parameter.grad for parameter in parameters if parameter.grad is not None]

    def _adam(self, names: list[str], lr: float, weight_decay: float = 0.0) -> None:
        means, squares, steps = (
            [self.state[f"{kind}/{name}"] for name in names] for kind in ("mean", "square", "steps")
        )
        adam_step(*self._select(names), means, squares, steps, lr, weight_decay)

    def _muon(self, names: list[str], lr: float) -> None:
        parameters, gradients = self._select(names)
        means = [self.state[f"mean/{name}"] for name in names]
        torch._foreach_lerp_(means, gradients, 1 - _MOMENTUM)
        ahead = torch._foreach_lerp(gradients, means, _MOMENTUM)
        for parameter, update in zip(parameters, orthogonalise([_as_matrix(each) for each in ahead]), strict=True):
            rows, columns = update.shape
            weights = _as_matrix(parameter).mul_(1 - lr * self.config.train.weight_decay)
            weights.sub_(update.mul_(lr * max(1, rows / columns) ** 0.5))


def adam_step(
    parameters: list[Tensor],
    gradients: list[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    steps: list[Tensor],
    lr: float,
    weight_decay: float = 0.0,
) -> None:
    """One fused AdamW step. torch's optimizer classes would first import its compiler, which takes seconds."""
    adam(
        *(parameters, gradients, means, squares, [], steps),
        fused=True,
        decoupled_weight_decay=True,
        amsgrad=False,
        beta1=0.9,
        beta2=0.99,
        lr=lr,
        weight_decay=weight_decay,
        eps=1e-8,
        maximize=False,
    )


def orthogonalise(matrices: list[Tensor]) -> list[Tensor]:
    """Push every singular value towards 1.

    The iteration runs on the small Gram matrices, those of one size together, and meets each wide matrix only twice.
    """
    wide = [matrix if len(matrix) <= matrix.shape[1] else matrix.T for matrix in matrices]
    by_size = defaultdict(list)
    for index, matrix in enumerate(wide):
        by_size[len(matrix)].append(index)
    results = list(matrices)
    linear, cubic, quintic = _QUINTIC
    for indices in by_size.values():
        gram = torch.stack([wide[index] @ wide[index].T for index in indices])
        scale = torch.linalg.matrix_norm(gram, keepdim=True).clamp_min(1e-30)
        gram, product = gram / scale, scale.rsqrt()
        for iteration in range(_ITERATIONS):
            step = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
            step.diagonal(dim1=1, dim2=2).add_(linear)
            product = step @ product if iteration else step * product
            if iteration < _ITERATIONS - 1:
                gram = step @ gram @ step
        for index, factor in zip(indices, product, strict=True):
            result = factor @ wide[index]
            results[index] = result if result.shape == matrices[index].shape else result.T
    return results


def _as_matrix(weights: Tensor) -> Tensor:
    """A view of a matrix or a channels-last kernel as [outputs, everything else]."""
    return weights.movedim(1, -1).view(len(weights), -1)
