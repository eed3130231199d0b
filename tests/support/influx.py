"""Debian's InfluxDB, fetched once without root and run on loopback."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import urllib.parse
import urllib.request
from pathlib import Path

from filelock import FileLock

from support.waiting import wait_for

CACHE = Path(__file__).parents[2] / ".build" / "influxdb"
CONFIG = """
reporting-enabled = false
bind-address = "127.0.0.1:{rpc_port}"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
log-enabled = false
{http}
"""


def fetch_influxd():
    """Raises OSError or CalledProcessError where there is no apt."""
    if named := os.environ.get("TITERWATCH_INFLUXD"):
        return Path(named)
    binary = CACHE / "influxd"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "influxd.lock"), tempfile.TemporaryDirectory() as name:
        if not binary.exists():
            Path(name, "lists", "partial").mkdir(parents=True)
            apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={name}/lists", "-o", f"Dir::Cache={name}"]
            for command in (["update"], ["download", "influxdb"]):
                subprocess.run([*apt, *command], cwd=name, check=True, capture_output=True)
            subprocess.run(["dpkg", "-x", next(Path(name).glob("*.deb")), name + "/root"], check=True)
            shutil.move(Path(name, "root/usr/bin/influxd"), binary)
    return binary


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Influx:
    def __init__(self, binary, folder, http=""):
        self.binary, self.config, self.process = binary, folder / "influxdb.conf", None
        port = free_port()
        self.url, self.login = f"http://127.0.0.1:{port}", {}
        self.config.write_text(CONFIG.format(folder=folder, port=port, rpc_port=free_port(), http=http))

    def start(self):
        command = [self.binary, "run", "-config", self.config]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(self._answers, "InfluxDB to start")
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def _answers(self):
        try:
            urllib.request.urlopen(f"{self.url}/ping").close()
        except OSError:
            return False
        return True

    def query(self, text, database="pat"):
        """Rows as dicts. A database that is not there yet has none."""
        form = urllib.parse.urlencode({"q": text, "db": database, "epoch": "ns", **self.login})
        with urllib.request.urlopen(f"{self.url}/query?{form}", data=b"") as response:
            [result] = json.load(response)["results"]
        assert "database not found" in result.get("error", "database not found"), result
        return [
            dict(zip(one["columns"], row, strict=True)) for one in result.get("series", []) for row in one["values"]
        ]

    def write(self, line, database="pat"):
        urllib.request.urlopen(f"{self.url}/write?db={database}", data=line.encode()).close()

    def points(self, count, measurement="result"):
        def enough():
            rows = self.query(f"SELECT * FROM {measurement}")
            return len(rows) >= count and rows

        return wait_for(enough, f"{count} points of {measurement}")
