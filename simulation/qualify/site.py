"""A scratch site: a real daemon that is restarted as systemd would, its instruments and its InfluxDB."""

import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec
import yaml

from titerwatch.daemon import heartbeat
from titerwatch.daemon.journal.read_only import sqlite_uri
from titerwatch.daemon.state import JOURNAL_FILE
from titerwatch.drivers.simulators.vaccine_line import ABSORBANCE_AXIS
from titerwatch.simulation.qualify.gate import Gate
from titerwatch.simulation.qualify.influxd import DATABASE, Influxd, free_port
from titerwatch.simulation.qualify.injection import FaultInjector
from titerwatch.simulation.qualify.instruments import BASELINE, LIMITS, Exporter, Logger, Sender, SerialMeter, SlowProbe
from titerwatch.simulation.qualify.waiting import wait_for

STREAM_SHARE = 0.05  # of the measurements, for each of the stream and the log; the folder has the rest
MIN_STREAMED = 200
KEPT_FILES = 3000  # stored files that stay in the exporter's folder
DELETE_EVERY_FILES = 1000
STEP_SECONDS = 0.02  # between two steps of an instrument
FILES_A_STEP = 10  # at most, while faults are being struck
FILES_A_FINAL_STEP = 100  # and afterwards
START_SECONDS = 300
RESTART_SECONDS = 0.5
LOG_TAIL_LINES = 19  # in which the cause of the daemon's end is looked for
YEAR_OLD = "year-old"  # the name of a file that is none of the numbered measurements
_RUN_TITERWATCH = "from titerwatch.cli.main import main; main()"


