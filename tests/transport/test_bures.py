import numpy as np
import ot
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import solve_continuous_lyapunov

from wdc.errors import UserError
from wdc.transport import bures_squared, certified_radius, make_targets, quadratic_delta, target_distances
from wdc.transport.targets import default_family, default_sizes

FAMILIES = ["axis", "orthogonal", "random", "wishart", "learned"]
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def normal(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def covariance(points, floor):
    return np.cov(points.numpy().T, bias=True) + floor / points.shape[1] * np.eye(points.shape[1])


def pot_squared(own, factor):
    """POT's roots of singular matrices are NaN, so it gets the target's span. All variance outside that must move."""
    span, within = np.linalg.qr(factor)
    inside = span.T @ own @ span
    return ot.gaussian.bures_distance(inside, within @ within.T) ** 2 + np.trace(own) - np.trace(inside)


@pytest.mark.parametrize("rank", [1, 2, 3, 8])
@pytest.mark.parametrize("count", [5, 20])
def test_distances_match_pot(rank, count):
    points, factors = normal(3, count, 8) + 5, normal(4, 8, rank, seed=1)
    found = bures_squared(points, factors, 0.05)
    for row, cloud in zip(found, points, strict=True):
        expected = [pot_squared(covariance(cloud, 0.05), factor) for factor in factors.numpy()]
        assert row.tolist() == pytest.approx(expected, rel=1e-8)


def test_quadratic_delta_matches_a_lyapunov_solution():
    points, factors = normal(1, 30, 6), normal(1, 6, 2, seed=1)
    own = covariance(points[0], 0.1)
    gap = (factors[0] @ factors[0].T).numpy() - own
    expected = 2 * np.trace(gap @ solve_continuous_lyapunov(own, gap))
    assert quadratic_delta(points, factors, 0.1).item() == pytest.approx(expected)
    assert quadratic_delta(points.requires_grad_(), factors, 0.1).item() == pytest.approx(expected)


@seeded
@given(st.integers(0, 10**6), st.integers(2, 10), st.integers(1, 10), st.integers(1, 30), st.floats(1e-3, 2))
def test_the_distance_is_below_delta_and_above_the_floor(seed, dim, rank, count, floor):
    rank = min(rank, dim)
    points, factors = normal(2, count, dim, seed=seed), normal(2, dim, rank, seed=seed + 1)
    distances = bures_squared(points, factors, floor).diagonal()
    assert (distances <= quadratic_delta(points, factors, floor) + 1e-9).all()
    assert (distances >= floor * (dim - rank) / dim - 1e-9).all()


@pytest.mark.parametrize("function", [bures_squared, quadratic_delta])
@pytest.mark.parametrize("count", [3, 7])
@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_gradients_in_float64(function, count, rank):
    points, factors = normal(2, count, 4).requires_grad_(), normal(2, 4, rank, seed=1).requires_grad_()
    assert torch.autograd.gradcheck(lambda *inputs: function(*inputs, 0.05), (points, factors))


@pytest.mark.parametrize("function", [bures_squared, quadratic_delta])
@pytest.mark.parametrize("points", [torch.ones(2, 8, 4), torch.cat([torch.eye(4), -torch.eye(4)]).repeat(2, 1, 1)])
def test_gradients_are_right_for_constant_inputs_and_repeated_eigenvalues(function, points):
    inputs = points.double().requires_grad_(), make_targets("axis", 2, 4, 2, 1.0, 0).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda *inputs: function(*inputs, 0.05), inputs)


def test_gradients_are_finite_even_without_a_floor():
    points = torch.ones(2, 8, 4, requires_grad=True)
    bures_squared(points, make_targets("axis", 2, 4, 2, 1.0, 0), 0.0).sum().backward()
    assert points.grad.isfinite().all()


@pytest.mark.parametrize("family", FAMILIES)
def test_targets_have_their_rank_and_trace_and_differ(family):
    factors = make_targets(family, 5, 16, 3, 2.5, seed=4)
    assert factors.square().sum((1, 2)) == pytest.approx([2.5] * 5, rel=1e-5)
    assert torch.linalg.matrix_rank(factors).tolist() == [3] * 5
    assert (target_distances(factors.double()) + torch.eye(5)).min() > 0.5
    assert torch.equal(factors, make_targets(family, 5, 16, 3, 2.5, seed=4))


@pytest.mark.parametrize(("family", "rank"), [("axis", 4), ("orthogonal", 4), ("random", 16), ("wishart", 17)])
def test_targets_that_would_coincide_are_refused(family, rank):
    with pytest.raises(UserError, match=f"nearest valid rank is {rank - 1}"):
        make_targets(family, 5, 16, rank, 1.0, 0)


@pytest.mark.parametrize("classes", [2, 10, 40, 100, 300])
@pytest.mark.parametrize(("dim", "rank"), [(None, None), (2, None), (None, 40), (16, 16)])
def test_default_targets_suit_any_number_of_classes(classes, dim, rank):
    dim, rank = default_sizes(classes, dim, rank)
    assert make_targets(default_family(classes, dim, rank), classes, dim, rank, 1.0, 0).shape == (classes, dim, rank)


@seeded
@given(st.integers(0, 10**6), st.sampled_from(FAMILIES))
def test_no_change_within_the_certified_radius_flips_a_prediction(seed, family):
    factors = make_targets(family, 3, 6, 2, 1.0, seed).double()
    points = (normal(8, 12, 6, seed=seed) * 0.4).requires_grad_()
    distances = bures_squared(points, factors, 0.05)
    nearest, second = distances.topk(2, largest=False).values.sqrt().unbind(1)
    (worst,) = torch.autograd.grad((nearest - second).sum(), points)
    size = worst.square().sum(-1).mean(-1).sqrt()
    moved = points + worst * (0.999 * certified_radius(distances) / size)[:, None, None]
    assert torch.equal(bures_squared(moved, factors, 0.05).argmin(1), distances.argmin(1))
