"""Reading each format, beside the fastest library for it. The peers are told the layout, which titerwatch finds."""

import io
import os
import tempfile
from contextlib import redirect_stdout
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import brukeropus
import jcamp
import numpy as np
import openreadout
import pandas as pd
import wdf
from renishawWiRE import WDFReader
from spcfile import SPCFile
from timing import best_seconds, report

from titerwatch.drivers.formats import read
from titerwatch.drivers.simulators.examples import write_examples
from titerwatch.drivers.simulators.vaccine_line import absorbance_spectrum, mars_scan

REAL = Path(os.environ.get("TITERWATCH_SHARED", Path(__file__).parents[2] / "shared")) / "formats"
REPEATS = 10


def text_peers(sep, skip, columns=None, decimal="."):
    peers = {"pandas": partial(pd.read_csv, header=None, sep=sep, skiprows=skip, decimal=decimal, encoding="latin-1")}
    numpy = partial(np.loadtxt, delimiter=sep, skiprows=skip, usecols=columns, encoding="latin-1")
    return peers | ({"numpy": numpy} if decimal == "." else {})


def with_renishaw(path):
    with wdf.Wdf(str(path)) as file:
        return [file.spectrum(number) for number in range(file.hdr.ncollected)], file.xlist()


def with_wire(path):
    with redirect_stdout(io.StringIO()):
        WDFReader(path).close()


def with_openreadout(path):
    with openreadout.File(path) as file:
        return file.read_table(0)


WDF, PLATE = {"renishaw-wdf": with_renishaw, "renishawWiRE": with_wire}, {"openreadout": with_openreadout}
REAL_FILES = {
    "wdf/sp.wdf": WDF,
    "wdf/line.wdf": WDF,
    "opus/test_opus.0": {"brukeropus": brukeropus.read_opus},
    "spc/LabRam-1.spc": {"spcfile": SPCFile},
    "jcamp/isopropanol_ASDF.jdx": {"jcamp": jcamp.readfile},
    "jcamp/tannic_acid.jdx": {"jcamp": jcamp.readfile},
    "wire_txt/laser.txt": text_peers("\t", 0),
    "horiba_txt/serie190214-1.txt": text_peers("\t", 38),
    "bwtek_txt/PST10_iR532_Probe_100_3000msx7.txt": text_peers(";", 89, decimal=","),
    "wasatch_csv/Silicon.csv": text_peers(",", 61),
    "bmg/16-03-03 16-54-03 472 ABS 384 QC.csv": PLATE,
    "bmg/rw_data.csv": PLATE,
    "gen5/240307_114129_BNCH654563_spectralScan_example01.txt": PLATE,
    "softmax/ACSINS_absorbance_timeformat_spectrum.txt": PLATE,
    "tecan/example_absorbance.csv": {"pandas": partial(pd.read_csv, skiprows=1, nrows=24)},
}


def timed(job, path, peers):
    readers = {"titerwatch": read} | peers
    seconds = best_seconds({name: lambda run=run: [run(path) for _ in range(REPEATS)] for name, run in readers.items()})
    report(f"Read {job}", seconds, per=REPEATS)
    return {name: value / seconds["titerwatch"] for name, value in seconds.items()}


def main() -> bool:
    rng = np.random.default_rng()
    wells = {f"{row}{column:02}": absorbance_spectrum(5e5, rng) for row in "ABCDEFGH" for column in range(1, 13)}
    with tempfile.TemporaryDirectory() as name:
        table, _, text, plate, *_ = write_examples(Path(name))
        plate.write_bytes(mars_scan(wells, datetime.now(UTC)))
        timed("simulated two-column text, 3,194 points", text, text_peers("\t", 1))
        timed("a simulated table, 125 rows of 3,194", table, text_peers(",", 1, range(3, 3197)))
        scan = timed("a simulated MARS scan, 96 wells of 781", plate, text_peers(",", 5, range(2, 783)))
    ratios = [timed(name, REAL / name, peers) for name, peers in REAL_FILES.items() if REAL.is_dir()]
    return scan["pandas"] >= 2 and all(one.get("brukeropus", 1) >= 1 / 1.5 for one in ratios)  # the one that is wrapped
