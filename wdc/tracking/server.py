"""Serve MLflow's UI for a store that has no server of its own."""

import os
import socket
import warnings
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from wdc.errors import UserError
from wdc.tracking.internals import server_application
from wdc.tracking.redact import redact_message
from wdc.tracking.store import Store
from wdc.tracking.view import first_page, preferences

HOST = "127.0.0.1"
_USUAL_PORTS = range(5000, 5020)


def serve(store: Store, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Serve on loopback until a signal arrives. Without a port, take the first free one from MLflow's usual on.

    `mlflow server` would start child processes, which import MLflow again and outlive a killed parent. This runs
    the same application in this one process.
    """
    with _listen(port) as listener:
        os.environ.update(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", MLFLOW_ENABLE_AI_GATEWAY="false")
        try:
            client = store.open()
            page = first_page(client)
        except Exception as error:
            raise UserError(f"Cannot open {store}: {redact_message(str(error))}") from None

        warnings.filterwarnings("ignore", module="mlflow")  # about its own dependencies
        import uvicorn

        app = server_application(store.uri, store.artifacts)
        app.middleware("http")(partial(_for_training, partial(preferences, client)))
        config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2)
        on_ready(f"http://{HOST}:{listener.getsockname()[1]}{page}")
        uvicorn.Server(config).run([listener])


async def _for_training(
    script: Callable[[], bytes], request: Request, proceed: Callable[[Request], Awaitable[Response]]
) -> Response:
    """Adapt the UI where MLflow has no switch: start on the pages that show runs, and keep its chat assistant off."""
    if "/mlflow/assistant" in request.url.path:  # it would call language-model services
        return Response(status_code=404)
    response: Any = await proceed(request)
    if request.url.path != "/" or response.status_code != 200:
        return response
    page = b"".join([chunk async for chunk in response.body_iterator])
    del response.headers["content-length"]
    return Response(page.replace(b"</head>", script() + b"</head>", 1), headers=response.headers)


def _listen(wanted: int | None) -> socket.socket:
    if wanted is not None and not 0 <= wanted <= 65535:
        raise UserError(f"--port {wanted} is out of range: it must be from 0 to 65535.")
    for port in _USUAL_PORTS if wanted is None else [wanted]:
        try:
            return socket.create_server((HOST, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
    raise UserError(f"Cannot listen on port {port}: {reason}. Choose another with --port.")
