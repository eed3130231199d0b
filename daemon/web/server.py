"""Serve the page and its API from a thread of the daemon."""

import base64
import hashlib
import os
import re
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.commands.inbox import Submit
from titerwatch.daemon.config.access import Web
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.report.page import STYLE_SOURCE
from titerwatch.daemon.web.guard import Guard
from titerwatch.daemon.web.routes import Api
from titerwatch.daemon.worker.messages import ModelFacts

STOP_SECONDS = 3.0  # that the daemon waits for the server to stop
STATIC_FILES = Path(__file__).with_name("static")
_IMPORT_MAP = re.findall(rb'<script type="importmap">(.*)</script>', (STATIC_FILES / "index.html").read_bytes())[0]
_IMPORT_MAP_HASH = base64.b64encode(hashlib.sha256(_IMPORT_MAP).digest()).decode()
# Every answer has these, so that the page runs no script but its own and no other site can embed it.
HEADERS = [
    (
        "Content-Security-Policy",
        f"default-src 'self'; script-src 'self' 'sha256-{_IMPORT_MAP_HASH}'; style-src 'self' {STYLE_SOURCE}; "
        "img-src 'self' data:; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    ),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-cache"),
]


@contextmanager
def serving(config: Config, submit: Submit, models: Mapping[str, ModelFacts]) -> Iterator[str]:
    """Serve the page while the context lasts, and give its address. Only the OPC UA server needs `models`."""
    web = config.web
    assert web
    with _listen(web) as listener:
        port = listener.getsockname()[1]  # the config's may be 0, for any
        api = Api(config, web.title, Guard(web, config.state, port), submit)
        files = Mount("/", StaticFiles(directory=STATIC_FILES, html=True))
        server = _server(Starlette(routes=[*api.routes(), files]), web)
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        try:
            scheme = "https" if web.certificate else "http"
            host = socket.gethostname() if web.host.is_unspecified else web.host
            yield f"{scheme}://{host}:{port}"
        finally:
            server.should_exit = True
            thread.join(STOP_SECONDS)


def _listen(web: Web) -> socket.socket:
    """Return a socket that listens on the page's port. It is made here so that a taken port gives a clear error."""
    try:
        listener = socket.create_server((str(web.host), web.port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise TiterwatchError(f"web.port: cannot listen on {web.port} ({cause}); choose another port") from error
    # Connections inherit this. Without it, the body of a short answer waits 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _server(application: Starlette, web: Web) -> uvicorn.Server:
    """Return a server for the application that has loaded its certificate, but does not run yet."""
    options = uvicorn.Config(
        application,
        ssl_certfile=web.certificate,
        ssl_keyfile=web.private_key,
        proxy_headers=False,
        log_config=None,
        log_level="error",
        lifespan="off",
        headers=HEADERS,
        timeout_graceful_shutdown=1,
    )
    try:
        options.load()
    except OSError as error:
        problem = f"web.certificate: it and its key must be PEM files that belong together ({error})"
        raise TiterwatchError(problem) from error
    return uvicorn.Server(options)
