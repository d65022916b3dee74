import shutil
import tarfile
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


def sweep(name, right=80, inputs=100, data="data", **settings):
    with open_ledger(name) as ledger:
        (cell,) = declare(ledger, settings={"model.kind": "softmax"} | settings)
        add(ledger, cell, answers={"test": first(right, inputs), "clean": first(right, inputs)}, data=data)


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


def test_format_1_results_are_reported_with_what_they_lack(report, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).parents[1] / "stored/home-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    home = tmp_path / "wdc_results"
    monkeypatch.setenv("WDC_HOME", str(home))
    page = report("old", home / "sweeps/old/trials/0/model", "becd6e66e77d4bb581dd57d76cff45c4")
    text = page.read_text(encoding="utf-8")
    assert "no paired comparison" in text and "beats" not in text and "Trained against tested" not in text
    header, _, *rows = page.with_name("table.md").read_text(encoding="utf-8").split("\n\n")[1].splitlines()
    assert header == "| model | crop24 | shuffle |"
    assert [row[2:].partition(":")[0] for row in rows] == ["old", "old #0", "run becd6e66"]
    assert "wdc predict" in report(home / "runs/c1745d6a1e-1").read_text(encoding="utf-8")
    assert "unfinished" in report(home / "runs/5ea19d305b-1").read_text(encoding="utf-8")
    assert main(["report", "old", str(home / "runs/c1745d6a1e-1")]) == 2
