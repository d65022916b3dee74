import os
import runpy
import subprocess
import sys

import pytest

from tests.sweep.processes import ROOT
from wdc.errors import UserError
from wdc.sweep import PERTURBATION_GRID, Choice, Range, Sweep
from wdc.sweep.driver import rehearse

MODELS = {
    "DeepWDC (gated)": {},
    "DeepWDC (pointwise)": {"model.encoder": "pointwise"},
    "control": {"model.kind": "softmax", "train.epochs": 3},
}
TABLE = Sweep("table", grid={"model": MODELS, "perturb.preset": ["crop24", "affine"]})
ACCURACY = {"val/accuracy": "maximize"}


def names(plan):
    return [cell.name for cell in plan.cells]


def test_the_grid_is_a_product_of_bundles_and_values():
    cells = TABLE.plan().cells
    assert len(cells) == 6
    assert cells[3].name == "DeepWDC (pointwise) preset=affine"
    assert cells[3].grid == {"model.encoder": "pointwise", "perturb.preset": "affine"}
    assert (cells[3].config.model.encoder, cells[3].config.perturb.preset) == ("pointwise", "affine")


def test_an_override_pins_a_grid_or_searched_setting_and_keeps_the_cells_names():
    plan = PERTURBATION_GRID.plan({"perturb.preset": "affine", "perturb.severity": "1", "target.rank": "2"})
    assert names(plan) == ["preset=affine severity=1"]
    assert names(plan)[0] in names(PERTURBATION_GRID.plan())
    assert "target.rank" not in plan.space
    assert plan.cells[0].config.target.rank == 2


def test_an_override_selects_bundles_or_else_changes_them_all():
    assert names(TABLE.plan({"model.kind": "softmax", "perturb.preset": "crop24"})) == ["control preset=crop24"]
    assert names(TABLE.plan({"model": "DeepWDC (gated)", "perturb.preset": "none"})) == ["DeepWDC (gated) preset=none"]
    assert [cell.config.train.epochs for cell in TABLE.plan({"train.epochs": 7}).cells] == [7] * 6


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"cluster.concurency": 2}, "Did you mean cluster.concurrency"),
        ({"train.epoch": 2}, "Did you mean train.epochs"),
        ({"perturb.preset": "crop42"}, "Did you mean crop24"),
        ({"cluster.gpus_per_worker": 2}, "at most 1"),
        ({"data.source": "digit"}, "Did you mean digits"),
        ({"model": "contrl"}, "Did you mean control"),
    ],
)
def test_a_mistaken_override_is_named(overrides, message):
    with pytest.raises(UserError, match=message):
        TABLE.plan(overrides)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"search": {"critic.widht": Choice([1])}}, "Did you mean critic.width"),
        ({"search": {"critic.weight": Range(-1, 1)}}, "at least 0"),
        ({"search": {"critic.weight": Range(0, 1, log=True)}}, "low > 0"),
        ({"search": {"critic.weight": [0, 1]}}, "Choice"),
        ({"search": {"train.lr": Range(1, 2, when={"model.width": 8}), "model.width": Choice([8])}}, "after it"),
        ({"search": {"train.lr": Range(1, 2)}, "grid": {"train.lr": [1]}}, "both"),
        ({"grid": {"perturb.preset": "crop24"}}, "list of values"),
        ({"trials": 0}, "at least 1"),
        ({"search": {"perturb.severity": Range(0, 2)}}, "mildest"),
        ({"search": {"perturb.angle": Range(0, 90)}}, "mildest"),
        ({"search": {"data.split_seed": Range(0, 9)}}, "different validation data"),
        ({"search": {"train.seed": Range(0, 9)}}, "luckiest"),
        ({"objectives": {"test/accuracy": "maximize"}}, "never chooses"),
        ({"objectives": {"val/acuracy": "maximize"}}, "Did you mean val/accuracy"),
        ({"objectives": {"val/accuracy": "max"}}, "maximize"),
        ({"objectives": {"val/delta_k": "minimize"}, "settings": {"model.kind": "softmax"}}, "only model.kind"),
        *(
            ({"objectives": ACCURACY | {"val/delta_k": "minimize"}, "search": {name: Range(1, 2)}}, "for free")
            for name in ("target.floor", "target.scale", "critic.width")
        ),
        (
            {"objectives": {"val/w2": "minimize"}, "search": {"model.encoder": Choice(["gated", "pointwise"])}},
            "depends on target.floor",
        ),
    ],
)
def test_a_mistaken_or_unfair_declaration_is_refused(declared, message):
    with pytest.raises(UserError, match=message):
        Sweep("s", **declared).plan()


@pytest.mark.parametrize("name", ["", "../up", ".hidden", "a\nb"])
def test_a_name_cannot_leave_the_sweeps_folder(name):
    with pytest.raises(UserError, match="cannot name"):
        TABLE.plan(name=name)


def test_only_cells_that_suit_the_data_are_kept():
    images, _ = rehearse(PERTURBATION_GRID.plan())
    assert {cell.grid["perturb.preset"] for cell in images.cells} == {"shuffle", "affine", "crop24"}
    assert len(images.cells) >= 4 and sum(cell.planned for cell in images.cells) >= 16
    with pytest.raises(UserError, match="does not apply to images"):
        rehearse(PERTURBATION_GRID.plan({"perturb.preset": "jitter1"}))


@pytest.mark.parametrize(
    "script",
    ["perturbation_grid", "architecture", "severity_front", "train_severity", "target_ablation", "critic_ablation"],
)
def test_each_shipped_script_is_executable_and_has_a_valid_plan(script):
    path = ROOT / "sweeps" / f"{script}.py"
    assert os.access(path, os.X_OK)
    plan, _ = rehearse(runpy.run_path(str(path))["sweep"].plan())
    assert plan.name == script
    assert sum(cell.planned for cell in plan.cells) > 1


@pytest.mark.parametrize(("arguments", "status"), [(["sweep", "train.epoch=1"], 2), (["status"], 0)])
def test_mistakes_and_status_import_nothing_heavy(arguments, status):
    code = (
        f"import sys; from wdc.cli.main import main; assert main({arguments}) == {status};"
        "assert not {'ray', 'torch', 'mlflow', 'optuna', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
