"""A 30-day trend of a million simulated results, asked of a real daemon's page."""

import json
import time
import urllib.request
from pathlib import Path

import msgspec
import numpy as np
from harness import Drop, running_daemon

from titerwatch.daemon.journal.records import Marks, now
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.status import read_heartbeat
from titerwatch.drivers.simulators.vaccine_line import raman_spectrum, wire_text

COUNT, SPIKES, MONTH, MOST_SECONDS = 10**6, 20, 30 * 86400 * 10**6, 0.3


def fill(state: Path, values: np.ndarray, end: int) -> None:
    """With copies of the one real result."""
    with Journal.open(state) as journal, journal.transaction():
        [first] = journal.results()
        for number, value in enumerate(values.tolist()):
            result = msgspec.structs.replace(first, value=value, low=value - 2e4, high=value + 2e4)
            marks = Marks(end - MONTH + number * MONTH // COUNT, False, f"B{number // 50_000}", "")
            journal.add_result(first.measurement, "probe", first.model, result, marks)


def timed(url: str) -> tuple[float, dict]:
    started = time.perf_counter()
    with urllib.request.urlopen(url) as response:
        view = json.load(response)
    return time.perf_counter() - started, view


def main() -> bool:
    rng, end = np.random.default_rng(0), now()
    values = rng.normal(5e5, 1e4, COUNT)
    # Hours apart: of two spikes within one stretch, a pixel or two wide, the trend keeps the larger.
    spikes = np.arange(SPIKES) * (gap := COUNT // SPIKES) + rng.integers(gap // 10, gap, SPIKES)
    values[spikes] += rng.choice([-2e5, 2e5], SPIKES)
    with running_daemon("probe") as daemon:
        daemon.play([Drop(0, "probe", *daemon.stage([wire_text(raman_spectrum(5e5, rng))], ".txt"))])
        page = read_heartbeat(daemon.folder / "state").page
        daemon.process.suspend()  # the journal has one writer at a time
        try:
            fill(daemon.folder / "state", values, end)
        finally:
            daemon.process.resume()
        runs = [timed(f"{page}/api/trend?monitor=probe&analyte=titer&start={end - MONTH}&end={end}") for _ in range(9)]
        live = [timed(f"{page}/api/live")[0] for _ in range(9)]
    seconds, rows = [one for one, _ in runs], runs[0][1]["rows"]
    kept = len(set(values[spikes].tolist()) & {row[2] for row in rows})
    print(f"Trend of {COUNT} results: median {np.median(seconds) * 1e3:.0f} ms, worst {max(seconds) * 1e3:.0f} ms")
    print(f"  {len(rows)} points keep {kept} of {SPIKES} spikes. The rest of the page: {np.median(live) * 1e3:.0f} ms")
    return max(seconds) < MOST_SECONDS and kept == SPIKES
