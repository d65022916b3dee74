import socket
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from contextlib import suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from wdc.tracking.store import Store


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("tracking") / "a home, 100% odd?"


@pytest.fixture
def client(shared_home, monkeypatch):
    """A client of the SQLite store that the tests share, since making one takes a while."""
    monkeypatch.setenv("WDC_HOME", str(shared_home))
    return Store.current().open()


@pytest.fixture
def experiment():
    return f"experiment {uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The port of a real `mlflow server`."""
    store = Store(tmp_path_factory.mktemp("server"))
    store.open()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--port", str(port)]
    command += ["--backend-store-uri", store.uri, "--artifacts-destination", str(store.artifacts)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
        process = psutil.Popen(command, cwd=store.folder, stdout=subprocess.DEVNULL)
    try:
        while not _answers(port):
            assert process.poll() is None
            time.sleep(0.3)
        yield port
    finally:
        family = [*process.children(recursive=True), process]
        for member in family:
            member.kill()
        psutil.wait_procs(family, timeout=5)


def _answers(port):
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
        return True
    return False


class Link(ThreadingHTTPServer):
    """An unreliable network in front of the server. `fate(path)` says what becomes of each request."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port, self.paths, self.held = port, [], []
        self.host = f"127.0.0.1:{port}"  # the name by which the server is told that it was reached
        self.fate = lambda path: "answered"

    def forward(self, method, path, body, kind):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path, body, {"Content-Type": kind, "Host": self.host})
        response = connection.getresponse()
        return response.status, response.read()


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = (self.command, self.path, body, self.headers.get("Content-Type", "application/octet-stream"))
        self.server.paths.append(self.path)
        fate = self.server.fate(self.path)
        if fate == "delayed":
            self.server.held.append(request)
        elif fate != "dropped":
            status, answer = self.server.forward(*request)
            if fate == "answered":
                self.send_response(status)
                self.send_header("Content-Length", str(len(answer)))
                self.end_headers()
                self.wfile.write(answer)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

    def log_message(self, *arguments):
        pass


@pytest.fixture
def link(server, monkeypatch):
    with Link(server) as link:
        threading.Thread(target=link.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://user:hunter2secret@127.0.0.1:{link.server_port}")
        yield link
        link.shutdown()
