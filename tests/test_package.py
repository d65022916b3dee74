"""The package as it is installed, away from the checkout."""

import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
TINY = "perturb.preset=shuffle perturb.severity=1 train.epochs=1 train.max_batches=2 bounds.refit_steps=1 --trials 1"


def test_the_constraints_pin_every_dependency_within_its_bounds():
    pins = [re.fullmatch(r"([\w.-]+)==([\w.]+)", line) for line in (ROOT / "constraints.txt").read_text().splitlines()]
    assert all(pins), "constraints.txt holds names and versions only"
    versions = {canonicalize_name(pin[1]): pin[2] for pin in pins}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in [project["dependencies"], *project["optional-dependencies"].values()]:
        for wanted in map(Requirement, group):
            assert wanted.name == "wdc" or versions[canonicalize_name(wanted.name)] in wanted.specifier


@pytest.mark.slow
def test_the_wheel_runs_a_sweep_and_its_report(tmp_path, wdc_home):
    """`make test-slow` builds the wheel first, since building needs a package index and tests have no network."""
    (wheel,) = (ROOT / "dist").glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    assert (tmp_path / "site/wdc/py.typed").exists()
    tracked = {path.relative_to(ROOT) for path in (ROOT / "wdc").rglob("*.*") if "__pycache__" not in path.parts}
    assert all((tmp_path / "site" / path).exists() for path in tracked)

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *words], cwd=tmp_path, env=environment, text=True)

    assert python("-c", "import wdc; print(wdc.__file__)").startswith(str(tmp_path))
    python("-m", "wdc", "sweep", *TINY.split())
    python("-m", "wdc", "report", "perturbation_grid", "--out", "report")
    assert "complete" in (tmp_path / "report/trials.csv").read_text()
