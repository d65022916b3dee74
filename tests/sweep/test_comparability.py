"""Old and new trials of a sweep are comparable, or the sweep is refused. Trials are recorded here, and not trained."""

from dataclasses import replace
from functools import partial

import pytest

from wdc.errors import UserError
from wdc.models import catalogue
from wdc.sweep import Choice, Range, Sweep, SweepTrial, read_sweep
from wdc.sweep.record.ledger import open_ledger
from wdc.sweep.study.candidates import fit_to_data
from wdc.sweep.study.comparability import declaration

RELEASED = Sweep(  # the sweep in the stored home
    "old",
    settings={
        **{"model.width": 8, "model.depth": 2, "critic.width": 4, "bounds.refit_steps": 2, "bounds.inputs": 8},
        **{"train.epochs": 3, "train.max_batches": 20, "train.batch_size": 8, "train.threads": 1},
        "train.precision": "float32",
    },
    grid={"perturb.preset": ["crop24", "shuffle"]},
    search={"critic.weight": Range(0.0, 1.0)},
    trials=2,
)


def extend(sweep, overrides=None, machine=("cpu", "float32"), **recorded):
    """Record one more trial in each cell, and return their params."""
    with open_ledger(sweep.name) as ledger:
        plan, cells = fit_to_data(sweep.plan(overrides), ledger.sweep)
        ledger.declare(**declaration(plan, cells, ledger.sweep))
        added = []
        for cell in cells:
            choices = next(cell.draws(len(ledger.sweep.trials)))
            fields = cell.on(*machine).make(choices).record() | recorded
            trial = SweepTrial(**fields, number=len(ledger.sweep.trials), cell=cell.cell.name, choices=choices)
            added.append(ledger.add_trial(trial).params)
        return added


def shift(image, severity, by=0.0):
    return image + by


@pytest.mark.parametrize("on_axis", [False, True])
def test_an_edited_function_is_refused_also_in_a_new_cell(wdc_home, tmp_path, on_axis):
    (tmp_path / "f.py").write_text("K = 1\ndef f(x, s): return x + K")
    function = {"perturb.function": f"{tmp_path}/f.py:f"}
    axes = {"perturb.severity": [1]} | ({name: [value] for name, value in function.items()} if on_axis else {})
    sweep = Sweep("s", settings={} if on_axis else function, grid=axes)
    extend(sweep)
    extend(sweep, {"perturb.severity": 0.5})
    (tmp_path / "f.py").write_text("K = 2\ndef f(x, s): return x + K")
    for severity in (1, 0.25):
        with pytest.raises(UserError, match=r"perturb.function, K: was 1, now 2"):
            extend(sweep, {"perturb.severity": severity})


def test_lambdas_and_partials_are_cells_of_their_own_and_edits_to_them_are_refused(wdc_home):
    def sweep(size, *more):
        functions = [lambda x, s: x * size, lambda x, s: -x, partial(shift, by=1), partial(shift, by=2), *more]
        return Sweep("s", grid={"perturb.function": functions})

    assert len(extend(sweep(2))) == 4
    assert len(extend(sweep(2, partial(shift, by=3)))) == 5 == len(read_sweep("s").cells)
    with pytest.raises(UserError, match="size: was 2, now 3"):
        extend(sweep(3))


def test_a_released_sweep_goes_on_with_its_own_behaviour(released_home):
    old = {"perturb.train_milder": 0, "test.suite": "none", "model.pooling": "both"}
    old |= {"target.rank": 3, "target.floor": 0.05, "loss.radius": 0}
    for overrides in ({}, {"perturb.preset": "affine"}, {"perturb.preset": "affine"}, {}):
        assert all(params.items() >= old.items() for params in extend(RELEASED, overrides))
    with pytest.raises(UserError, match=r"perturb.train_milder: was 0, now 0.5"):
        extend(RELEASED, {"perturb.train_milder": 0.5, "perturb.preset": "crop16"})


def test_a_sweep_under_an_earlier_strong_augmentation_is_not_extended(wdc_home):
    sweep = Sweep("strong", settings={"train.augment": "robust"})
    extend(sweep, results_version=2)
    with pytest.raises(UserError, match="augment=robust now makes other changes"):
        extend(sweep)


def test_a_change_of_results_is_refused_where_it_touches_the_sweep(wdc_home):
    mild, severe = (Sweep(f"s{at}", settings={"perturb.preset": "crop24", "perturb.severity": at}) for at in (1, 2))
    for sweep in (mild, severe):
        extend(sweep, results_version=1)
    extend(mild, results_version=99)
    with pytest.raises(UserError, match=r"(?s)results version 1.*--name s2_2"):
        extend(severe)
    with pytest.raises(UserError, match="later release"):
        extend(mild)
    assert len(read_sweep("s2").trials) == 1


def test_automatic_values_are_adopted_or_refused(wdc_home, monkeypatch):
    plain = Sweep("plain", grid={"perturb.preset": ["crop24"]})
    searched = Sweep("searched", search={"target.rank": Choice([1, 6])}, trials=2)
    assert extend(plain, machine=("cpu", "bfloat16"))[0]["model.width"] == 64
    assert {extend(searched)[0]["model.feature_dim"] for _ in range(6)} == {32, 64}
    kind = catalogue.MODELS["deepwdc"]
    later = replace(kind, defaults=lambda *given: kind.defaults(*given) | {"model.width": 96, "model.feature_dim": 48})
    monkeypatch.setitem(catalogue.MODELS, "deepwdc", later)
    for preset in ("crop24", "shuffle"):
        (params,) = extend(plain, {"perturb.preset": preset})
        assert (params["model.width"], params["train.precision"]) == (64, "bfloat16")
    assert params["model.stem"] == "cells"
    with pytest.raises(UserError, match=r"model.feature_dim=auto gave 32 or 64, and now gives 48"):
        extend(searched)


def test_a_timed_sweep_stays_on_its_kind_of_device(wdc_home):
    timed, counted = Sweep("timed", settings={"train.seconds": 5}), Sweep("counted")
    for sweep in (timed, counted):
        extend(sweep)
    assert extend(counted, machine=("cuda", "bfloat16"))[0]["train.device"] == "cuda"
    with pytest.raises(UserError, match=r"ran on cpu under train.seconds"):
        extend(timed, machine=("cuda", "bfloat16"))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *[(name, {}) for name in ("train.max_batches", "data.points", "data.image_size", "bounds.inputs")],
        ("train.batch_size", {"train.max_batches": 2}),
    ],
)
def test_no_search_changes_the_validation_inputs(name, settings):
    with pytest.raises(UserError, match="cannot be searched"):
        Sweep("s", settings=settings, search={name: Choice([16, 32])}).plan()


@pytest.mark.parametrize("name", ["val/balanced_accuracy", "val/selective_accuracy", "val/robust_accuracy"])
def test_validation_measures_can_be_objectives_and_the_suite_s_cannot(name):
    assert Sweep("s", objectives={name: "maximize"}).plan().objectives[0].name == name
    with pytest.raises(UserError, match="never chooses"):
        Sweep("s", objectives={"robust/mean": "maximize"}).plan()
