"""Simulated text spectra, from a file's rename to its stored result."""

import numpy as np
from harness import Drop, running_daemon, spectra, spread

RATE, FILES = 50, 1500


def main() -> bool:
    with running_daemon("probe") as daemon:
        files = daemon.stage(spectra(FILES), ".txt")
        delays = daemon.play([Drop(number / RATE, "probe", file) for number, file in enumerate(files)])["probe"]
    print(f"File to stored result, {RATE} a second: {spread(delays)}")
    return np.percentile(delays, 99) < 0.025
