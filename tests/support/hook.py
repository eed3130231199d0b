"""A mock of an HTTP server that is posted to, such as a chat server's webhook."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BYTE_SECONDS = 0.02  # the pace of an answer that trickles


class Hook(ThreadingHTTPServer):
    """A server on loopback, whose attributes say how it answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.status = 200  # or a function of the request's body
        self.answer = b""  # the body that goes with the status
        self.headers = {}  # likewise
        self.trickle = None  # while this is set, an answer starts with these bytes and never ends
        self.bodies = []  # the JSON of each request that was answered with 200
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def __exit__(self, *_):
        self.trickle = None
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status = self.server.status
        if start := self.server.trickle:
            self._trickle(start)
            return
        if callable(status):
            status = status(content)
        if status == 200:
            self.server.bodies.append(json.loads(content))
        self.send_response(status)
        for name, value in self.server.headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.server.answer:
            self.wfile.write(self.server.answer)

    def _trickle(self, start):
        """Send the start of an answer, and then single bytes until the client or the test gives up."""
        with suppress(OSError):
            self.wfile.write(start)
            while self.server.trickle:
                self.wfile.write(b"x")
                time.sleep(BYTE_SECONDS)

    def log_message(self, *_):
        pass
