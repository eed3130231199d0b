"""Simulated files to try the commands on."""

import os
import time
from datetime import datetime
from pathlib import Path

import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.drivers.simulators import slim_camera as camera
from titerwatch.drivers.simulators import vaccine_line as line
from titerwatch.drivers.simulators.culture import culture_files
from titerwatch.drivers.simulators.fed_batch import fed_batch_files

SET_POINT = 5e5  # PFU/mL
# A run that holds its set point, and then falls.
RUN_TITERS = np.concatenate([np.full(110, SET_POINT), np.linspace(SET_POINT, 3.5e5, 40)])
RUN_INTERVAL_SECONDS = 60
LAB_SAMPLES = 40


def write_examples(folder: Path, seed: int = 0) -> list[Path]:
    """Write training data for each instrument, a file of each to predict, and a run to chart.

    Return the files and subfolders that `folder` gains. Nothing is written if any of the files exists.
    """
    rng = np.random.default_rng(seed)
    files = _instrument_files(folder, rng) | _spectra_and_lab_sheet(folder, rng)
    run_files = {
        folder / "simulated-run" / f"reading-{number:03}.txt": line.wire_text(line.raman_spectrum(titer, rng))
        for number, titer in enumerate(RUN_TITERS, start=1)
    }
    files |= run_files
    _write_new(files)
    for readings_ago, path in enumerate(reversed(run_files)):  # these files have no time but their own
        acquired = time.time() - RUN_INTERVAL_SECONDS * readings_ago
        os.utime(path, (acquired, acquired))
    return _top_entries(folder, files)


def write_culture(folder: Path, seed: int = 0) -> list[Path]:
    """Write batches of a culture that end now, with their lab sheets, and return the files."""
    contents = culture_files(datetime.now().astimezone(), np.random.default_rng(seed))
    files = {folder / name: content for name, content in contents.items()}
    _write_new(files)
    return list(files)


def write_fed_batch(folder: Path, seed: int = 0) -> list[Path]:
    """Write golden fed-batches and some that go wrong. Return the files and subfolders that `folder` gains."""
    contents = fed_batch_files(datetime.now().astimezone().replace(microsecond=0), np.random.default_rng(seed))
    files = {folder / name: content for name, content in contents.items()}
    _write_new(files)
    return _top_entries(folder, files)


def _top_entries(folder: Path, files: dict[Path, bytes]) -> list[Path]:
    """Return those of the files that lie in `folder` itself, and the subfolders that have the others."""
    return [folder / name for name in dict.fromkeys(path.relative_to(folder).parts[0] for path in files)]


def _write_new(files: dict[Path, bytes]) -> None:
    """Write each file's content; or nothing, if any of the files exists."""
    for path in files:
        if path.exists():
            raise TiterwatchError(f"{path} already exists; choose another folder")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def _instrument_files(folder: Path, rng: np.random.Generator) -> dict[Path, bytes]:
    """Return, by path, a training set and one measurement for each of the probe, the plate reader and the camera."""
    wells = {well: line.absorbance_spectrum(SET_POINT, rng) for well in ("A01", "A02", "A03")}
    field = camera.scene(512, {"clump": 30, "filament": 15}, rng)
    study = line.dilution_study(rng)
    return {
        folder / "simulated-raman.csv": study.raman,
        folder / "simulated-absorbance.csv": study.absorbance,
        folder / "simulated-probe.txt": line.wire_text(line.raman_spectrum(SET_POINT, rng)),
        folder / "simulated-plate.csv": line.mars_scan(wells, datetime.now().astimezone()),
        folder / "simulated-field.tif": camera.as_tiff(camera.frames(field.phase, rng)),
        **camera.cultures(folder / "simulated-cultures", rng),
    }


def _spectra_and_lab_sheet(folder: Path, rng: np.random.Generator) -> dict[Path, bytes]:
    """Return, by path, training data as a lab has them: a file for each sample, and the assays in a sheet."""
    titers = rng.uniform(1e5, line.TOP_TITER, LAB_SAMPLES)
    samples = {f"S{number:02}": titer for number, titer in enumerate(titers, start=1)}
    rows = "".join(f"{name},{titer * rng.normal(1, line.PIPETTING_ERROR):.0f}\n" for name, titer in samples.items())
    files = {
        folder / "simulated-spectra" / f"{name}.txt": line.wire_text(line.raman_spectrum(titer, rng))
        for name, titer in samples.items()
    }
    files[folder / "simulated-lab.csv"] = f"sample,titer (PFU/mL)\n{rows}".encode()
    return files
