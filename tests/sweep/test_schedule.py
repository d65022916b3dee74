"""The search, with real Optuna and a real ledger. The test plays the workers, so that it controls the accuracies."""

from collections import Counter
from dataclasses import replace

import optuna_dashboard._cli
import pytest
from optuna import load_study

from tests.sweep.studies import STUDY, accuracy, story
from wdc.config import max_rank
from wdc.errors import UserError
from wdc.sweep import PERTURBATION_GRID, Choice, Range, Sweep, SweepError, best_by_cell, pareto_front
from wdc.sweep.record.ledger import read_sweep, sweep_folder
from wdc.sweep.record.results import standings


def test_invalid_combinations_are_never_proposed(play):
    sweep = play(PERTURBATION_GRID, {"perturb.preset": "crop24", "perturb.severity": 1, "train.epochs": 1}, trials=40)
    assert sweep.counts() == {"complete": 40}
    for choices in (trial.choices for trial in sweep.trials):
        assert choices["target.rank"] <= max_rank(choices["target.family"], choices["model.feature_dim"], classes=10)
    assert len({trial.choices["target.family"] for trial in sweep.trials}) == 4


def test_the_search_finds_the_optimum_and_prunes_only_within_a_cell(play):
    sweep = play(STUDY, trials=25)
    mild, severe = story(sweep).values()
    assert [severe] == list(story(play(STUDY, {"perturb.severity": 2}, trials=25, name="alone")).values())
    assert mild[0] == severe[0] and mild[-1] != severe[-1]
    assert Counter(state for _, state, _ in severe)["pruned"] > 0
    assert all(epochs == 2 for _, state, epochs in severe if state == "pruned")
    assert all(("worse than the median" in (t.pruned_because or "")) == (t.state == "pruned") for t in sweep.trials)
    assert all(abs(best.trial.choices["critic.weight"] - 0.3) < 0.03 for best in best_by_cell(sweep).values())


def test_a_search_is_seeded_and_a_resumed_one_repeats_the_unbroken_one(play):
    unbroken = story(play(STUDY))
    for updates in (7, 21, 13):
        keys = [trial.key for trial in play(STUDY, name="broken", updates=updates).trials]
    resumed = play(STUDY, name="broken")
    assert story(resumed) == unbroken
    assert [trial.key for trial in resumed.trials][: len(keys)] == keys
    assert story(play(STUDY, {"search.seed": 1}, name="other")) != unbroken


def test_a_search_that_forgets_old_trials_still_aims_and_resumes_exactly(play, monkeypatch):
    monkeypatch.setattr("wdc.sweep.search.studies._RECENT", 20)
    monkeypatch.setattr("wdc.sweep.search.studies._BEST", 2)
    one_cell = {"perturb.severity": 0.5, "train.epochs": 1}
    unbroken = play(STUDY, one_cell, trials=70)
    play(STUDY, one_cell, trials=70, name="broken", updates=91)
    assert story(play(STUDY, one_cell, trials=70, name="broken")) == story(unbroken)
    assert sum(abs(trial.choices["critic.weight"] - 0.3) < 0.15 for trial in unbroken.trials[40:]) >= 12  # 9 by chance


def test_more_trials_and_new_cells_extend_a_sweep(play):
    first = play(STUDY, trials=2)
    assert play(STUDY, trials=2).trials == first.trials
    play(STUDY, {"train.workers": 2}, trials=3)
    extended = play(STUDY, {"perturb.severity": 1}, trials=1)
    assert extended.trials[:4] == first.trials
    assert {cell: len(trials) for cell, trials in extended.by_cell().items()} == extended.planned
    assert extended.planned == {"severity=0.5": 3, "severity=2": 3, "severity=1": 1}


