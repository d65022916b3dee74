"""The samplers and the pruners, and the random trials that cells share."""

from collections import Counter
from dataclasses import replace

import optuna
import pytest
from scipy import stats

from tests.sweep.studies import STUDY, story
from wdc.errors import UserError
from wdc.sweep import Choice, Range, Sweep, best_by_cell

ONE_CELL = {"perturb.severity": 0.5}


def values(sweep, name="critic.weight"):
    return [trial.choices[name] for trial in sweep.trials]


@pytest.mark.parametrize(
    ("sampler", "pruner"), [("random", "hyperband"), ("qmc", "median"), ("gp", "none"), ("tpe", "hyperband")]
)
def test_a_resumed_search_repeats_the_unbroken_one(play, sampler, pruner):
    settings = ONE_CELL | {"search.sampler": sampler, "search.pruner": pruner, "train.epochs": 9}
    trials = 6 if sampler == "gp" else 16
    unbroken = play(STUDY, settings, trials=trials)
    for updates in (23, 17, 14):
        play(STUDY, settings, trials=trials, name="broken", updates=updates)
    assert story(play(STUDY, settings, trials=trials, name="broken")) == story(unbroken)
    assert ("pruned" in unbroken.counts()) == (pruner != "none")


def test_hyperband_prunes_only_at_its_rungs_and_prune_false_overrides_it(play):
    settings = ONE_CELL | {"search.pruner": "hyperband", "train.epochs": 12}
    sweep = play(STUDY, settings, trials=30)
    assert {trial.epochs[-1].epoch for trial in sweep.trials if trial.state == "pruned"} == {3, 9}
    assert play(STUDY, settings | {"search.prune": False}, name="off").counts() == {"complete": 10}


def test_gp_aims_and_qmc_spreads(play):
    settings = ONE_CELL | {"train.epochs": 1}
    aimed = play(STUDY, settings | {"search.sampler": "gp"}, trials=9)
    assert best_by_cell(aimed)["severity=0.5"].trial.choices["critic.weight"] == pytest.approx(0.3, abs=0.03)
    spread = play(STUDY, settings | {"search.sampler": "qmc"}, trials=16, name="qmc")
    assert sorted(int(16 * value) for value in values(spread)) == list(range(16))


def test_random_trials_follow_their_ranges(play):
    search = {"train.lr": Range(1e-4, 1, log=True), "model.depth": Range(1, 3), "train.mirror": Choice([True, False])}
    sweep = play(replace(STUDY, search=search), ONE_CELL | {"search.sampler": "random", "train.epochs": 1}, trials=90)
    assert stats.kstest(values(sweep, "train.lr"), stats.loguniform(1e-4, 1).cdf).pvalue > 0.01
    counts = Counter(zip(values(sweep, "model.depth"), values(sweep, "train.mirror"), strict=True))
    assert len(counts) == 6 and stats.chisquare(list(counts.values())).pvalue > 0.01


def test_the_users_own_sampler_proposes_in_every_cell(play):
    sampler = optuna.samplers.GridSampler({"critic.weight": [0.1, 0.2, 0.7]})
    for trials in play(STUDY, {"search.sampler": sampler}, trials=3).by_cell().values():
        assert sorted(trial.choices["critic.weight"] for trial in trials) == [0.1, 0.2, 0.7]
    with pytest.raises(UserError, match="Did you mean tpe"):
        STUDY.plan({"search.sampler": "tpa"})


@pytest.mark.parametrize("sampler", ["tpe", "random", "qmc"])
@pytest.mark.parametrize("seed", [0, 1])
def test_cells_share_their_random_trials_despite_absent_settings_and_invalid_values(play, sampler, seed):
    ours = {"model.kind": "deepwdc"}
    search = {
        "target.family": Choice(["axis", "wishart"], when=ours),
        "target.rank": Range(1, 12, when=ours),  # often too high for the feature dimension
        "model.width": Choice([8, 16, 32]),
        "train.lr": Range(0.001, 0.1, log=True),
    }
    cells = {
        "control": {"model.kind": "softmax"},
        "narrow": ours | {"model.feature_dim": 10},
        "wide": ours | {"model.feature_dim": 128},
    }
    settings = {"search.sampler": sampler, "search.seed": seed, "search.random_trials": 8, "train.epochs": 1}
    study = Sweep("s", settings=settings, grid={"model": cells}, search=search, trials=8)
    control, narrow, wide = (
        [t.choices for t in trials] for trials in play(study, score=lambda _: 1).by_cell().values()
    )
    assert all(a.items() <= b.items() and a.items() <= c.items() for a, b, c in zip(control, narrow, wide, strict=True))
    assert narrow != wide, "no draw was invalid"
    assert all(a == b for a, b in zip(narrow, wide, strict=True) if b["target.rank"] == 1)
