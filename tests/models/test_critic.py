import pytest
import torch

from wdc.models import Critic, WassersteinHead
from wdc.training.refit import fit_critic
from wdc.transport import quadratic_delta

FIRST = torch.zeros(1, dtype=torch.long)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_the_generator_matches_an_autograd_hessian():
    critic, factors = Critic(5, 7, 3, scale=2.0).double(), torch.randn(3, 5, 2).double()
    torch.nn.init.normal_(critic.bias)
    points, labels = torch.randn(1, 6, 5).double(), torch.tensor([2])

    def g(y):
        return critic.value(y[None, None], labels).sum()

    slopes = torch.func.vmap(torch.func.grad(g))(points[0])
    traces = torch.stack(
        [(factors[2] @ factors[2].T @ torch.autograd.functional.hessian(g, y)).trace() for y in points[0]]
    )
    generator, gradient = critic.moments(points, labels, factors)
    torch.testing.assert_close(gradient[0], slopes)
    torch.testing.assert_close(generator[0], (traces - (points[0] * slopes).sum(1)).mean())


def test_the_generator_has_mean_zero_on_the_target_and_not_off_it():
    critic, factors = Critic(4, 8, 1), torch.randn(1, 4, 2) / 2
    sample = torch.randn(1, 400_000, 2) @ factors.mT
    assert critic(sample, FIRST, factors) < 0.01
    assert critic(2 * sample, FIRST, factors) > 0.1


def test_gradients_in_float64():
    critic, labels = Critic(3, 4, 2, scale=2.0).double(), torch.tensor([1, 0, 1])
    inputs = [each.double().requires_grad_() for each in (torch.randn(3, 5, 3), torch.randn(2, 3, 2))]
    assert torch.autograd.gradcheck(lambda y, a, *_: critic(y, labels, a), [*inputs, *critic.parameters()])
    generator, gradient = critic.moments(inputs[0], labels, inputs[1])
    expected = generator.abs() / gradient.square().sum(-1).mean(1).sqrt()
    torch.testing.assert_close(critic(inputs[0], labels, inputs[1]), expected)


def fitted_delta(head, points, steps):
    critic = fit_critic(head, points, FIRST, steps, lr=0.02)
    sample = points + head.blur * torch.randn_like(points)
    return critic(sample, FIRST, head.target_factors).item() ** 2


def small_head(floor):
    return WassersteinHead(2, 2, feature_dim=2, rank=2, floor=floor, critic_width=16, critic_points=128)


def test_on_a_gaussian_the_critic_approaches_the_quadratic_value_from_below():
    head, points = small_head(0.05), torch.randn(1, 20_000, 2) * torch.tensor([1.5, 0.4])
    exact = quadratic_delta(points, head.target_factors[:1], head.floor).item()
    early, late = fitted_delta(head, points, 2), fitted_delta(head, points, 300)
    assert early < late < 1.03 * exact
    assert late > 0.9 * exact


def test_the_critic_finds_what_the_covariance_hides():
    head = small_head(0.01)
    corners = torch.randn(1, 20_000, 2).sign() @ head.target_factors[0].T
    assert quadratic_delta(corners, head.target_factors[:1], head.floor) < 0.01
    assert fitted_delta(head, corners, 300) > 0.5
