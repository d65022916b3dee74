import shutil
from pathlib import Path

import pytest

from tests.report.sweeps import add, declare
from wdc.cli.main import main
from wdc.errors import UserError
from wdc.report import write_report
from wdc.report.folder import write_files
from wdc.sweep.record.ledger import open_ledger

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")

NAMES = ["index.html", "table.md", "table.tex", "trials.csv", "trials.parquet", "matrix.csv", "comparisons.csv"]


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The files of a report."""
    folder = tmp_path_factory.mktemp("written")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WDC_HOME", str(folder))
        with open_ledger("study") as ledger:
            add(ledger, *declare(ledger, settings={"model.kind": "softmax"}))
            return files(write_report(ledger.sweep).parent)


@pytest.mark.parametrize("in_a_report", [False, True])
@pytest.mark.parametrize("name", [*NAMES, "best/all.toml"])
def test_someone_elses_file_is_refused_before_anything_is_written(written, tmp_path, name, in_a_report):
    for _ in range(2 * in_a_report):
        write_files(tmp_path, written)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("<!doctype html><title>My notes on a wdc report</title>")
    before = files(tmp_path)
    with pytest.raises(UserError, match=f"{name} is not part of a wdc report"):
        write_files(tmp_path, {name: content + b" " for name, content in written.items()})
    assert files(tmp_path) == before


def test_links_and_a_file_in_the_way_are_refused(written, tmp_path):
    (tmp_path / "best").write_text("mine")
    with pytest.raises(UserError, match="best is not part"):
        write_files(tmp_path, written)
    (tmp_path / "index.html").symlink_to("nowhere")
    with pytest.raises(UserError, match=r"index\.html is not part"):
        write_files(tmp_path, written)


def test_writing_over_the_last_releases_report_leaves_nothing_stale_and_keeps_the_users_files(ledger, tmp_path):
    out = tmp_path / "out"
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/report-1.tar.xz", out, filter="data")
    mine = {"notes.txt": b"mine", "best/my-copy.toml": (out / "best/preset-crop24.toml").read_bytes()}
    for name, content in mine.items():
        (out / name).write_bytes(content)
    add(ledger, *declare(ledger, settings={"model.kind": "softmax"}))
    assert main(["report", "study", "--out", str(out)]) == 0
    assert files(out).keys() == {*NAMES, "best/all.toml", *mine} and mine.items() <= files(out).items()
    assert "<h1>study</h1>" in (out / "index.html").read_text(encoding="utf-8")