def test_incomparable_trials_are_refused_with_the_difference(play):
    play(STUDY, trials=1)
    changes = [
        (STUDY, {"train.epochs": 5, "perturb.severity": 1}, "train.epochs: was 4, now 5"),
        (STUDY, {"critic.weight": 0.2}, "critic.weight: was 0 to 1, now 0.2"),
        (STUDY, {"data.split_seed": 1}, "fingerprint"),
        (replace(STUDY, objectives={"speed/seconds": "minimize"}), {}, "objectives: was maximize val/accuracy"),
    ]
    for sweep, overrides, difference in changes:
        with pytest.raises(UserError, match=difference):
            play(sweep, overrides)


def test_a_changed_bundle_is_refused(play):
    play(Sweep("s", grid={"model": {"mine": {"model.width": 8}}}))
    with pytest.raises(UserError, match=r"model.depth: was auto, now 2 \(in mine\)"):
        play(Sweep("s", grid={"model": {"mine": {"model.width": 8, "model.depth": 2}}}))


def test_the_best_settings_are_repeated_with_other_seeds(play):
    sweep = play(STUDY, {"search.seeds": 3}, trials=4)
    assert len(sweep.trials) == 12
    for best in best_by_cell(sweep).values():
        assert [run.settings["train.seed"] for run in best.runs] == [0, 1, 2]
        assert all(run.choices == best.trial.choices for run in best.runs)


def test_conditional_empty_and_finite_spaces(play):
    search = {
        "model.encoder": Choice(["gated", "pointwise"], when={"model.kind": "deepwdc"}),
        "model.stem": Choice(["plain", "polar", "voxels"], when={"model.encoder": "gated", "model.kind": "deepwdc"}),
    }
    sweep = play(Sweep("s", grid={"model.kind": ["deepwdc", "softmax"]}, search=search, trials=5))
    searched, control = sweep.by_cell().values()
    assert sorted(tuple(t.choices.values()) for t in searched) == [
        ("gated", "plain"),
        ("gated", "polar"),
        ("pointwise",),
    ]
    assert [(t.choices, t.settings["train.seed"]) for t in control] == [({}, seed) for seed in range(5)]


def test_accuracy_against_severity_gives_a_front(play):
    objectives = {"val/accuracy": "maximize", "perturb.severity": "maximize"}
    search = {"perturb.severity": Range(0, 2), "critic.weight": Range(0, 1)}
    sweep = play(replace(STUDY, grid={}, search=search, objectives=objectives), trials=16)
    severities = [trial.choices["perturb.severity"] for trial in pareto_front(sweep)["all"]]
    assert sweep.counts() == {"complete": 16}
    assert 2 < len(severities) < 16 and severities == sorted(severities)


def test_a_new_tie_changes_the_standing_of_the_winner_and_of_no_other_old_trial(play):
    before, after = (standings(play(STUDY, {"perturb.severity": 2}, trials=n, score=lambda _: 1)) for n in (3, 4))
    assert [after[key] for key in before if before[key] != after[key]] == [(True, (1, 2, 3))]
    assert list(after.values())[1:] == [(False, (0,))] * 3


def test_the_dashboard_finds_true_states(play):
    sweep = play(STUDY, score=lambda trial: None if trial.number == 5 else accuracy(trial), updates=60)
    storage = optuna_dashboard._cli.get_storage(str(sweep_folder(sweep.name) / "optuna.log"))
    names = {"complete": "COMPLETE", "pruned": "PRUNED", "failed": "FAIL"}
    assert set(sweep.counts()) == {*names, "running"}
    for cell, trials in sweep.by_cell().items():
        shown = [(t.params, t.state.name) for t in load_study(study_name=cell, storage=storage).trials]
        assert shown == [(trial.choices, names[trial.state]) for trial in trials if trial.finished]


def test_a_sweep_that_only_fails_stops_early_and_can_be_retried(play, request):
    with pytest.raises(SweepError, match="no good"):
        play(STUDY, score=lambda trial: None)
    assert read_sweep(request.node.name).counts() == {"failed": 3}
    assert play(STUDY, {"search.retry_failed": True}, trials=2).counts() == {"failed": 3, "complete": 4}
