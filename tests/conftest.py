"""No test calls an outside address or writes to the user's home."""

import json
import os
import shutil
from pathlib import Path

import pytest

os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="disabled",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RES_OPTIONS="attempts:0",  # no DNS query: PyTorch's rendezvous asks for the names of its peers, even on loopback
    GLOO_SOCKET_IFNAME="lo",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
)
for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "http_proxy", "https_proxy", "all_proxy"):
    os.environ.pop(name, None)
    os.environ.pop(name.upper(), None)


@pytest.fixture(scope="session", autouse=True)
def scratch_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # without it Ray asks cloud metadata services where it runs
    os.environ.update(HOME=str(home), WDC_HOME=str(home / "wdc_results"))


@pytest.fixture
def wdc_home(tmp_path, monkeypatch):
    """An empty WDC_HOME of the test's own."""
    monkeypatch.setenv("WDC_HOME", str(tmp_path / "wdc_home"))
    return tmp_path / "wdc_home"


@pytest.fixture
def command(capsys):
    """Runs `wdc` in this process, checks its exit status, and gives its JSON or all that it printed."""
    from wdc.cli.main import main

    def run(*words, status=0):
        assert main([str(word) for word in words]) == status, capsys.readouterr()
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in words and not status else printed.out + printed.err

    return run


@pytest.fixture
def released_home(tmp_path, monkeypatch):
    """A WDC_HOME of format 1, moved here from where it was written. The data of one run lies beside it, as `photos`."""
    shutil.unpack_archive(Path(__file__).parent / "stored/home-1.tar.xz", tmp_path, filter="data")
    monkeypatch.setenv("WDC_HOME", str(tmp_path / "wdc_results"))
    return tmp_path / "wdc_results"


@pytest.fixture
def page():
    from tests.browser import CHROMIUM, open_page

    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with open_page() as page:
        yield page
