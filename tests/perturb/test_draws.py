import pytest
import torch
from scipy import stats

from wdc.perturb import Draws


def test_an_input_s_draws_do_not_depend_on_its_batch():
    together, alone = Draws(torch.arange(10), 7), Draws(torch.tensor([6]), 7)
    for draw in (lambda d: d.normal(5, 3), lambda d: d.uniform(), lambda d: d.permutations(9, 2), Draws.seeds):
        assert torch.equal(draw(together)[6], draw(alone)[0])


def test_inputs_calls_and_seeds_are_independent():
    first, second = Draws(torch.arange(20_000), 1), Draws(torch.arange(1, 20_001), 2)
    columns = [first.normal(), first.normal(), second.normal(), Draws(torch.arange(1, 20_001), 1).normal()]
    assert (torch.stack(columns).corrcoef() - torch.eye(4)).abs().max() < 0.03


@pytest.mark.parametrize("shape", [(20_000, 1), (1, 20_000), (1, 300_000)])
def test_distributions(shape):
    draws = Draws(torch.arange(shape[0]))
    assert stats.kstest(draws.normal(shape[1]).flatten(), "norm").pvalue > 1e-3
    assert stats.kstest(draws.uniform(shape[1], low=2, high=5).flatten(), "uniform", (2, 3)).pvalue > 1e-3


def test_permutations_are_uniform():
    drawn = Draws(torch.arange(6000)).permutations(4, 4).flatten(0, 1)
    assert (drawn.sort().values == torch.arange(4)).all()
    orders, counts = drawn.unique(dim=0, return_counts=True)
    assert len(orders) == 24
    assert stats.chisquare(counts).pvalue > 1e-3