class Site:
    """Everything that one run of the campaign needs. The instruments measure as far as `due_share` lets them."""

    def __init__(self, folder: Path, state: Path, measurements: int, seed: int) -> None:
        """Set up the instruments in a new folder. `state` is the daemon's, and may be on another disk."""
        folder.mkdir()
        self.folder = folder
        self.state = state
        self.config = folder / "titerwatch.yaml"
        self._log = folder / "daemon.log"
        self._stream_address = f"tcp://127.0.0.1:{free_port()}"

        streamed = max(round(measurements * STREAM_SHARE), MIN_STREAMED)
        self.exporter = Exporter(folder / "incoming", measurements - 2 * streamed, seed)
        self.logger = Logger(folder / "logs", streamed, seed)
        self.slow_probe = SlowProbe(folder / "slow", seed)
        self.sender = Sender(self._stream_address, streamed, seed)
        self.meter = SerialMeter(seed)
        self.injector = FaultInjector(folder / "injection")

        self.due_share = 0.0  # of their measurements, which the instruments may have made
        self.exits: list[str] = []  # the daemon's last words, each time that it ended by itself
        self._killed_pids: set[int] = set()
        self._stopping = threading.Event()
        self._meter_stopping = threading.Event()

    @property
    def totals(self) -> dict[str, int]:
        """How many numbered measurements each source will get in all, by its name."""
        return {"folder": self.exporter.total, "stream": self.sender.total, "log": self.logger.total}

    @contextmanager
    def running(self, influxd: Path | None) -> Iterator[None]:
        """Keep the daemon and the instruments running, with this program as InfluxDB or else a stand-in."""
        with ExitStack() as stack:
            server = Influxd(influxd, self.folder / "influxdb") if influxd else None
            if server:
                stack.callback(server.stop)
                server.start()
            self.gate = stack.enter_context(Gate(server))
            self._write_config()
            self.daemon = self._start_daemon()
            # These are called in the opposite order, and by then `self.daemon` may be another process.
            stack.callback(in_background(self._supervise).join)
            stack.callback(lambda: self.daemon.terminate())
            stack.callback(self._stopping.set)
            stack.callback(self.stop_meter)
            in_background(partial(self.meter.serve, self._meter_stopping))
            in_background(self._write_files)
            in_background(self._send_spectra)
            wait_for(lambda: self.read_heartbeat() or self.exits, "the daemon to start", START_SECONDS)
            yield

    def read_heartbeat(self) -> heartbeat.Heartbeat | None:
        """Return the running daemon's latest heartbeat, whatever its clock says, or None if there is none yet."""
        try:
            content = (self.state / heartbeat.FILE_NAME).read_bytes()
        except OSError:
            return None
        beat = msgspec.json.decode(content, type=heartbeat.Heartbeat)
        return beat if beat.pid == self.daemon.pid and self.daemon.poll() is None else None

    def query(self, sql: str, *parameters: object) -> list[Any]:
        """Return the rows of a query on the journal. With plain SQL, the accounts do not rely on what they test."""
        address = f"{sqlite_uri(self.state / JOURNAL_FILE)}?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as journal:
            return journal.execute(sql, parameters).fetchall()

    def stored(self, source: str) -> int:
        """Return how many of the source's numbered measurements are stored; 0 while the journal cannot be opened."""
        sql = "SELECT count(*) FROM measurements WHERE source = ? AND sample != ?"
        with suppress(sqlite3.OperationalError):
            return int(self.query(sql, source, YEAR_OLD)[0][0])
        return 0

    def kill_daemon(self) -> bool:
        """Kill the daemon, which is then started again. Return whether it was running."""
        daemon = self.daemon
        self._killed_pids.add(daemon.pid)
        was_running = daemon.poll() is None
        daemon.kill()
        daemon.wait()
        return was_running

    def stop_meter(self) -> None:
        """Switch the serial meter off for good, since it has no last measurement."""
        self._meter_stopping.set()

    def _start_daemon(self) -> subprocess.Popen[bytes]:
        """Start `titerwatch run`, and return its process."""
        with self._log.open("ab") as log:
            command = [sys.executable, "-P", "-c", _RUN_TITERWATCH, "run", str(self.config)]
            return subprocess.Popen(command, stdout=log, stderr=log, env=self.injector.environment)

    def _supervise(self) -> None:
        """Start the daemon again whenever it ends, and note why it did unless the campaign killed it."""
        while True:
            status = self.daemon.wait()
            if self._stopping.is_set():
                return
            if self.daemon.pid not in self._killed_pids:
                self.exits.append(self._last_error() or f"status {status}")
                time.sleep(RESTART_SECONDS)
            self.daemon = self._start_daemon()
            if self._stopping.is_set():
                self.daemon.kill()

    def _last_error(self) -> str | None:
        """Return the message with which the daemon has just ended, if its log has one."""
        tail = self._log.read_text(errors="replace").splitlines()[-LOG_TAIL_LINES:]
        return next((line for line in reversed(tail) if line.startswith("titerwatch:")), None)

    def _write_files(self) -> None:
        """Have the exporter and the logger make what is due, at a bounded pace, until the site stops."""
        while not self._stopping.wait(STEP_SECONDS):
            most = FILES_A_FINAL_STEP if self.due_share >= 1 else FILES_A_STEP
            made_before = self.exporter.made
            for instrument in self.exporter, self.logger:
                if instrument.lock.acquire(blocking=False):  # or else a fault has it
                    instrument.measure(until=min(round(self.due_share * instrument.total), instrument.made + most))
                    instrument.lock.release()
            if self.exporter.made // DELETE_EVERY_FILES > made_before // DELETE_EVERY_FILES:
                self.exporter.delete_files(before=self.stored("folder") - KEPT_FILES)

    def _send_spectra(self) -> None:
        """Have the sender send what is due, until it has sent all or the site stops."""
        sender = self.sender
        with sender.client, suppress(TimeoutError):  # the accounts show what was not stored
            while sender.made < sender.total and not self._stopping.is_set():
                if sender.made < self.due_share * sender.total:
                    sender.measure()
                else:
                    time.sleep(STEP_SECONDS)

    def _write_config(self) -> None:
        """Write the daemon's config, and the serial meter's reference spectrum."""
        axis = [*ABSORBANCE_AXIS, ABSORBANCE_AXIS[-1] + 1]
        reference = "".join(f"{nm}\t{counts}\n" for nm, counts in zip(axis, self.meter.REFERENCE, strict=True))
        (self.folder / "reference.txt").write_text(reference)
        line = {"port": self.meter.port, "channels": len(axis), "request": "M", "interval_seconds": 0.1}
        folder = {"driver": "folder", "quiet_seconds": 0.3, "scan_seconds": 0.2}
        sources = {
            "folder": folder | {"path": "incoming"},
            "log": folder | {"path": "logs"},
            "slow": folder | {"path": "slow"},
            "stream": {"driver": "stream", "address": self._stream_address},
            "serial": {"driver": "line", **line, "wavelength": [float(axis[0]), 1], "reference": "reference.txt"},
        }
        model = str(resources.files("titerwatch.simulation.demo") / "absorbance.onnx")
        rules = {"model": model, "limits": {"titer": LIMITS}, "drift": {"baseline": BASELINE}}
        monitors = {"folder": ["folder"], "probes": ["stream", "log"], "serial": ["serial"], "slow": ["slow"]}
        config = {
            "state": str(self.state),
            "sources": sources,
            "monitors": {name: {"sources": its_sources, **rules} for name, its_sources in monitors.items()},
            "outputs": {"influxdb": {"url": self.gate.url, "database": DATABASE, "station": "qualify"}},
            "workers": 2,
            "lease_seconds": 3,
        }
        self.config.write_text(yaml.safe_dump(config, sort_keys=False))


def in_background(work: Callable[[], None]) -> threading.Thread:
    """Start a thread that does not keep the program from ending, and return it."""
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
