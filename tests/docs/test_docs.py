"""The manual is complete, its links lead somewhere, and its examples run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs import settings_page
from tests.training.toy import QUICK, random_data, trained
from wdc.cli.main import main
from wdc.sweep.study.options import SweepConfig

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def test_the_settings_page_is_current():
    assert settings_page.PAGE.read_text() == settings_page.render(), "run python -m tests.docs.settings_page"


def test_every_metric_is_explained():
    done = trained(QUICK, data=random_data((32, 3)))
    text = (ROOT / "docs/metrics.md").read_text()
    assert [name for name in done.history[-1].metrics | done.finish().metrics if f"`{name}`" not in text] == []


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
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, wdc_home):
    for index, code in enumerate(blocks(page, "python")):
        (tmp_path / f"example{index}.py").write_text(code)
        subprocess.run([sys.executable, f"example{index}.py", "--dry-run"], cwd=tmp_path, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["training.md", "perturbations.md"])
def test_shell_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = [shlex.split(line) for block in blocks(ROOT / "docs" / name, "sh") for line in block.splitlines()]
    assert [main(words[1:]) for words in commands] == [0] * len(commands)
