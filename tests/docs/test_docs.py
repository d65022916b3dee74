"""The manual is complete, its links lead somewhere, and its examples run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.docs import metrics_page, settings_page, tutorial
from tests.training.toy import QUICK, random_data, trained
from wdc import metrics
from wdc.cli.main import main
from wdc.sweep.study.options import SweepConfig

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [settings_page, metrics_page], ids=lambda page: page.PAGE.name)
def test_the_generated_pages_are_current(page):
    assert page.PAGE.read_text() == page.render(), f"run python -m {page.__name__}"


def test_every_metric_is_described_and_every_described_one_is_measured():
    done = trained(QUICK, {"test.suite": "common"}, data=random_data((32, 3)))
    assert set(done.history[-1].metrics) == set(metrics.EVERY_EPOCH)
    described = [metrics.describe(name) for name in done.finish().metrics]
    expected = metrics.AT_THE_END | metrics.FINAL_BOUNDS
    assert None not in described
    assert [name for name, metric in expected.items() if metric not in described] == ["test/accuracy/NAME"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_setting_names_exist(page):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    groups = "|".join(SweepConfig.model_fields)
    assert set(re.findall(rf"(?<![\w./])((?:{groups})\.\w+)=", text)) <= set(SweepConfig.fields())


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p != tutorial.PAGE], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, wdc_home):
    for index, code in enumerate(blocks(page, "python")):
        (tmp_path / f"example{index}.py").write_text(code)
        subprocess.run([sys.executable, f"example{index}.py", "--dry-run"], cwd=tmp_path, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["training.md", "perturbations.md", "export.md"])
def test_shell_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = [shlex.split(line) for block in blocks(ROOT / "docs" / name, "sh") for line in block.splitlines()]
    assert {main(words[1:]) for words in commands if words[0] == "wdc"} == {0}


@pytest.mark.slow
def test_the_tutorial_leads_to_its_decision_and_to_a_model_that_works(tmp_path, wdc_home, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tutorial.follow()
    assert capsys.readouterr().out.endswith("three\n")
    turned = pd.read_csv("report/comparisons.csv").query("tested == 'crop24 ×1' and clear")
    assert len(turned) and turned["first"].str.endswith("crop24 ×1").all() and turned.second.str.endswith("clean").all()
