"""A real daemon with a simulated probe and camera, and a clock from each file's rename to its stored result."""

import hashlib
import math
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import psutil
import yaml

from support.influx import fetch_influxd
from titerwatch.daemon.heartbeat import read_heartbeat
from titerwatch.daemon.journal.records import Marks
from titerwatch.daemon.journal.stores.measurements import Timing
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.times import now
from titerwatch.daemon.worker.messages import Measured, RawSpectrum
from titerwatch.drivers.simulators.vaccine_line import raman_spectrum, wire_text
from titerwatch.simulation.qualify.influxd import Influxd
from titerwatch.simulation.qualify.waiting import wait_for

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for what a benchmark starts when it is run by itself
TITERWATCH, PEERS = Path(sys.executable).with_name("titerwatch"), Path(__file__).with_name("peers")
MODELS = {
    source: str(resources.files("titerwatch.simulation.demo") / f"{model}.onnx")
    for source, model in {"probe": "raman", "camera": "particles"}.items()
}


class Drop(NamedTuple):
    seconds: float
    source: str
    file: Path


class Daemon(NamedTuple):
    folder: Path
    journal: sqlite3.Connection
    process: psutil.Process
    start_seconds: float

    @property
    def page(self) -> str:
        return wait_for(lambda: read_heartbeat(self.folder / "state"), "the daemon").page

    def stage(self, contents: list[bytes], suffix: str) -> list[Path]:
        files = [self.folder / f"{time.time_ns()}-{number}{suffix}" for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        os.sync()  # or the journal's first commits would wait for these files
        return files

    def megabytes(self) -> float:
        """Proportional set size, workers included."""
        return sum(one.memory_full_info().pss for one in (self.process, *self.process.children())) / 1e6

    def own_megabytes(self) -> float:
        """Without the libraries' files, which the system maps and drops as it likes, and which could hide a leak."""
        each = [one.memory_full_info() for one in (self.process, *self.process.children())]
        return sum(one.rss - one.shared + one.swap for one in each) / 1e6

    @property
    def stored(self) -> int:
        return self.journal.execute("SELECT coalesce(max(id), 0) FROM measurements").fetchone()[0]

    def cpu_seconds(self) -> float:
        return sum(sum(one.cpu_times()[:2]) for one in (self.process, *self.process.children()))

    def fill(self, values: np.ndarray, seconds_apart: float, channels: int = 781) -> None:
        """Add a history that ends now: copies of one real result, each with its own value and spectrum."""
        self.play([Drop(0, "probe", *self.stage(spectra(1), ".txt"))])
        end, rng, step = now(), np.random.default_rng(0), round(seconds_apart * 1e6)
        arrays = {hashlib.sha256(axis := np.arange(float(channels)).tobytes()).digest(): axis}
        facts = RawSpectrum(*arrays, None, None, math.inf, None)
        self.journal.execute("BEGIN IMMEDIATE")  # so that it is not stopped in the middle of a commit
        self.process.suspend()  # the journal has one writer at a time
        self.journal.rollback()
        try:
            with Journal.open(self.folder / "state") as journal:
                first = next(journal.results.last())
                for some in np.array_split(np.arange(len(values)), len(values) // 100):
                    with journal.transaction():
                        for number in some.tolist():
                            when, value, raw = (
                                end - (len(values) - number) * step,
                                values[number],
                                rng.bytes(8 * channels),
                            )
                            one = Measured(f"s{number}", "", None, None, "", {}, hashlib.sha256(raw).digest(), facts)
                            timing = Timing(when, "modified", None, when)
                            [identity] = journal.measurements.identify("probe", f"{number}.txt", [one])
                            own = journal.measurements.add(
                                "probe", f"{number}.txt", one, arrays | {one.content: raw}, timing, identity
                            )
                            result = msgspec.structs.replace(first, value=value, low=value - 2e4, high=value + 2e4)
                            journal.results.add(own, "probe", first.model, result, Marks(when, False, "", ""))
        finally:
            self.process.resume()

    def play(self, drops: list[Drop]) -> dict[str, np.ndarray]:
        """Return each source's delays in seconds, until another process can read the result.

        A staged file is linked under a new name and renamed into place, so a long run needs only a few files.
        """
        waiting, delays = {}, {drop.source: [] for drop in drops}
        seen = self.stored
        started, queue = time.perf_counter(), sorted(drops, reverse=True)
        while queue or waiting:
            while queue and time.perf_counter() >= started + queue[-1].seconds:
                _, source, file = queue.pop()
                name = f"{seen}-{len(queue)}{file.suffix}"
                (self.folder / name).hardlink_to(file)
                os.utime(file)
                waiting[name] = time.perf_counter()
                (self.folder / name).rename(self.folder / source / name)
            new = self.journal.execute("SELECT id, source, file FROM measurements WHERE id > ?", [seen]).fetchall()
            for number, source, name in new:
                if name in waiting:
                    delays[source].append(time.perf_counter() - waiting.pop(name))
                    (self.folder / source / name).unlink()
                seen = number
            time.sleep(0.0005)
        return {source: np.array(values) for source, values in delays.items()}


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=".") as name:  # a real disk, where /tmp may be memory
        yield Path(name).absolute()


@contextmanager
def running_daemon(
    *folders: str, prepare=None, model: Path | None = None, history: Path | None = None, **settings
) -> Iterator[Daemon]:
    """`prepare` is given each source's folder before the start. `settings` are further keys of the config.

    With `history`, the daemon starts on a copy of that state folder.
    """
    with scratch() as folder:
        if history:
            shutil.copytree(history, folder / "state")
            os.sync()  # or the journal's first commits would wait for the copy
        config = {
            "state": "state",
            "sources": {source: {"driver": "folder", "path": source} for source in folders},
            "monitors": {source: {"sources": [source], "model": str(model or MODELS[source])} for source in folders},
            "web": {"port": 0},
        }
        for source in folders:
            (folder / source).mkdir()
            if prepare:
                prepare(folder / source)
        (folder / "config.yaml").write_text(yaml.safe_dump(config | settings))
        started, log = time.perf_counter(), folder / "daemon.log"
        with (
            log.open("w") as errors,
            subprocess.Popen([TITERWATCH, "run", folder / "config.yaml"], stderr=errors) as process,
        ):
            try:
                wait_for(lambda: "ready" in log.read_text() or process.poll() is not None, "the daemon", 300)
                if process.poll() is not None:
                    raise SystemExit(log.read_text())
                with closing(sqlite3.connect(folder / "state" / "journal.sqlite")) as journal:
                    yield Daemon(folder, journal, psutil.Process(process.pid), time.perf_counter() - started)
            finally:
                process.terminate()


def outputs_to(server: Influxd) -> dict:
    return {"influxdb": {"url": server.url, "database": "pat"}}


@contextmanager
def running_influxdb() -> Iterator[Influxd]:
    with scratch() as folder:
        server = Influxd(fetch_influxd(), folder).start()
        try:
            yield server
        finally:
            server.stop()


def points(server: Influxd, database: str = "pat") -> int:
    return sum(row["count"] for row in server.query("SELECT count(sample) FROM result", database))


def run(*words: object) -> None:
    subprocess.run(list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)


def spectra(count: int) -> list[bytes]:
    rng = np.random.default_rng()
    return [wire_text(raman_spectrum(5e5, rng)) for _ in range(count)]


def spread(delays: np.ndarray) -> str:
    return "median {:.1f} ms, 99% {:.1f} ms, worst {:.1f} ms".format(*np.percentile(delays, [50, 99, 100]) * 1e3)
