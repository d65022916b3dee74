import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm

from wdc.transport.roots import roots, roots_by_eigh, roots_by_invariants, roots_by_newton_schulz

WAYS = [*((roots_by_invariants, rank) for rank in (1, 2, 3)), (roots_by_eigh, 6), (roots_by_newton_schulz, 6)]


def spectra(count, rank, decades):
    """Matrices with eigenvalues over some decades, some of them repeated, and their traces and inverse roots."""
    torch.manual_seed(rank)
    frames = torch.linalg.qr(torch.randn(count, rank, rank, dtype=torch.float64)).Q
    values = 10 ** (1 - decades * torch.rand(count, rank, dtype=torch.float64))
    values[: count // 8] = values[: count // 8, :1]
    values[: count // 4, -1] = values[: count // 4, 0]
    matrices, inverses = ((frames * each[:, None]) @ frames.mT for each in (values, values.rsqrt()))
    return matrices, values.sqrt().sum(1), inverses


@pytest.mark.parametrize(("way", "rank"), WAYS)
def test_roots_match_scipy(way, rank):
    matrices = spectra(8, rank, 6)[0]
    for matrix, trace, inverse in zip(matrices.numpy(), *way(matrices), strict=True):
        assert trace.item() == pytest.approx(np.trace(sqrtm(matrix)))
        assert inverse.numpy() @ sqrtm(matrix) == pytest.approx(np.eye(rank), abs=1e-4)


@pytest.mark.parametrize(("way", "rank"), WAYS)
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_float32_loses_little_at_any_scale(way, rank, scale):
    matrices, traces, inverses = spectra(400, rank, 3)
    trace, inverse = way((matrices * scale).float())
    torch.testing.assert_close(trace.double() / scale**0.5, traces, rtol=1e-5, atol=0)
    assert ((inverse * scale**0.5 - inverses).norm(dim=(1, 2)) < 1e-3 * inverses.norm(dim=(1, 2))).all()


@pytest.mark.parametrize(("way", "rank"), WAYS)
@pytest.mark.parametrize("columns", [1, 2])
def test_singular_matrices_have_a_trace_and_a_bounded_gradient(way, rank, columns):
    half = torch.randn(2000, rank, columns, generator=torch.Generator().manual_seed(0))
    half[0] = 0
    trace, inverse = way(half @ half.mT)
    assert trace.numpy() == pytest.approx(torch.linalg.svdvals(half).sum(1).numpy(), rel=3e-3, abs=1e-9)
    assert (inverse.float() @ half).abs().max() < 1.1  # the gradient for `half`, whose singular values are 1


@pytest.mark.parametrize(("way", "rank"), WAYS)
def test_nan_stays_in_its_own_matrix(way, rank):
    matrices = spectra(2, rank, 1)[0].float()
    matrices[0] = torch.nan
    assert way(matrices)[0].isnan().tolist() == [True, False]


def test_newton_schulz_flags_what_it_cannot_root():
    assert roots_by_newton_schulz(torch.tensor([[[1.0, 0.0], [0.0, -1.0]]]))[0].isnan().all()


@pytest.mark.parametrize("rank", [1, 2, 3, 16])
def test_the_trace_alone_is_the_same(rank):
    matrices, traces, _ = spectra(30, rank, 2)
    torch.testing.assert_close(roots(matrices, inverse=False), (traces, None))
