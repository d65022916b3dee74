import pytest

from tests.report.sweeps import add, declare
from wdc.report.cells import read_cells
from wdc.report.importance import effects
from wdc.report.tables import result_tables
from wdc.sweep.study.space import Choice, Range


def table(ledger, index=0):
    found = result_tables(ledger.sweep, read_cells(ledger.sweep))[index]
    rows = [row for group in found.groups for row in group]
    return found.header[1:], {row[0]: row[1:] for row in rows}, " ".join(found.notes)


def test_presets_are_columns_and_models_rows(ledger):
    models = {"ours": {}, "control": {"model.kind": "softmax"}, "seen often": {"perturb.views": 4}}
    cells = declare(ledger, grid={"perturb.preset": ["affine", "crop24"], "model": models})
    for index, cell in enumerate(cells[:-1]):
        add(ledger, cell, test=0.5 + index / 10)
    header, rows, notes = table(ledger)
    assert header == ["affine", "crop24"]
    assert rows == {
        "deepwdc gated": ["50.0 ± 5.0", "80.0 ± 4.0"],
        "softmax gated": ["60.0 ± 4.9", "90.0 ± 3.0"],
        "deepwdc gated, 4 views": ["70.0 ± 4.6", "–"],
        "norm/l1": ["0.2", "0.2"],
    }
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
    assert len({entry for name, row in rows.items() if name != "norm/l1" for entry in row}) == 8


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"data.source": "cifar10", "perturb.preset": "crop24"}, {"DeepWDC": "92.7", "DenseNet121": "78.9"}),
        ({"data.source": "ModelNet-10", "perturb.preset": "jitter2"}, {"DeepWDC": "85.3", "DGCNN": "68.0"}),
        ({"data.source": "cifar10", "perturb.preset": "crop24", "perturb.angle": 5}, {}),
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
    assert table(ledger, 1)[1] == {"fog": ["25.0"], "snow": ["50.0"]}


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
