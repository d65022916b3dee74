import subprocess
import sys
from pathlib import Path

import pytest

WITHOUT_RAY_OR_MLFLOW = (
    "import runpy, sys; sys.modules.update(ray=None, mlflow=None); runpy.run_path('gpu.py', {}, '__main__')"
)


@pytest.mark.slow
def test_the_benchmark_fills_its_table_without_ray_or_mlflow():
    command = [sys.executable, "-c", WITHOUT_RAY_OR_MLFLOW, "--tiny", "--no-compile"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2] / "benchmarks", capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    rows = [line.split(" | ") for line in result.stdout.splitlines() if line.startswith(("| images", "| clouds"))]
    assert len(rows) == 12
    assert all(float(row[1].replace(",", "")) > 0 for row in rows)
