"""Train the critic further against a finished encoder, so that a weak critic does not pass for invariance."""

import copy

import torch
from torch import Tensor

from wdc.config import Config
from wdc.models import Critic, WassersteinHead
from wdc.training.evaluation import Evaluator
from wdc.training.feed import Feed, spread
from wdc.training.optimizer import adam_step

_REFIT_INPUTS, _REFIT_BATCH, _REFIT_POINTS = 1024, 32, 256


def refit_critic(evaluator: Evaluator, train: Feed, config: Config) -> Critic:
    """A copy of the critic, trained further against the finished encoder's features of training data."""
    model = evaluator.model
    assert model.head
    positions = spread(len(train), evaluator.most or _REFIT_INPUTS).to(train.device)
    features = (model(train.observe(batch, "refit")).points for batch in evaluator.batches(train, positions))
    points = torch.cat([some[:, torch.randperm(some.shape[1])[:_REFIT_POINTS]] for some in features])
    return fit_critic(model.head, points, train.labels[positions], config.bounds.refit_steps, config.critic.lr)


def fit_critic(head: WassersteinHead, points: Tensor, labels: Tensor, steps: int, lr: float) -> Critic:
    """A copy of the head's critic after `steps` of ascent on fixed feature points [B, N, d]."""
    critic, factors = copy.deepcopy(head.critic), head.target_factors.detach()
    parameters: list[Tensor] = list(critic.parameters())
    means, squares = ([torch.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    counts = [parameter.new_zeros(()) for parameter in parameters]
    for step in range(steps):
        batch = torch.randint(len(points), (_REFIT_BATCH,), device=points.device)
        with torch.enable_grad():
            value = critic(head.sample(points[batch]), labels[batch], factors).mean()
            gradients = list(torch.autograd.grad(-value, parameters))
        with torch.no_grad():
            adam_step(parameters, gradients, means, squares, counts, 2 * lr * (1 - step / steps))
    return critic
