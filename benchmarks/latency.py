"""Simulated text spectra, from a file's rename to its stored result."""

import time

import numpy as np
from harness import Drop, running_daemon, spread

from titerwatch.drivers.simulators.vaccine_line import raman_spectrum, wire_text

RATE, FILES, BACKLOG = 50, 1500, 3000


def spectra(count: int) -> list[bytes]:
    rng = np.random.default_rng()
    return [wire_text(raman_spectrum(5e5, rng)) for _ in range(count)]


def main() -> bool:
    with running_daemon("probe") as daemon:
        files = daemon.stage(spectra(FILES + BACKLOG), ".txt")
        delays = daemon.play([Drop(number / RATE, "probe", file) for number, file in enumerate(files[:FILES])])["probe"]
        started = time.perf_counter()
        daemon.play([Drop(0, "probe", file) for file in files[FILES:]])
        seconds = time.perf_counter() - started
    print(f"File to stored result, {RATE} a second: {spread(delays)}")
    print(f"A burst of {BACKLOG} files: {BACKLOG / seconds:.0f} stored a second")
    return np.percentile(delays, 99) < 0.025
