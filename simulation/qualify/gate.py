"""What the campaign's daemon takes for InfluxDB: a gate that can refuse, before a real server or a stand-in."""

import re
import threading
from collections import Counter
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

import urllib3

from titerwatch.simulation.qualify.influxd import DATABASE, Influxd

NO_ANSWER = 0  # in place of a status: the connection is closed, as by a server that is down
SMALL_WRITE_LINES = 2  # a write of up to so many lines is never refused as too large
_SHUTDOWN_POLL_SECONDS = 0.05
_ID_OR_VALUE = re.compile(rb"[ ,](id|value)=([^,i ]+)")


class _Answer(NamedTuple):
    """What a request is answered with."""

    status: int
    body: bytes = b""


class _StandIn:
    """As much of InfluxDB as the campaign needs: one database, in which a point replaces one of its series and time."""

    def __init__(self) -> None:
        self._is_running = True
        self._has_database = False
        self._lines: dict[tuple[bytes, bytes], bytes] = {}  # in line protocol, by series and time

    def set_running(self, is_running: bool) -> None:
        """Start or stop answering."""
        self._is_running = is_running

    def drop_database(self) -> None:
        """Forget the database and its points."""
        self._has_database = False
        self._lines = {}

    def points(self, measurement: str) -> list[dict[str, Any]]:
        """Return the `id` and `value` of each of a measurement's points, where it has them."""
        start = f"{measurement},".encode()
        lines = (line for line in list(self._lines.values()) if line.startswith(start))
        return [{key.decode(): float(number) for key, number in _ID_OR_VALUE.findall(line)} for line in lines]

    def answer(self, path: str, body: bytes) -> _Answer:
        """Store a write, or create the database. Any other query is refused, as for a user who may only write."""
        if not self._is_running:
            return _Answer(NO_ANSWER)
        if path.startswith("/query"):
            if "CREATE" not in path:
                return _Answer(HTTPStatus.FORBIDDEN)
            self._has_database = True
            return _Answer(HTTPStatus.OK, b'{"results": [{}]}')
        if not self._has_database:
            return _Answer(HTTPStatus.NOT_FOUND, b'{"error": "database not found"}')
        for line in body.splitlines():
            series, *_, time = line.split(b" ")
            self._lines[series, time] = line
        return _Answer(HTTPStatus.NO_CONTENT)


class _RealServer:
    """A real InfluxDB, with the stand-in's methods."""

    def __init__(self, influxd: Influxd) -> None:
        self._influxd = influxd

    def set_running(self, is_running: bool) -> None:
        """Start or kill the server."""
        if is_running:
            self._influxd.start()
        else:
            self._influxd.stop()

    def drop_database(self) -> None:
        """Delete the database and its points."""
        self._influxd.query(f"DROP DATABASE {DATABASE}")

    def points(self, measurement: str) -> list[dict[str, Any]]:
        """Return each of a measurement's points. Every result has a `quality`, and every alarm a `state`."""
        return self._influxd.query(f"SELECT id, value, quality, state FROM {measurement}")

    def answer(self, path: str, body: bytes) -> _Answer:
        """Pass a request on to the server, and return its answer."""
        try:
            response = urllib3.request("POST", self._influxd.url + path, body=body, retries=False, timeout=30)
        except urllib3.exceptions.HTTPError:
            return _Answer(NO_ANSWER)
        return _Answer(response.status, response.data)


class Gate(ThreadingHTTPServer):
    """Listens on loopback at `url`. It refuses requests on demand, passes the others on, and counts the answers."""

    def __init__(self, behind: Influxd | None) -> None:
        """Start to listen, in front of this server or else a stand-in."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.database = _RealServer(behind) if behind else _StandIn()
        self.refusal: int | None = None  # the status with which requests are refused
        self.answers = Counter[int]()  # by status
        threading.Thread(target=self.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True).start()

    def answer(self, path: str, body: bytes) -> _Answer:
        """Return the refusal that is asked for, or else the database's answer."""
        is_small_enough = self.refusal == HTTPStatus.CONTENT_TOO_LARGE and body.count(b"\n") <= SMALL_WRITE_LINES
        if self.refusal and not is_small_enough:
            return _Answer(self.refusal, b'{"error": "refused by the campaign"}')
        return self.database.answer(path, body)

    def server_close(self) -> None:
        """Stop the gate's thread, and close its socket."""
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    """Handles one of the daemon's connections to the gate."""

    server: Gate

    def handle(self) -> None:
        """Handle the connection's requests. It may break at any moment, since the daemon gets killed."""
        with suppress(OSError):
            super().handle()

    def do_POST(self) -> None:
        """Answer a request as the gate says, unless its body is cut short."""
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            return
        answer = self.server.answer(self.path, body)
        self.server.answers[answer.status] += 1
        if answer.status != NO_ANSWER:
            self.send_response(answer.status)
            self.end_headers()
            self.wfile.write(answer.body)

    def log_message(self, *_: object) -> None:
        """Log nothing: the daemon's own log has each failure."""
