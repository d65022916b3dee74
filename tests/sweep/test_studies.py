"""Studies in TOML files, and axes on the command line."""

import runpy
import sys

import pytest

from tests.sweep.processes import ROOT
from wdc.errors import UserError
from wdc.sweep import PERTURBATION_GRID, Choice, Range, Sweep
from wdc.sweep.study.overrides import split_lists
from wdc.sweep.study.toml_file import read_study, to_toml

MODELS = {'a "b".c': {}, "control": {"model": {"kind": "softmax"}}, "net": {"model.kind": "resnet18"}}
AWKWARD = Sweep(
    "it's #1",
    settings={"train": {"seconds": None, "epochs": "3"}, "search.sampler": "qmc", "perturb.function": "a.py:f"},
    grid={"perturb.severity": [1, 0.5], "model": MODELS, "perturb.views": [1, 2]},
    search={
        "train.lr": Choice([None, 0.01]),
        "model.encoder": Choice(["gated", "pointwise"], when={"model.kind": ["deepwdc", "softmax"]}),
        "train.balance": Range(0, 1, when={"model.encoder": "gated"}),
    },
    objectives={"val/balanced_accuracy": "maximize", "train.balance": "minimize"},
)


def changed(sweep, *words):
    return sweep.plan(split_lists(dict(word.split("=", 1) for word in words)))


def declared():
    sys.path.insert(0, str(ROOT / "sweeps"))
    scripts = [runpy.run_path(str(path)) for path in sorted(ROOT.glob("sweeps/*.py"))]
    sys.path.pop(0)
    return [AWKWARD, *(each for names in scripts for each in names.values() if isinstance(each, Sweep))]


@pytest.mark.parametrize("sweep", declared(), ids=lambda sweep: sweep.name)
def test_any_study_survives_a_round_trip_through_toml(sweep, tmp_path):
    (tmp_path / "s.toml").write_text(to_toml(sweep))
    before, after = sweep.plan(), read_study(tmp_path / "s.toml").plan()
    assert after == before and list(after.space) == list(before.space)


def test_the_printed_study_holds_the_overrides_and_the_example_runs(command, tmp_path, wdc_home):
    words = ["model.kind=deepwdc,softmax", "target.rank=2", "perturb.preset=affine", "--trials", "2", "--name", "mine"]
    (tmp_path / "A.TOML").write_text("\ufeff" + command("sweep", *words, "--toml").replace("\n", "\r\n"))
    assert command("sweep", tmp_path / "A.TOML", "--dry-run", "--json") == command(
        "sweep", *words, "--dry-run", "--json"
    )
    example = command("sweep", ROOT / "sweeps/heads.toml", "--dry-run", "--json")
    assert len(example["cells"]) == 4 and example["objectives"] == {"val/robust_accuracy": "maximize"}


def test_dotted_keys_bundles_and_search_options_are_read_as_people_write_them(tmp_path):
    (tmp_path / "mine.toml").write_text(
        "[grid]\nmodel.width = [8, 16]\n[grid.model.control]\nmodel.kind = 'softmax'\n"
        "[search]\nseeds = 2\nmodel.depth = [2, 3]\n[search.train.lr]\nlow = 0.01\nhigh = 1\n"
    )
    plan = read_study(tmp_path / "mine.toml").plan()
    assert [cell.grid for cell in plan.cells] == [{"model.kind": "softmax", "model.width": width} for width in (8, 16)]
    assert (plan.name, plan.search.seeds) == ("mine", 2)
    assert plan.space == {"model.depth": Choice([2, 3]), "train.lr": Range(0.01, 1.0)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails = 3", "no key trails. Did you mean trials"),
        ("[objective]", "Did you mean objectives"),
        ("trials = '3'", "trials must be a whole number"),
        ("[train]\nepochs = 3", "under [settings]"),
        ("[settings]\ntrain.epoch = 3", "Did you mean train.epochs"),
        ("[grid]\nperturb.presets = ['affine']", "Did you mean perturb.preset"),
        ("[grid]\nperturb.preset = 'affine'", "perturb.preset needs a list"),
        ("[grid]\nhead.a = { model.knd = 'softmax' }", "Did you mean model.kind"),
        ("[search]\ncritic.widht = [1, 2]", "Did you mean critic.width"),
        ("[search]\nsamplr = 'tpe'", "Did you mean sampler"),
        ("[search]\ntrain.lr = { low = 0.1, hihg = 1 }", "no key hihg. Did you mean high"),
        ("[search]\ntrain.lr = 0.1", "train.lr needs a list"),
        ("[search]\ntrain.lr = { values = [1], when = { model.knd = 'a' } }", "Did you mean model.kind"),
        ("[objectives]\n'val/acuracy' = 'maximize'", "Did you mean val/accuracy"),
        ("print('python')", "Cannot read"),
    ],
)
def test_a_mistake_names_the_key_and_the_nearest_one(command, tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    assert message in command("sweep", tmp_path / "s.toml", "--dry-run", status=2)


def test_a_list_adds_or_replaces_an_axis_and_leaves_the_rest():
    plan = changed(
        PERTURBATION_GRID, "model.kind=deepwdc,softmax", "perturb.preset=affine, crop24", "critic.width=8,16"
    )
    assert len(plan.cells) == 16 and plan.cells[1].name == "preset=affine severity=0.5 kind=deepwdc critic.width=16"
    assert list(plan.space) == [name for name in PERTURBATION_GRID.search if name != "critic.width"]
    assert plan.config.train.epochs == 6
    with pytest.raises(UserError, match="Did you mean softmax"):
        changed(PERTURBATION_GRID, "model.kind=deepwdc,sofmax")


def test_a_list_picks_bundles_by_name_or_by_value():
    table = Sweep("s", grid={"model": MODELS})
    for word in ("model=control,net", "model.kind=softmax,resnet18"):
        assert [cell.name for cell in changed(table, word).cells] == ["control", "net"]
    kinds = [cell.config.model.kind for cell in changed(table, "model=net", "model.kind=softmax,densenet121").cells]
    assert kinds == ["softmax", "densenet121"]


def test_a_value_that_needs_its_commas_is_no_axis(tmp_path):
    (tmp_path / "a,b").mkdir()
    whole = {"data.source": f"{tmp_path}/a,b", "tracking.experiment": "x,y"}
    assert split_lists(whole) == whole
    assert split_lists({"data.source": "digits,shapes"}) == {"data.source": ("digits", "shapes")}


def test_a_python_object_cannot_be_printed():
    with pytest.raises(UserError, match="cannot hold it"):
        to_toml(Sweep("s", settings={"perturb.function": lambda x, s: x}))
