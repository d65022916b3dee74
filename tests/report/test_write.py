import base64
import csv
import html
import random
import re
import shutil
import time
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from tests.figures.examples import AWKWARD
from tests.report.sweeps import add, declare, first
from wdc.cli.main import main
from wdc.config import Config
from wdc.config.presets import COMMON, LEVELS
from wdc.figures.labels import DELTA_CAVEAT
from wdc.settings import read_toml
from wdc.sweep import trial_folder
from wdc.sweep.record.ledger import open_ledger
from wdc.sweep.study.space import Choice, Range

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


def report(folder):
    assert main(["report", "study", "--out", str(folder)]) == 0
    return (folder / "index.html").read_text(encoding="utf-8")


def pictures(page):
    """The text in each SVG picture, by the picture's description."""
    found = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)" alt="([^"]*)"', page)
    return {name: " ".join(ElementTree.fromstring(base64.b64decode(svg)).itertext()) for svg, name in found}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The report of an unfinished sweep with awkward names."""
    folder = tmp_path_factory.mktemp("report")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WDC_HOME", str(folder / "home"))
        with open_ledger("study") as ledger:
            grid = {
                "variant": {AWKWARD: {}, "../../a": {"loss.attraction": 1}, "../a": {"loss.attraction": 2}, "later": {}}
            }
            settings = {"perturb.preset": "crop24", "train.workers": 2}
            search = {"critic.width": Choice([16, 64])}
            cell, *others, _ = declare(ledger, "running", settings=settings, grid=grid, search=search)
            answers = {"test": first(80), "clean": first(90), "crop24/1": first(80), "crop24/1.5": first(70)}
            for index in range(4):
                add(ledger, cell, 0.5 + index / 10, choices={"critic.width": 16 if index < 2 else 64}, answers=answers)
            add(ledger, others[0], answers=answers | {"clean": first(60)})
            shutil.rmtree(trial_folder(ledger.sweep, add(ledger, others[1])))
            add(ledger, cell, state="failed", error=f"{AWKWARD} at http://me:hunter2@host")
            add(ledger, cell, state="running", choices={"data.archive": "s3://me:hunter2@bucket"})
        report(folder)
    return folder


def test_the_page_stands_alone_and_has_every_part(folder):
    page = (folder / "index.html").read_text(encoding="utf-8")
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    for expected in (
        "unfinished (interrupted)",
        DELTA_CAVEAT,
        "no complete trial",
        ">vacuous<",
        ">violated<",
        ">4321<",
        "Certified radius, in feature space",
    ):
        assert expected in page
    drawn = pictures(page)
    for subject in (
        "severity",
        "Importance",
        "two objectives",
        "δ_k",
        "the bound against",
        "label measure",
        "Confusion",
    ):
        assert any(subject in name for name in drawn)
    assert "floor" in drawn["The distance to the target over the epochs"]


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1200])
def test_the_page_fits_the_screen_without_shrinking_its_pictures(folder, page, width):
    page.set_viewport_size({"width": width, "height": 900})
    page.goto((folder / "index.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    scales = page.evaluate("[...document.images].map(image => image.width / image.naturalWidth)")
    assert len(scales) > 10 and min(scales) > 0.75


def test_names_stay_text_on_the_page(folder):
    page = (folder / "index.html").read_text(encoding="utf-8")
    assert AWKWARD not in page and f"<summary>{html.escape(AWKWARD)} at" in page
    assert f">deepwdc gated, {html.escape(AWKWARD)}, trained on crop24 ×1</li>" in page


def test_names_stay_text_in_the_tables(folder):
    rendered = MarkdownIt().enable("table").render((folder / "table.md").read_text(encoding="utf-8"))
    assert f"<td>deepwdc gated, {html.escape(AWKWARD)}</td>\n<td>80.0 ± 4.0</td>" in rendered
    escaped = r"=\$\textbackslash{}x\textasciicircum{}\{\$ \textless{}b\textgreater{}\textbar{}\&\_\%猫"
    assert rf"{escaped} & 80.0 $\pm$ 4.0 \\" in (folder / "table.tex").read_text(encoding="utf-8")


def test_the_matrix_and_the_comparisons_are_in_every_format(folder):
    page = (folder / "index.html").read_text(encoding="utf-8")
    assert re.search("<h2.*", page)[0].startswith("<h2>Trained against tested")
    for name in ("index.html", "table.md", "table.tex"):
        text = (folder / name).read_text(encoding="utf-8")
        assert all(part in text for part in ("70.0", "A beats B", "+30.0", "no clear difference"))
    matrix, comparisons = (pd.read_csv(folder / name) for name in ("matrix.csv", "comparisons.csv"))
    assert list(matrix.accuracy[matrix.tested == "clean"]) == [0.9, 0.6] and matrix.cell[0] == f"'{AWKWARD}"
    assert list(comparisons.tested[comparisons.clear]) == ["clean"]
    assert comparisons.low[0] < comparisons.difference[0] == pytest.approx(0.3)


def test_trials_are_exact_in_parquet_and_inert_in_csv(folder):
    frame = pd.read_parquet(folder / "trials.parquet")
    assert list(frame.number[frame.best]) == [3, 4, 5] and frame.cell[0] == AWKWARD
    assert list(frame.state[-2:]) == ["failed", "interrupted"] and frame["critic.width"].dtype.kind == "i"
    with (folder / "trials.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(frame) and rows[0]["test/accuracy"] == "0.8"
    assert rows[0]["cell"] == f"'{AWKWARD}" and rows[6]["error"].startswith("'=")


def test_each_cells_best_settings_are_ready_for_wdc_train(folder):
    configs = [Config.build(read_toml(path)) for path in (folder / "best").iterdir()]
    assert sorted(config.loss.attraction for config in configs) == [0.5, 1, 2]
    assert {(c.perturb.preset, c.critic.width, c.train.workers) for c in configs} == {("crop24", 64, 1)}


def test_credentials_stay_out(folder):
    files = [path for path in folder.rglob("*.*") if "home" not in path.relative_to(folder).parts]
    assert len(files) == 10 and not [path for path in files if b"hunter2" in path.read_bytes()]


def test_a_sweep_with_no_trial_has_a_report(ledger, tmp_path):
    declare(ledger, "running", grid={"perturb.preset": ["affine", "shuffle"]})
    assert "unfinished (running)" in report(tmp_path)
    assert pd.read_parquet(tmp_path / "trials.parquet").empty


def test_other_models_have_no_bounds(ledger, tmp_path):
    add(ledger, *declare(ledger, settings={"model.kind": "resnet18"}))
    page = report(tmp_path)
    assert "Other models have no" in page and "<th>δ_k</th>" not in page and "unfinished" not in page


def test_the_page_opens_with_what_was_compared_and_states_ties(ledger, tmp_path):
    grid = {"model.kind": ["resnet18", "softmax"]}
    tied, clear = declare(ledger, settings={"perturb.preset": "fog"}, grid=grid)
    for cell, accuracy in ((tied, 0.9), (clear, 0.7), (tied, 0.9), (clear, 0.8)):
        add(ledger, cell, val=accuracy, answers={"test": first(80)})
    page = " ".join(report(tmp_path).split())
    assert "compares resnet18 and softmax gated, trained on fog ×1. The data is digits, tested under fog." in page
    assert page.count("is tied with") == 1 and "#0 is tied with #2" in page


def test_a_searched_severity_gives_a_front(ledger, tmp_path):
    objectives = {"val/accuracy": "maximize", "perturb.severity": "maximize"}
    search = {"perturb.severity": Range(0.1, 2.0)}
    (cell,) = declare(ledger, settings={"perturb.preset": "affine"}, search=search, objectives=objectives)
    for severity, accuracy in ((0.5, 0.9), (0.7, 0.5), (1.5, 0.6)):
        add(ledger, cell, val=accuracy, choices={"perturb.severity": severity})
    page = report(tmp_path)
    assert "80.0 ± 4.0 at ×0.5" in page
    assert re.findall(r"#\d", pictures(page)["The trials of all on two objectives"]) == ["#0", "#2"]
    assert list(pd.read_parquet(tmp_path / "trials.parquet").pareto) == [True, False, True]


def test_mistakes_get_one_message(ledger, tmp_path, capsys):
    declare(ledger)
    (tmp_path / "file").touch()
    assert main(["report", "studi"]) == main(["report", "study", "--out", str(tmp_path / "file")]) == 2
    first, second = capsys.readouterr().err.splitlines()
    assert "Did you mean study?" in first and "Cannot write" in second


@pytest.mark.slow
def test_two_thousand_trials_give_a_small_page_and_a_whole_table(ledger, tmp_path):
    grid = {"perturb.preset": ["shuffle", "affine", "crop24", "crop16"], "perturb.severity": [0.25, 0.5, 1, 1.5, 2]}
    cells = declare(ledger, grid=grid, search={"critic.weight": Range(0.01, 1.0), "critic.width": Choice([16, 64])})
    draw = random.Random(0)
    for index in range(2000):
        choices = {"critic.weight": draw.uniform(0.01, 1), "critic.width": draw.choice([16, 64])}
        best = index < len(cells)
        answers = {"test": first(9000, 10_000), "clean": first(9000, 10_000)} if best else None
        if answers:
            answers |= {
                f"{name}/{at:g}": first(draw.randrange(9000), 10_000) for name in COMMON["image"] for at in LEVELS
            }
        add(ledger, cells[index % len(cells)], best + draw.random(), draw.random(), choices, count=20, answers=answers)
    start = time.process_time()
    page = report(tmp_path)
    assert time.process_time() - start < 30
    assert len(page) < 10e6 and "mean of 15" in page
    assert len(pd.read_parquet(tmp_path / "trials.parquet")) == 2000
