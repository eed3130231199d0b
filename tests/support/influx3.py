"""A mock of InfluxDB 3 Core, which behaves as documented, and takes the worst case where nothing is promised.

A real InfluxDB 1 behind it stores the points and works out the queries, so version 3's own InfluxQL is not tested.
"""

import json
import re
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import urllib3

from titerwatch.simulation.qualify.influxd import Influxd

FILE_LIMIT = 432
NS = {"": 1, "ms": 10**6, "h": 3600 * 10**9, "d": 86400 * 10**9}  # in each unit of time
FILE_NS = NS["h"] // 6
_FIELD = r'((?:\\.|[^=\\])+)=("(?:\\.|[^"\\])*"|[^, ]+)'
_LINE = re.compile(rf"(?P<series>(?:\\.|[^ \\])+) (?P<fields>{_FIELD}(?:,{_FIELD})*) (?P<time>\d+)\n?", re.DOTALL)
_BOUND = re.compile(r"time (?P<side>[<>])=? (?:now\(\)|(?P<at>\d+)(?P<unit>ms)?)(?: - (?P<less>\d+)(?P<of>[hd]))?")
_TAG_VALUES = re.compile(r'SHOW TAG VALUES (?P<from>FROM .*) WITH KEY = "(?P<key>\w+)"(?: WHERE (?P<where>.*))?')


class Influx3(ThreadingHTTPServer):
    """A server on loopback, in front of a real one.

    - A write creates its database. One with a line of the wrong type stores nothing, and names the cause in `data`.
    - Points with the same tags and time merge, and a field that both have keeps its *first* value.
    - Nothing can be deleted, but for a whole database.
    - A query may read 432 files, and each ten minutes of a table's points are one.
    - `SHOW TAG VALUES` looks at the last day, unless it is given a time.
    """

    query = Influxd.query

    def __init__(self, behind):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.login = f"http://127.0.0.1:{self.server_port}", {}
        self._behind, self.lock = behind, threading.Lock()
        self.drop_database()
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def drop_database(self):
        """Lose the database, as `influxdb3 delete database` does."""
        with self.lock:
            self._behind.query("DROP DATABASE pat")
            self._written, self._types, self._files = set(), {}, defaultdict(set)

    def write(self, text):
        """Store line protocol, and return the status and the body of the answer."""
        types, new_lines, written = dict(self._types), [], set()
        for number, line in enumerate(_LINE.finditer(text), start=1):
            table = line["series"].partition(",")[0]
            new_fields = []
            for key, value in re.findall(f"{_FIELD},?", line["fields"], re.DOTALL):
                if (known := types.setdefault((table, key), _type_of(value))) != _type_of(value):
                    cause = f"invalid column type for column '{key}', expected {known}"
                    data = {"original_line": line[0], "line_number": number, "error_message": cause}
                    return 400, json.dumps({"error": "parsing failed for write_lp endpoint", "data": data})
                if (place := (line["series"], line["time"], key)) not in self._written and place not in written:
                    written.add(place)
                    new_fields.append(f"{key}={value}")
            if new_fields:
                new_lines.append(f"{line['series']} {','.join(new_fields)} {line['time']}")
        self._behind.query("CREATE DATABASE pat")
        self._behind.write("\n".join(new_lines))
        self._types = types
        self._written |= written
        for series, time_ns, _ in written:
            self._files[series.partition(",")[0]].add(int(time_ns) // FILE_NS)
        return 204, ""

    def answer(self, query):
        """Return the result of a query."""
        if not query.startswith(("SELECT", "SHOW")):
            return {"error": "This feature is not implemented"}
        if listing := _TAG_VALUES.fullmatch(query):
            where = listing["where"] or "time > 0"
            if not _BOUND.search(listing["where"] or ""):
                where += " AND time > now() - 1d"
            result = self.answer(f'SELECT * {listing["from"]} WHERE {where} GROUP BY "{listing["key"]}" LIMIT 1')
            values = [[listing["key"], series["tags"][listing["key"]]] for series in result.get("series", [])]
            return {"series": [{"columns": ["key", "value"], "values": values}]} if values else result
        if self._files_read_by(query) > FILE_LIMIT:
            return {"error": f"Query would exceed file limit of {FILE_LIMIT} parquet files"}
        form = urlencode({"db": "pat", "epoch": "ns", "q": query})
        return urllib3.request("POST", f"{self._behind.url}/query?{form}").json()["results"][0]

    def _files_read_by(self, query):
        """Return the most files that a query reads of any one table."""
        bounds = {">": [0], "<": [2**63]}
        for bound in _BOUND.finditer(query):
            at = int(bound["at"]) * NS[bound["unit"] or ""] if bound["at"] else time.time_ns()
            bounds[bound["side"]].append(at - int(bound["less"] or 0) * NS[bound["of"] or ""])
        span = range(max(bounds[">"]) // FILE_NS, min(bounds["<"]) // FILE_NS + 1)
        tables = re.findall(r"\w+", " ".join(re.findall(r'FROM ((?:"?\w+"?(?:, )?)+)', query)))
        return max((sum(file in span for file in self._files[table]) for table in tables), default=0)


def _type_of(value):
    """Return the type of a field's value in line protocol."""
    if value.startswith('"'):
        return "string"
    if value in ("true", "false"):
        return "boolean"
    return "integer" if value.endswith("i") else "float"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        address = urlsplit(self.path)
        form = dict(parse_qsl(address.query))
        content = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        with self.server.lock:
            if not re.fullmatch(r"[\w/-]+", form["db"]):
                status, body = 400, "invalid character in database name"
            elif address.path == "/write":
                status, body = self.server.write(content)
            else:
                status, body = 200, json.dumps({"results": [self.server.answer(form["q"])]})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
