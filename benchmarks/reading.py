"""Reading simulated files, beside the general-purpose readers that a user's script would call."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_seconds, report

from titerwatch.drivers.formats import read
from titerwatch.drivers.simulators.examples import write_examples
from titerwatch.drivers.simulators.vaccine_line import absorbance_spectrum, mars_scan

REPEATS = 10


def main() -> bool:
    rng = np.random.default_rng()
    wells = {f"{row}{column:02}": absorbance_spectrum(5e5, rng) for row in "ABCDEFGH" for column in range(1, 13)}
    with tempfile.TemporaryDirectory() as name:
        table, _, text, plate, *_ = write_examples(Path(name))
        plate.write_bytes(mars_scan(wells, datetime.now(UTC)))
        jobs = {
            "two-column text, 3,194 points": (text, {"sep": "\t", "skiprows": 1}, None),
            "a MARS scan, 96 wells of 781": (plate, {"sep": ",", "skiprows": 5}, range(2, 783)),
            "a wide table, 125 rows of 3,194": (table, {"sep": ",", "skiprows": 1}, range(3, 3197)),
        }
        for job, (path, layout, columns) in jobs.items():
            readers = {
                "titerwatch": lambda path=path: read(path),
                "pandas": lambda path=path, layout=layout: pd.read_csv(path, header=None, **layout),
                "numpy": lambda path=path, layout=layout, columns=columns: np.loadtxt(
                    path, delimiter=layout["sep"], skiprows=layout["skiprows"], usecols=columns
                ),
            }
            repeated = {name: lambda run=run: [run() for _ in range(REPEATS)] for name, run in readers.items()}
            report(f"Read {job}", best_seconds(repeated), per=REPEATS)
    return True
