import pytest

from tests.report.sweeps import add, contents, declare, first, read
from wdc.report.importance import effects
from wdc.sweep.study.space import Choice, Range


def table(ledger):
    return read(contents(ledger).accuracy)


def test_presets_are_columns_and_models_rows(ledger):
    models = {"ours": {}, "control": {"model.kind": "softmax"}, "seen often": {"perturb.views": 4}}
    cells = declare(ledger, grid={"perturb.preset": ["affine", "crop24"], "model": models})
    for index, cell in enumerate(cells[:-1]):
        add(ledger, cell, test=0.5 + index / 10)
    header, rows, notes = table(ledger)
    assert header == ["affine", "crop24"]
    assert rows == {
        "ours": ["50.0 ± 5.0", "80.0 ± 4.0"],
        "control": ["60.0 ± 4.9", "90.0 ± 3.0"],
        "seen often, 4 views": ["70.0 ± 4.6", "–"],
    }
    assert read(contents(ledger).further[-1])[1] == {"norm/l1": ["0.2", "0.2"]}
    assert "binomial" in notes and "easier" in notes


def test_validation_chooses_and_seeds_give_the_error(ledger):
    mild, severe = declare(ledger, settings={"perturb.preset": "affine"}, grid={"perturb.severity": [0.5, 1]})
    add(ledger, mild, val=0.8, test=0.99)
    add(ledger, mild, val=0.99, state="pruned")
    best = add(ledger, mild, val=0.9, test=0.7)
    add(ledger, mild, val=0.95, test=0.9, repeat_of=best)
    add(ledger, severe, test=0.5)
    header, rows, notes = table(ledger)
    assert header == ["affine ×0.5", "affine ×1"]
    assert rows["deepwdc gated"] == ["80.0 ± 10.0", "50.0 ± 5.0†"]
    assert "over 2 seeds" in notes and "† marks a single run" in notes


def test_no_cell_hides_another(ledger):
    grid = {"critic.weight": [0, 0.1], "perturb.angle": [10, 20], "size": {"small": {"model.width": 8}, "usual": {}}}
    for index, cell in enumerate(declare(ledger, settings={"perturb.preset": "rotate"}, grid=grid)):
        add(ledger, cell, test=index / 10)
    header, rows, _ = table(ledger)
    assert header == ["rotate, perturb.angle=10", "rotate, perturb.angle=20"]
    assert "deepwdc gated, critic.weight=0.1, small" in rows
    assert len({entry for row in rows.values() for entry in row}) == 8


@pytest.mark.parametrize("bundled", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("data.split_seed", [0, 1]),
        ("data.points", [64, 128]),
        ("data.image_size", [8, 16]),
        ("data.val_fraction", [0.1, 0.2]),
        ("train.max_batches", [2, 3]),
        ("data.source", ["digits", "shapes"]),
    ],
)
def test_other_inputs_never_share_a_column(ledger, name, values, bundled):
    bundles = {f"bundle {index}": {name: value, "model.width": 8 + index} for index, value in enumerate(values)}
    for cell in declare(ledger, grid={"variant": bundles} if bundled else {name: values}):
        add(ledger, cell, data=cell.config.data.source)
    header, rows, _ = table(ledger)
    assert header == [f"none, {name}={value}" for value in values] and len(rows) == 1 + bundled


def test_two_functions_of_one_name_are_two_columns(ledger):
    for cell in declare(ledger, grid={"perturb.function": [lambda x, severity: x, lambda x, severity: -x]}):
        add(ledger, cell)
    header, rows, _ = table(ledger)
    assert len(set(header)) == 2 and rows == {"deepwdc gated": ["80.0 ± 4.0"] * 2}


