"""From a file's rename to the moment when another process can read its result from the journal."""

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

import numpy as np

from titerwatch.drivers.simulators.vaccine_line import raman_spectrum, wire_text

RATE, FILES, BACKLOG = 50, 1500, 3000
CONFIG = """
state: state
sources: {probe: {driver: folder, path: incoming}}
monitors: {line: {sources: [probe], model: model.onnx}}
web: {port: 0}
"""


@contextmanager
def running_daemon(folder: Path, model: Path) -> Iterator[sqlite3.Connection]:
    (folder / "incoming").mkdir()
    (folder / "config.yaml").write_text(CONFIG)
    shutil.copy(model, folder / "model.onnx")
    command = [Path(sys.executable).with_name("titerwatch"), "run", folder / "config.yaml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            if "ready" not in (line := daemon.stderr.readline()):
                raise SystemExit(line)
            with closing(sqlite3.connect(folder / "state" / "journal.sqlite")) as journal:
                yield journal
        finally:
            daemon.terminate()


def play(files: list[Path], incoming: Path, journal: sqlite3.Connection, rate: float) -> tuple[np.ndarray, float]:
    """Rename files into place at `rate`. Return each one's delay, and the seconds that all of it took."""
    count = "SELECT coalesce(max(id), 0) FROM results"
    before, started, sent, seen = journal.execute(count).fetchone()[0], time.perf_counter(), [], []
    while len(seen) < len(files):
        while len(sent) < len(files) and time.perf_counter() >= started + len(sent) / rate:
            sent.append(time.perf_counter())
            files[len(sent) - 1].rename(incoming / files[len(sent) - 1].name)
        stored = journal.execute(count).fetchone()[0] - before
        seen += [time.perf_counter()] * (stored - len(seen))
        time.sleep(0.0005)
    return np.subtract(seen, sent), seen[-1] - started


def main() -> bool:
    rng = np.random.default_rng()
    with tempfile.TemporaryDirectory(dir=".") as name:  # a real disk, where /tmp may be memory
        folder = Path(name).absolute()
        files = [folder / f"{number:05}.txt" for number in range(FILES + BACKLOG)]
        for file in files:
            file.write_bytes(wire_text(raman_spectrum(5e5, rng)))
        subprocess.run(["sync"], check=True)  # or the journal's first commits would wait for these files
        with running_daemon(folder, resources.files("titerwatch.daemon.demo") / "raman.onnx") as journal:
            delays, _ = play(files[:FILES], folder / "incoming", journal, RATE)
            _, seconds = play(files[FILES:], folder / "incoming", journal, np.inf)
    median, tail, worst = np.percentile(delays, [50, 99, 100]) * 1e3
    print(f"File to stored result, {RATE} a second: median {median:.1f} ms, 99% {tail:.1f} ms, worst {worst:.1f} ms")
    print(f"A burst of {BACKLOG} files: {BACKLOG / seconds:.0f} stored a second")
    return tail < 25
