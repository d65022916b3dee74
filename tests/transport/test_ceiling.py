"""The ceiling of δ that training descends, against its formula under autograd, and the solver that a GPU uses."""

import numpy as np
import pytest
import scipy.linalg
import torch

from wdc.transport import delta_ceiling, label_covariance, make_targets, quadratic_delta
from wdc.transport.bures import centre
from wdc.transport.solve import solve_by_iteration

SIZES = [(4, 12, 1), (11, 12, 5), (12, 12, 12), (40, 6, 2)]  # points, dimensions and rank


def sample(count, dim, rank):
    torch.manual_seed(count)
    points = centre(torch.randn(5, count, dim, dtype=torch.float64) * torch.rand(5, 1, dim) ** 2)
    return points, make_targets("wishart", 5, dim, rank, 1.5, seed=0).double()


@pytest.mark.parametrize("sizes", SIZES)
def test_the_ceiling_and_its_gradients_are_those_of_its_formula(sizes):
    points, factors = (each.requires_grad_() for each in sample(*sizes))
    covariance = points.mT @ points / sizes[0] + torch.eye(sizes[1], dtype=torch.float64) * 0.1 / sizes[1]
    gap, weights = factors @ factors.mT - covariance, torch.randn(5, dtype=torch.float64)
    expected, found = (
        torch.einsum("bij,bjk,bki->b", gap, covariance.inverse(), gap),
        delta_ceiling(points, factors, 0.1),
    )
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each @ weights, [points, factors]) for each in (found, expected)))


@pytest.mark.parametrize("sizes", SIZES)
def test_the_ceiling_is_above_delta_and_meets_it_when_the_covariances_commute(sizes):
    points, factors = sample(*sizes)
    assert (delta_ceiling(points, factors, 0.1) > quadratic_delta(points, factors, 0.1)).all()
    aligned = torch.linalg.eigh(label_covariance(points, 0.1)).eigenvectors[..., -sizes[2] :] * 0.7
    torch.testing.assert_close(delta_ceiling(points, aligned, 0.1), quadratic_delta(points, aligned, 0.1))


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_the_iteration_solves_what_scipy_does(scale):
    torch.manual_seed(0)
    frames = torch.linalg.qr(torch.randn(6, 16, 16)).Q
    matrices, sides = scale * (frames * torch.logspace(-2.5, 0, 16)) @ frames.mT, torch.randn(6, 16, 3)
    expected = scipy.linalg.solve(matrices.double().numpy(), sides.double().numpy())
    assert np.abs(solve_by_iteration(matrices, sides).numpy() - expected).max() < 1e-3 * np.abs(expected).max()
