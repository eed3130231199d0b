"""Simulated files to try the commands on."""

from datetime import datetime
from pathlib import Path

import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.drivers.simulators import slim_camera as camera
from titerwatch.drivers.simulators import vaccine_line as line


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
    if existing := [path for path in files if path.exists()]:
        raise TiterwatchError(f"{existing[0]} already exists; choose another folder")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return list(dict.fromkeys(folder / path.relative_to(folder).parts[0] for path in files))
