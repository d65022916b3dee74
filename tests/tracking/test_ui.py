import re
import signal
import socket
import subprocess
import sys

import psutil
import pytest
from playwright.sync_api import expect

from tests.figures.examples import details, epochs, trial
from wdc.cli.main import main
from wdc.records import Standing
from wdc.tracking import Recorder


def test_a_taken_port_is_refused(wdc_home, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["ui", "--port", str(taken.getsockname()[1])]) == 2
    assert main(["ui", "--port", "70000"]) == 2
    assert "Choose another with --port" in capsys.readouterr().err


def test_a_server_has_its_own_ui(monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:hunter2@127.0.0.1:5000")
    assert main(["ui"]) == 0
    assert "http://***@127.0.0.1:5000" in capsys.readouterr().out


@pytest.fixture
def run_ids(client, experiment):
    trials = []
    for number, (weight, accuracy) in enumerate([(1e-5, 0.7), (0.1, 0.9), (0.3, 0.8)]):
        settings = {"perturb.preset": "crop24", "critic.weight": weight}
        trials.append(trial(str(number), settings=settings, number=number, cell="crop24", epochs=epochs(5, accuracy)))
    with Recorder(experiment, "parent") as recorder:
        for one in trials:
            files = {"details.json": details(["cat", "dog"]).model_dump_json().encode()}
            recorder.sync(one, files.copy, Standing(best=one is trials[1]))
        recorder.sync_parent("complete", trials, {"crop24": trials[1]})
    return [recorder.run_id(one.key) for one in trials]


@pytest.fixture
def url(client):
    command = [sys.executable, "-m", "wdc", "ui", "--port", "0"]
    process = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        yield next(found[0] for line in process.stdout if (found := re.search(r"http://\S+", line)))
        assert {link.laddr.ip for link in process.net_connections()} == {"127.0.0.1"}
        assert not process.children()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    finally:
        if process.poll() is None:
            process.kill()


@pytest.mark.slow
def test_runs_list_compare_and_chart_in_a_browser(experiment, run_ids, url, page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    page.goto(url)
    trials = page.get_by_role("row").filter(has=page.get_by_role("link", name="crop24 ×1 deepwdc gated"))
    expect(trials).to_have_count(3)
    names = sorted(page.get_by_role("link", name="crop24 ×1").all(), key=lambda link: link.bounding_box()["y"])
    assert [link.inner_text()[:2] for link in names] == ["#1", "#2", "#0"]
    for column in ("wdc.cell", "wdc.best", "val/accuracy", "test/accuracy", "val/delta_k", "bound/radius"):
        expect(page.get_by_role("columnheader").filter(has_text=column).first).to_be_in_viewport()
    for row in trials.all():
        row.get_by_role("checkbox", name="toggle row selection").check()
    expect(page.get_by_role("link", name="Traces")).to_be_visible()
    expect(page.get_by_role("link", name="Agent versions")).to_have_count(0)
    expect(page.get_by_text("Welcome to MLflow Assistant")).to_have_count(0)
    page.screenshot(path=tmp_path / "list.png")

    page.get_by_role("button", name="Compare", exact=True).click()
    plot = page.get_by_role("tabpanel", name="Parallel Coordinates Plot")
    expect(plot).to_contain_text("0.15000")  # no trial has this weight, so the axis is numeric
    page.screenshot(path=tmp_path / "compare.png")

    page.goto(f"{url.partition('?')[0]}/{run_ids[0]}/model-metrics")
    expect(page.locator(".js-plotly-plot .js-line").first).to_be_attached()
    page.screenshot(path=tmp_path / "chart.png")

    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("bounds.svg").first.click()
    page.wait_for_function("() => document.querySelector('img[alt=\"bounds.svg\"]')?.naturalWidth > 0")
    page.screenshot(path=tmp_path / "artifact.png")
    assert [address for address in requests if not address.startswith(("http://127.0.0.1:", "data:", "blob:"))] == []
