"""The scripts of the paper and the benchmarks run from end to end on small data, and print a full table."""

import re
import sys

import pytest
from torchvision.datasets import CIFAR10

from tests.data.cifar_copies import write_batches, write_corruptions
from tests.sweep.processes import ROOT
from wdc.config import DataConfig
from wdc.data import load_data
from wdc.data.datasets.cifar import CORRUPTIONS

pytestmark = pytest.mark.slow

BRIEF = ["train.seconds=0.01", "train.max_batches=1", "train.batch_size=8", "train.threads=1", "bounds.final=false"]
OURS = ["DeepWDC", "DeepWDC (pointwise)", "softmax control"]


def printed_rows(start, script, *settings):
    """The rows in which every entry is a measured percentage."""
    driver = start(sys.executable, ROOT / "sweeps" / script, *BRIEF, "tracking.enabled=false", *settings)
    assert driver.wait() == 0, driver.output
    rows = re.findall(r"^\| ([^|]+) \|((?: [\d.]+(?: ± [\d.]+)? \|)+)$", driver.output, re.M)
    return {name.replace("\\", ""): entries.count("|") for name, entries in rows}


@pytest.mark.parametrize(
    ("script", "settings", "baselines"),
    [
        ("table1_images.py", ["data.source=digits", "perturb.preset=crop24"], ["ResNet18", "DenseNet121"]),
        ("table2_points.py", ["data.source=shapes", "perturb.preset=jitter1"], ["PointNet", "DGCNN"]),
    ],
)
def test_a_table_has_every_model_and_the_norms(start, script, settings, baselines):
    assert set(printed_rows(start, script, *settings)) >= {*OURS, *baselines, "norm/l1", "norm/linf"}


def test_the_paper_s_corruption_study_has_both_protocols_and_every_corruption(start, tmp_path, monkeypatch):
    for name in ("cifar-10-batches-py", "CIFAR-10-C"):
        (tmp_path / name).mkdir()
    write_batches(tmp_path / "cifar-10-batches-py", CIFAR10, monkeypatch)
    write_corruptions(tmp_path / "CIFAR-10-C")
    # Only this process accepts the copy's checksums, so it fills the cache for the script.
    load_data(DataConfig(source="cifar10", archive=str(tmp_path)))

    study = ["data.source=cifar10-c", "perturb.preset=none", "data.protocol=mixed,clean"]
    rows = printed_rows(start, "table1_images.py", *study, f"data.archive={tmp_path}")
    assert [rows.get(name) for name in (*OURS, "ResNet18", "DenseNet121")] == [2] * 5
    assert [rows.get(name) for name in CORRUPTIONS] == [5] * len(CORRUPTIONS)


@pytest.mark.parametrize(
    ("script", "source", "benchmark"),
    [("cifar10c.py", "digits", "CIFAR-10-C"), ("modelnet_c.py", "shapes", "ModelNet-C")],
)
def test_a_benchmark_s_script_ends_with_its_leaderboard(start, script, source, benchmark):
    driver = start(sys.executable, ROOT / "sweeps" / script, *BRIEF, "tracking.enabled=false", f"data.source={source}")
    assert driver.wait() == 0, driver.output
    leaderboard = driver.output.split(f"{benchmark}'s suite")[1]
    assert len(re.findall(r"^\| [^|]+ \| [\d.]+ \| [\d.]+ \| no \|$", leaderboard, re.M)) == 5
