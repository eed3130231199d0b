"""A private InfluxDB 1 on loopback, with its data in a scratch folder."""

import os
import socket
import subprocess
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import msgspec
import urllib3

from titerwatch.core.errors import TiterwatchError
from titerwatch.simulation.qualify.waiting import wait_for

DATABASE = "pat"
_CONFIG = """
reporting-enabled = false
bind-address = "127.0.0.1:{rpc_port}"
[meta]
dir = {meta}
[data]
dir = {data}
wal-dir = {wal}
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
log-enabled = false
{http}
"""


def free_port() -> int:
    """Return a loopback port on which nothing listens just now."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def version_of(binary: Path) -> str:
    """Return an influxd's name and version. Any but version 1 is refused, since a config file cannot set it up."""
    printed = subprocess.run([binary, "version"], capture_output=True, text=True, check=False).stdout
    version = printed.partition(" (")[0]
    if not version.startswith("InfluxDB v1"):
        raise TiterwatchError(f"{binary} is not the influxd of InfluxDB 1; leave out --influxd to use a stand-in")
    return version


class Influxd:
    """A server that can be started and stopped, and keeps its address and its data meanwhile."""

    def __init__(self, binary: Path, folder: Path, http: str = "") -> None:
        """Write the server's config in `folder`. `http` has further lines for that section of it."""
        port = free_port()
        config = folder / "influxdb.conf"
        self.url = f"http://127.0.0.1:{port}"
        self.login: dict[str, str] = {}  # the parameters `u` and `p` of each query, if the server asks for them
        self._command = [str(binary), "run", "-config", str(config)]
        self._process: subprocess.Popen[bytes] | None = None
        quoted_paths = {name: msgspec.json.encode(str(folder / name)).decode() for name in ("meta", "data", "wal")}
        folder.mkdir(exist_ok=True)
        config.write_text(_CONFIG.format(port=port, rpc_port=free_port(), http=http, **quoted_paths))

    def start(self) -> Self:
        """Start the server, and return it once it answers."""
        # Its variables would overrule the config, and might name a real server's folders.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("INFLUXDB_")}
        self._process = subprocess.Popen(
            self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=environment
        )
        wait_for(self._is_answering, "InfluxDB to start")
        return self

    def stop(self) -> None:
        """Kill the server, if it is running."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def query(self, text: str, database: str = DATABASE) -> list[dict[str, Any]]:
        """Return the rows of one InfluxQL query, by the names of columns and tags. A missing database has none."""
        form = urlencode({"q": text, "db": database, "epoch": "ns", **self.login})
        [result] = urllib3.request("POST", f"{self.url}/query?{form}", timeout=120).json()["results"]
        if "error" in result and "database not found" not in result["error"]:
            raise TiterwatchError(f"InfluxDB refuses {text}: {result['error']}")
        return [
            series.get("tags", {}) | dict(zip(series["columns"], row, strict=True))
            for series in result.get("series", [])
            for row in series["values"]
        ]

    def _is_answering(self) -> bool:
        """Return whether the server answers a ping."""
        try:
            return urllib3.request("GET", f"{self.url}/ping", retries=False).status == HTTPStatus.NO_CONTENT
        except urllib3.exceptions.HTTPError:
            return False
