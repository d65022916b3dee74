import math

import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.stats import expon

from wdc.transport import bounds, fisher_information, flow_covariance, mehler
from wdc.transport.coupling import match, sampled_w2


def positive_definite(dim):
    half = torch.randn(dim, 2 * dim, dtype=torch.float64)
    return half @ half.T / dim


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_mehler_gives_the_flow_of_a_quadratic():
    points, factor = torch.randn(5, 3).double(), torch.randn(3, 2).double()
    found = mehler(lambda y: y.square().sum(-1), points, factor, 0.4, torch.randn(200_000, 2).double()).mean()
    assert found == pytest.approx(
        flow_covariance(points.T @ points / 5, factor @ factor.T, 0.4).trace().item(), rel=0.01
    )


def test_fisher_information_matches_autograd_scores():
    own, target = positive_definite(3), positive_definite(3)
    measure, goal = (torch.distributions.MultivariateNormal(torch.zeros(3).double(), each) for each in (own, target))
    points = measure.sample((200_000,)).requires_grad_()
    (score,) = torch.autograd.grad((measure.log_prob(points) - goal.log_prob(points)).sum(), points)
    assert fisher_information(own, target) == pytest.approx((score @ target * score).sum(1).mean().item(), rel=0.02)


def test_fisher_information_decays_at_least_as_fast_as_proposition_1_says():
    for _ in range(50):
        own, target = positive_definite(5), positive_definite(5)
        for time in (0.01, 0.3, 1, 3):
            later = fisher_information(flow_covariance(own, target, time), target)
            assert later <= math.exp(-2 * time) * fisher_information(own, target)


def test_the_fitted_rate_recovers_the_reference_curve():
    assert bounds.decay_rate([bounds.decay(9.0, epoch) ** 2 for epoch in range(6)]) == pytest.approx(2)


def test_displacement_has_a_unit_direction_even_where_nothing_moved():
    clean = torch.randn(2, 50, 4)
    size, direction = bounds.displacement(clean, clean + torch.tensor([3.0, 0.0])[:, None, None])
    assert size.tolist() == pytest.approx([6, 0])
    assert direction.square().sum(-1).mean(-1).tolist() == pytest.approx([1, 1])


def test_corollary_1_is_an_exponential_probability_and_zero_below_its_threshold():
    thresholds = bounds.threshold(torch.tensor(2.0), torch.tensor([0.25, 0.75]), sensitivity=0.5)
    assert thresholds.tolist() == [0.5, -0.5]
    assert bounds.correct_probability(thresholds, 0.2).tolist() == pytest.approx([expon(scale=0.2).cdf(0.5), 0])


def test_the_tail_bound_is_equation_51_and_does_not_overflow():
    printed = math.exp(1 / (math.e**4 - 1) + 2 * 0.3**2) * math.e**1.5 * (2 + 2 * 0.7) / 3**2
    assert bounds.log_tail(3, 2, 0.3, 1.5, 2, 0.7) == pytest.approx(math.log(printed))
    assert math.isfinite(bounds.log_tail(1, 10_000, 50, 1e6, 2, 0.7))


def test_sampled_w2_matches_scipy():
    points, others = torch.randn(40, 3), torch.randn(40, 3)
    costs = torch.cdist(points, others).square().numpy()
    assert sampled_w2(points, others) ** 2 == pytest.approx(costs[linear_sum_assignment(costs)].mean(), rel=1e-5)


def test_matching_many_repeated_points_is_still_a_permutation():
    points, others = torch.randn(600, 2).round(), torch.randn(600, 2)
    assert sorted(match(points, others).tolist()) == sorted(others.tolist())
