"""No test calls an outside address or writes to the user's home."""

import os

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
