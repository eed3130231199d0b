"""A mock of a chat server's webhook."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Hook(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.bodies, self.address = 200, [], f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.bodies += [body] * (status == 200)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
