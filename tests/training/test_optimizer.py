import copy

import pytest
import torch
from torch import nn

from tests.training.toy import random_data
from wdc.config import Config
from wdc.training.defaults import resolve
from wdc.training.optimizer import Optimizer, orthogonalise, schedule


def optimizer_of(model, **settings):
    config = Config.build({f"train.{name}": value for name, value in settings.items()})
    return Optimizer(model, resolve(config, random_data((3, 8, 8))))


def descend(optimizer, loss, share_done=0.5):
    loss.backward()
    optimizer.set_progress(share_done)
    optimizer.update(optimizer.take_gradients())


def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values():
    torch.manual_seed(0)
    gradients = [torch.randn(8, 30), torch.randn(20, 8), torch.randn(12, 12)]
    for gradient, found in zip(gradients, orthogonalise(gradients), strict=True):
        left, _, right = torch.linalg.svd(gradient, full_matrices=False)
        stretch = left.T @ found @ right.T
        torch.testing.assert_close(stretch, stretch.diag().diag(), rtol=0, atol=1e-2)
        assert stretch.diag().min() > 0.6 and stretch.diag().max() < 1.25


def muon_by_the_book(weight, gradient, mean, lr, decay):
    mean.lerp_(gradient, 0.2)
    left, values, right = torch.linalg.svd(gradient.lerp(mean, 0.8), full_matrices=False)
    values = values / values.norm(4)
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    return weight * (1 - lr * decay) - lr * max(1, len(weight) / weight.shape[1]) ** 0.5 * (left * values) @ right


def test_muon_follows_its_formula():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 20, bias=False), nn.Linear(20, 8, bias=False), nn.Linear(8, 2))
    optimizer, weights = optimizer_of(model, lr=0.1, weight_decay=0.5), [layer.weight for layer in model[:2]]
    expected, means = [each.detach().clone() for each in weights], [torch.zeros_like(each) for each in weights]
    for _ in range(3):
        slopes = [torch.randn_like(each) for each in weights]
        descend(optimizer, sum((each * slope).sum() for each, slope in zip(weights, slopes, strict=True)))
        expected = [
            muon_by_the_book(*each, 0.1 * schedule(0.5), 0.5) for each in zip(expected, slopes, means, strict=True)
        ]
    torch.testing.assert_close(weights, expected, rtol=0, atol=1e-4)


def test_the_momentum_of_a_unit_that_stops_firing_ends_at_zero_and_is_never_subnormal():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 4, bias=False), nn.Linear(4, 2))
    optimizer, slope = optimizer_of(model), torch.randn(4, 6)
    mean = optimizer.state["mean/0.weight"]
    for _ in range(500):
        descend(optimizer, (model[0].weight * slope).sum())
        slope[0] = 0
        assert mean[mean != 0].square().min() >= torch.finfo().smallest_normal  # the update squares it
    torch.testing.assert_close(mean, slope, rtol=1e-5, atol=0)


def test_adamw_is_torch_s():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 20, bias=False), nn.Linear(20, 2))
    optimizer, twin = optimizer_of(model, optimizer="adamw", lr=0.1, weight_decay=0.5), copy.deepcopy(model[0].weight)
    peer = torch.optim.AdamW([twin], lr=0.1 * schedule(0.5), betas=(0.9, 0.99), weight_decay=0.5)
    for _ in range(3):
        twin.grad = torch.randn_like(twin)
        descend(optimizer, (model[0].weight * twin.grad).sum())
        peer.step()
    torch.testing.assert_close(model[0].weight, twin)


@pytest.mark.parametrize("name", ["muon", "adamw"])
@pytest.mark.parametrize("frozen", [1, 2])
def test_frozen_and_unused_parameters_stay_as_they_are(name, frozen):
    model = nn.Sequential(*(nn.Linear(4, 4) for _ in range(4)))
    model[:frozen].requires_grad_(False)
    before, optimizer = copy.deepcopy(model), optimizer_of(model, optimizer=name)
    descend(optimizer, model[3](model[:2](torch.ones(4))).sum())
    moved = [not torch.equal(now, then) for now, then in zip(model.parameters(), before.parameters(), strict=True)]
    assert moved == [False, False, frozen == 1, frozen == 1, False, False, True, True]
    assert not any("/0." in key for key in optimizer.state)
