"""A new file's delay in a folder of 200,000 old ones: while they are being read, and beside an empty folder's."""

import os
import time

import numpy as np
from harness import Drop, running_daemon, spread

from titerwatch.drivers.simulators.vaccine_line import raman_spectrum, wire_text

OLD_FILES, NEW_FILES, RATE = 200_000, 200, 10


def fill(folder):
    for number in range(OLD_FILES):
        (path := folder / f"old{number}.txt").write_text(f"1 {number}\n2 2\n3 3\n")
        os.utime(path, (1e9 + number,) * 2)


def main() -> bool:
    rng, medians = np.random.default_rng(), []
    for words, prepare in ("An empty folder", None), (f"{OLD_FILES:,} old files", fill):
        with running_daemon("probe", prepare=prepare) as daemon:
            started = time.perf_counter()
            files = daemon.stage([wire_text(raman_spectrum(5e5, rng)) for _ in range(NEW_FILES)], ".txt")
            first = daemon.play([Drop(0, "probe", files[0])])["probe"][0]
            delays = daemon.play([Drop(number / RATE, "probe", file) for number, file in enumerate(files)])["probe"]
            [(read,)] = daemon.journal.execute("SELECT count(*) FROM measurements WHERE file LIKE 'old%'")
            rate = read / (time.perf_counter() - started)
            print(
                f"{words}: the first new file took {first:.2f} s, then {spread(delays)}; {rate:.0f} old ones a second"
            )
            medians.append(np.median(delays))
    return bool(medians[1] < 0.025)
