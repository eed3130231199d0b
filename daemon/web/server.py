"""Serves the page and its data, read-only and on loopback."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.config import Config, Web
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.status import status

TREND_POINTS = 2000
RECENT = 12
HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; frame-ancestors 'self'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-cache"),
]


@contextmanager
def serving(config: Config, web: Web) -> Iterator[str]:
    """Serve from a thread, and give the page's address."""
    try:
        listener = socket.create_server(("127.0.0.1", web.port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise TiterwatchError(f"web.port: cannot listen on {web.port} ({cause}); choose another port") from error
    options = uvicorn.Config(
        _app(config, web),
        log_config=None,
        log_level="error",
        lifespan="off",
        headers=HEADERS,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(options)
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(3)
        listener.close()


def _app(config: Config, web: Web) -> Starlette:
    def live(request: Request) -> Response:
        with JournalReader.open(config.state) as journal:
            view = status(config, journal)
            for chart in view["charts"]:
                chart |= _trend(journal, chart["monitor"], chart["analyte"])
            view["title"] = web.title
            view["alarm_events"] = [event.public() for event in journal.alarm_events(RECENT)]
            view["recent"] = [result.public() for result in journal.results(RECENT)]
        return Response(msgspec.json.encode(view), media_type="application/json")

    return Starlette(
        routes=[
            Route("/api/live", live),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ],
        # Another site's name that resolves to loopback must not let its pages read ours.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])],
    )


def _trend(journal: JournalReader, monitor: str, analyte: str) -> dict[str, Any]:
    latest = journal.latest(monitor, analyte)
    return {"trend": journal.trend(monitor, analyte, TREND_POINTS), "latest": latest and latest.public()}
