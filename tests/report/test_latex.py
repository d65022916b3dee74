import re
import shutil
import subprocess

import pytest

from tests.figures.examples import AWKWARD
from tests.report.sweeps import add, contents, declare
from tests.report.test_comparisons import common
from wdc.report.latex import to_latex


@pytest.fixture
def tables(ledger):
    models = {AWKWARD: {"model.kind": "deepwdc"}, "[the] contrôle λΣ": {"model.kind": "softmax"}}
    grid = {"model": models, "perturb.preset": ["none", "crop24", "affine"], "perturb.severity": [0.5, 1]}
    for index, cell in enumerate(declare(ledger, settings={"data.source": "cifar10"}, grid=grid)):
        add(ledger, cell, answers=common("image", 99 - 5 * index))
    return contents(ledger).tables


def test_a_table_that_is_cut_up_loses_no_entry(tables):
    matrix = tables[1]
    text = to_latex(matrix)
    assert text.count(r"\begin{table}") > 1
    assert all(heading.split("_")[0].split()[0] in text for heading in matrix.header)
    rows = [line.removesuffix(r" \\").split(" & ") for line in text.splitlines() if line.endswith(r" \\")]
    figures = [entry.replace("{*}", "*") for row in rows for entry in row[1:] if entry[0].isdigit()]
    assert sorted(figures) == sorted(entry for row in matrix.groups[0] for entry in row[1:] if entry != "–")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_tables_compile_and_fit_the_page(tables, tmp_path):
    body = "\n".join(map(to_latex, tables))
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert done.returncode == 0 and "Float too large" not in log, log[-2000:]
    assert max(map(float, re.findall(r"Overfull .hbox \(([\d.]+)pt", log)), default=0) < 10
