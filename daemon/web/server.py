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
    ("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'self'"),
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
            latest = {chart["monitor"]: chart["analyte"] for chart in view["charts"]}
            view["fields"] = list(filter(None, (_last_field(journal, *key) for key in latest.items())))
            view["title"] = web.title
            view["alarm_events"] = [event.public() for event in journal.alarm_events(RECENT)]
            view["recent"] = [result.public() for result in journal.results(RECENT) if result.is_shown]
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
    latest, trend = journal.latest(monitor, analyte), journal.trend(monitor, analyte, TREND_POINTS)
    raised = journal.raised_since(monitor, analyte, trend[0][0]) if trend else []
    return {"trend": trend, "raised": raised, "latest": latest and latest.public()}


def _last_field(journal: JournalReader, monitor: str, analyte: str) -> dict[str, Any] | None:
    latest = journal.latest(monitor, analyte)
    if latest is None or (field := journal.field(latest)) is None:
        return None
    tally = journal.tally(monitor, latest.model, field.specimen)
    marks = [[round(one["x"]), round(one["y"]), one["label"]] for one in field.particles]
    view = {"monitor": monitor, "thumbnail": field.thumbnail, "marks": marks, "totals": tally and tally.public()}
    return field.public(particles=False) | view
