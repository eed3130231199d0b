"""Simulated files to try the commands on."""

import os
import time
from datetime import datetime
from pathlib import Path

import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.drivers.simulators import slim_camera as camera
from titerwatch.drivers.simulators import vaccine_line as line

RUN_TITERS = np.r_[np.full(110, 5e5), np.linspace(5e5, 3.5e5, 40)]  # a minute apart


def write_examples(folder: Path, seed: int = 0) -> list[Path]:
    """Write training data for each instrument, and a file of each to predict. Returns what `folder` gains."""
    rng = np.random.default_rng(seed)
    wells = {f"A{column:02}": line.absorbance_spectrum(5e5, rng) for column in (1, 2, 3)}
    field = camera.scene(512, {"clump": 30, "filament": 15}, rng)
    raman, absorbance = line.dilution_study(rng)
    files = {
        folder / "simulated-raman.csv": raman,
        folder / "simulated-absorbance.csv": absorbance,
        folder / "simulated-probe.txt": line.wire_text(line.raman_spectrum(5e5, rng)),
        folder / "simulated-plate.csv": line.mars_scan(wells, datetime.now().astimezone()),
        folder / "simulated-field.tif": camera.as_tiff(camera.frames(field.phase, rng)),
        **camera.cultures(folder / "simulated-cultures", rng),
    }
    files |= _folder_and_sheet(folder, rng)
    run = [line.wire_text(line.raman_spectrum(titer, rng)) for titer in RUN_TITERS]
    files |= (timed := {folder / "simulated-run" / f"reading-{n:03}.txt": one for n, one in enumerate(run, start=1)})
    if existing := [path for path in files if path.exists()]:
        raise TiterwatchError(f"{existing[0]} already exists; choose another folder")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    for minutes_ago, path in enumerate(reversed(timed)):
        os.utime(path, (time.time() - 60 * minutes_ago,) * 2)
    return list(dict.fromkeys(folder / path.relative_to(folder).parts[0] for path in files))


def _folder_and_sheet(folder: Path, rng: np.random.Generator) -> dict[Path, bytes]:
    """Training data as a lab has them: a file for each sample, and the assays in a sheet."""
    titers = {f"S{number:02}": titer for number, titer in enumerate(rng.uniform(1e5, line.TOP_TITER, 40), start=1)}
    rows = "".join(f"{name},{titer * rng.normal(1, line.PIPETTING_ERROR):.0f}\n" for name, titer in titers.items())
    return {
        folder / "simulated-spectra" / f"{name}.txt": line.wire_text(line.raman_spectrum(titer, rng))
        for name, titer in titers.items()
    } | {folder / "simulated-lab.csv": f"sample,titer (PFU/mL)\n{rows}".encode()}
