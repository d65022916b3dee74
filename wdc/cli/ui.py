"""`wdc ui`."""

import argparse
from contextlib import suppress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="the port on 127.0.0.1 (default: the first free one from 5000)")


def run(arguments: argparse.Namespace) -> int:
    from wdc.tracking.server import serve
    from wdc.tracking.store import Store

    store = Store.current()
    if store.is_server:
        print(f"MLFLOW_TRACKING_URI names a server, which has its own UI. Open {store}")
        return 0
    print(f"Starting MLflow on {store}", flush=True)
    with suppress(KeyboardInterrupt):
        serve(store, arguments.port, lambda url: print(f"Open {url} in a browser. Ctrl-C stops it.", flush=True))
    return 0
