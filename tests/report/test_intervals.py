import itertools
import math

import numpy as np
import pytest
from scipy import stats

from wdc.report.intervals import paired_interval


def pair(wins, losses, ties):
    """One seed's answers for two models."""
    return np.array([[1.0] * wins + [0] * losses + [1] * ties]), np.array([[0.0] * wins + [1] * losses + [1] * ties])


def study(rng, inputs, conditions, seeds, seed_spread, lead):
    """Two models' hits. Inputs differ in difficulty for each model, and the true difference is exactly `lead`."""
    shared = rng.uniform(-0.15, 0.15, inputs)
    found = []
    for count, accuracy in zip(seeds, (0.5 + lead, 0.5), strict=True):
        chance = accuracy + shared + rng.choice([-0.18, 0.18], inputs) + rng.normal(0, seed_spread, (count, 1))
        found.append(rng.binomial(conditions, chance.clip(0, 1)) / conditions)
    return found


def test_one_condition_gives_bonett_and_prices_interval():
    wins, losses, inputs = 700, 500, 10_000
    first, second = (wins + 1) / (inputs + 2), (losses + 1) / (inputs + 2)
    margin = 1.959964 * math.sqrt((first + second - (first - second) ** 2) / (inputs + 2))
    interval = paired_interval(*pair(wins, losses, inputs - wins - losses))
    assert interval == pytest.approx((0.02, first - second - margin, first - second + margin), abs=3e-6)


def test_many_conditions_agree_with_a_bootstrap_over_inputs():
    first, second = study(np.random.default_rng(0), 1500, 75, (1, 1), 0, 0.03)
    oracle = stats.bootstrap(
        (first[0], second[0]),
        lambda a, b, axis: (a - b).mean(axis),
        paired=True,
        method="percentile",
        n_resamples=3000,
        rng=0,
    )
    assert paired_interval(first, second)[1:] == pytest.approx(tuple(oracle.confidence_interval), abs=1e-3)


def test_where_seeds_dominate_it_is_welchs_interval():
    first, second = study(np.random.default_rng(1), 200_000, 1, (3, 5), 0.03, 0.02)
    oracle = stats.ttest_ind(first.mean(1), second.mean(1), equal_var=False).confidence_interval()
    assert paired_interval(first, second)[1:] == pytest.approx(tuple(oracle), abs=3e-4)
    pooled = stats.ttest_ind(first.mean(1), second[:1].mean(1)).confidence_interval()
    assert paired_interval(first, second[:1])[1:] == pytest.approx(tuple(pooled), abs=3e-4)


def test_few_inputs_are_clear_only_if_mcnemars_exact_test_nearly_is():
    for wins, losses, ties in itertools.product(range(13), range(5), (0, 1, 5, 1000)):
        if wins + losses + ties and paired_interval(*pair(wins, losses, ties)).clear:
            assert stats.binomtest(wins, wins + losses).pvalue < (0.08 if min(wins, losses) else 0.05)


@pytest.mark.parametrize("inputs", [1, 3, 1000])
def test_identical_answers_leave_room_for_a_difference(inputs):
    answers = np.ones((3, inputs))
    interval = paired_interval(answers, answers)
    assert interval.difference == 0 and interval.low == -interval.high and interval.high > min(0.9, 2 / inputs)


@pytest.mark.parametrize(
    ("inputs", "conditions", "seeds", "seed_spread"),
    [
        (8, 1, (1, 1), 0),
        (300, 1, (1, 1), 0),
        (300, 75, (1, 1), 0),
        (300, 5, (3, 3), 0),
        (2000, 5, (3, 3), 0.03),
        (2000, 1, (2, 2), 0.03),
        (2000, 1, (3, 1), 0.03),
    ],
)
def test_the_interval_covers_the_true_difference(inputs, conditions, seeds, seed_spread):
    rng = np.random.default_rng(inputs + conditions)
    found = [paired_interval(*study(rng, inputs, conditions, seeds, seed_spread, 0.04)) for _ in range(500)]
    assert 0.93 <= np.mean([interval.low <= 0.04 <= interval.high for interval in found]) <= 0.995
