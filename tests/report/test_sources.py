import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.report.sweeps import add, declare, first
from wdc.cli.main import main
from wdc.sweep.record.ledger import open_ledger, sweep_folder


@pytest.fixture
def report(capsys):
    def write(*names):
        capsys.readouterr()
        assert main(["report", *map(str, names)]) == 0
        return Path(capsys.readouterr().out.strip())

    return write


def sweep(name, right=80, inputs=100, data="data", record=None, **settings):
    with open_ledger(name) as ledger:
        (cell,) = declare(ledger, settings={"model.kind": "softmax"} | settings)
        answers = {"test": first(right, inputs), "clean": first(right, inputs)}
        add(ledger, cell, answers=answers, data=data, **(record or {}))


def test_a_sweep_and_a_trial_of_a_copied_sweep_stand_side_by_side(report, wdc_home, tmp_path):
    sweep("weak", 50)
    sweep("strong", 90)
    copy = shutil.move(sweep_folder("strong"), tmp_path / "copy")
    page = report("weak", copy / "trials/0")
    assert page.is_relative_to(wdc_home / "reports")
    (row,) = pd.read_csv(page.with_name("comparisons.csv")).itertuples()
    assert row.first.startswith("copy #0: softmax") and row.second.startswith("weak: softmax")
    assert row.clear and row.difference == pytest.approx(0.4)
    assert list(pd.read_csv(page.with_name("trials.csv")).source) == ["weak", "copy #0"]
    assert report(copy) == copy / "report/index.html"


def test_an_outside_classifier_joins_the_matrix_of_its_test_data(report):
    sweep("ours", 90)
    sweep("theirs", 50, data="no training split", record={"classifier": "ResNet", "tests": "data"})
    page = report("theirs", "ours")
    matrix = pd.read_csv(page.with_name("matrix.csv"))
    assert list(matrix.trained) == ["theirs: ResNet, trained elsewhere", "ours: softmax gated, trained clean"]
    assert page.read_text(encoding="utf-8").count("Trained against tested") == 1
    assert [path.name for path in page.with_name("best").iterdir()] == ["ours-all.toml"]


def test_a_source_against_itself_shows_no_difference(report):
    sweep("a")
    assert "no clear difference between “a (1)" in report("a", "a").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ({"data": "other", "data.split_seed": 1}, "data.split_seed: 0 against 1"),
        ({"data": "other"}, "the digest of the test inputs and labels: data against other"),
        ({"inputs": 90, "train.max_batches": 3}, "the number of test inputs: 100 against 90"),
    ],
)
def test_different_test_data_is_refused(wdc_home, tmp_path, capsys, other, expected):
    sweep("a")
    sweep("b")
    sweep("c", **other)
    assert main(["report", "a", "b", "c", "--out", str(tmp_path / "out")]) == 2
    message = capsys.readouterr().err
    assert "a and c had different test data" in message and expected in message and not (tmp_path / "out").exists()


def test_what_holds_no_results_is_refused(wdc_home, tmp_path, capsys):
    assert main(["report", str(tmp_path)]) == main(["report", str(tmp_path / "gone")]) == 2
    empty, gone = capsys.readouterr().err.splitlines()
    assert "holds no results" in empty and "is not a sweep's name, a folder or an MLflow run id" in gone


@pytest.mark.slow
def test_real_models_and_an_evaluation_agree_with_their_stored_predictions(report, command, tmp_path):
    quick = ["train.epochs=1", "data.train_fraction=0.2", "model.kind=softmax", "model.width=8", "model.depth=1"]
    quick += ["tracking.enabled=false", "perturb.preset=shuffle"]
    command("train", *quick, "perturb.severity=0.5", "--out", tmp_path / "mild")
    command("train", *quick, "--out", tmp_path / "severe")
    command("evaluate", tmp_path / "severe", "perturb.preset=fog", "--out", tmp_path / "foggy")
    page = report(*(tmp_path / name for name in ("mild", "severe", "foggy")))

    matrix = pd.read_csv(page.with_name("matrix.csv")).set_index(["source", "tested"])
    right = {}
    for name in ("mild", "severe"):
        stored = pd.read_parquet(tmp_path / name / "predictions.parquet")
        right[name] = (stored.label == stored.prediction).groupby(stored.condition).mean().drop("test")
        for condition, accuracy in right[name].items():  # shuffle gives the same inputs at 0.5 and 0.75
            assert matrix.accuracy[name, condition.replace("/", " ×")] == pytest.approx(accuracy)
    assert matrix.trained["foggy", "fog ×1"].endswith("trained on shuffle ×1")
    (row,) = pd.read_csv(page.with_name("comparisons.csv")).query("tested.str.startswith('shuffle')").itertuples()
    assert row.difference == pytest.approx(abs(right["mild"]["shuffle/0.5"] - right["severe"]["shuffle/0.5"]))
    assert sorted(path.name for path in page.with_name("best").iterdir()) == ["mild.toml", "severe.toml"]


def test_format_1_results_are_reported_with_what_they_lack(report, released_home):
    home = released_home
    page = report("old", home / "sweeps/old/trials/0/model", "becd6e66e77d4bb581dd57d76cff45c4")
    text = page.read_text(encoding="utf-8")
    assert "no paired comparison" in text and "beats" not in text and "Trained against tested" not in text
    header, _, *rows = page.with_name("table.md").read_text(encoding="utf-8").split("\n\n")[1].splitlines()
    assert header == "| model | crop24 | shuffle |"
    assert [row[2:].partition(":")[0] for row in rows] == ["old", "old #0", "run becd6e66"]
    assert "wdc predict" in report(home / "runs/c1745d6a1e-1").read_text(encoding="utf-8")
    assert "unfinished" in report(home / "runs/5ea19d305b-1").read_text(encoding="utf-8")
    assert main(["report", "old", str(home / "runs/c1745d6a1e-1")]) == 2


def test_a_setting_that_is_a_switch_in_one_trial_and_a_word_in_another_is_exported_as_text(report):
    sweep("mild", **{"train.augment": True})
    sweep("strong", **{"train.augment": "robust"})
    trials = pd.read_parquet(report("mild", "strong").with_name("trials.parquet"))
    assert list(trials["train.augment"]) == ["True", "robust"]