def test_data_is_known_by_its_content(ledger, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    grid = {"data.source": [str(tmp_path / name) for name in "ab"], "model.width": [8, 16]}
    for cell, data in zip(declare(ledger, grid=grid), ("old", "new", "old", "old"), strict=True):
        add(ledger, cell, data=data)
    header, rows, _ = table(ledger)
    assert header == ["none, data 1 of 2", "none, data 2 of 2"]
    assert [sum(entry != "–" for entry in column) for column in zip(*rows.values(), strict=True)] == [3, 1]


@pytest.mark.parametrize("answers", [None, {"test": first(80)}])
def test_less_training_data_is_a_row(ledger, answers):
    for cell in declare(ledger, grid={"data.train_fraction": [0.5, 1]}):
        add(ledger, cell, data=cell.name, tests="the same", answers=answers)
    header, rows, _ = table(ledger)
    assert header == ["none"] and list(rows) == [f"deepwdc gated, data.train_fraction={share}" for share in (0.5, 1)]


def test_searched_severities_share_no_column(ledger):
    search, objectives = (
        {"perturb.severity": Range(0.1, 2.0)},
        {"val/accuracy": "maximize", "perturb.severity": "maximize"},
    )
    cells = declare(
        ledger,
        settings={"perturb.preset": "affine"},
        grid={"model.width": [8, 16]},
        search=search,
        objectives=objectives,
    )
    for cell, severity in zip(cells, (0.5, 1.5), strict=True):
        add(ledger, cell, choices={"perturb.severity": severity})
    assert table(ledger)[0] == ["affine ×0.5", "affine ×1.5"]


def test_bundles_of_one_kind_of_model_name_their_rows(ledger):
    bundles = {name: {"model.kind": "deepwdc", "model.width": width} for name, width in (("thin", 8), ("wide", 64))}
    for cell in declare(ledger, grid={"model": bundles}):
        add(ledger, cell)
    assert list(table(ledger)[1]) == ["thin", "wide"]


def test_a_lone_bundle_names_its_row(ledger):
    grid = {"model": {"DeepWDC": {"model.kind": "deepwdc"}}, "perturb.preset": ["affine", "shuffle"]}
    add(ledger, declare(ledger, grid=grid)[0])
    assert table(ledger)[:2] == (["affine", "shuffle"], {"DeepWDC": ["80.0 ± 4.0", "–"]})


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"data.source": "cifar10", "perturb.preset": "crop24"}, {"DeepWDC": "92.7", "DenseNet121": "78.9"}),
        ({"data.source": "ModelNet-10", "perturb.preset": "jitter2"}, {"DeepWDC": "85.3", "DGCNN": "68.0"}),
        ({"data.source": "cifar10", "perturb.preset": "crop24", "perturb.angle": 5}, {}),
        ({"data.source": "cifar10", "perturb.preset": "crop24", "data.image_size": 16}, {}),
        ({"data.source": "cifar10", "perturb.preset": "crop24", "train.max_batches": 3}, {}),
        ({"data.source": "ModelNet-10", "perturb.preset": "jitter2", "data.points": 64}, {}),
        ({"data.source": "cifar100", "perturb.preset": "crop24"}, {}),
    ],
)
def test_the_papers_figures_stand_only_beside_the_papers_task(ledger, settings, expected, tmp_path, monkeypatch):
    (tmp_path / "ModelNet-10").mkdir()
    monkeypatch.chdir(tmp_path)
    for cell in declare(ledger, settings=settings, grid={"perturb.severity": [0.5, 1]}):
        add(ledger, cell)
    _, rows, notes = table(ledger)
    quoted = {name: row for name, row in rows.items() if "(paper)" in name and "norm" not in name}
    assert quoted == {f"{name} (paper)": ["–", figure] for name, figure in expected.items()}
    assert ("not measured here" in notes) == bool(expected)


def test_corruptions_have_their_own_table(ledger):
    add(ledger, *declare(ledger), final={"test/accuracy/fog": 0.25, "test/accuracy/snow": 0.5})
    assert read(contents(ledger).further[0])[1] == {"fog": ["25.0"], "snow": ["50.0"]}


def test_importance_finds_the_setting_that_matters_however_hard_the_cell(ledger):
    search = {"critic.weight": Range(0.001, 1, log=True), "critic.width": Choice([16, 64, 256])}
    easy, hard = declare(ledger, grid={"perturb.preset": ["shuffle", "affine"]}, search=search)
    for index in range(40):
        choices = {"critic.weight": 0.85**index, "critic.width": 16 if index % 2 else 64}
        add(ledger, hard if index % 2 else easy, val=0.9 - 0.5 * (index % 2) + index / 1000, choices=choices)
        if index == 2:
            assert effects(ledger.sweep) == []
    weight, width = effects(ledger.sweep)
    assert weight.setting == "critic.weight" and weight.share > 0.9 and width.share == 0
