"""The trainer's front door: from files to a model on disk."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.files import write_whole
from titerwatch.core.recipe import parse
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.units import conflict, unit_in
from titerwatch.drivers.formats import read_all
from titerwatch.drivers.settings import ReadSettings
from titerwatch.export.concentration import export_concentration
from titerwatch.export.destination import check_destination
from titerwatch.models.calibration import Calibration, calibrate
from titerwatch.models.dataset import build_dataset
from titerwatch.models.methods import method_named


class Training(NamedTuple):
    calibrations: list[Calibration]
    notes: list[str]


def train(
    files: Sequence[Path],
    out: Path,
    targets: Sequence[str],
    *,
    units: Sequence[str] = (),
    group: str | None = None,
    method: str = "auto",
    preprocess: str = "auto",
    axis_unit: str | None = None,
    value_unit: str | None = None,
    seed: int = 0,
    settings: ReadSettings | None = None,
    on_fit: Callable[[], object] = lambda: None,
) -> Training:
    """Fit, validate, export and check a model. `out` is replaced only when all of that has worked.

    `units` holds one unit for all targets, or one for each.
    """
    check_destination(out)
    if not targets:
        raise TiterwatchError("name the column to predict with --target; for images, give --task particles")
    if len(units) not in (0, 1, len(targets)):
        raise TiterwatchError(f"{len(units)} units for {len(targets)} targets: give --unit once, or once for each")
    each_unit = cycle([" ".join(unit.split()) or None for unit in units or [""]])
    recipe = None if preprocess.strip().lower() == "auto" else parse(preprocess)
    chosen = method_named(method)
    axis_unit, value_unit = _known_unit(axis_unit, "--axis-unit"), _known_unit(value_unit, "--value-unit")
    spectra = [_with_units(one, axis_unit, value_unit) for file in files for one in read_all(Spectrum, file, settings)]
    try:
        data = build_dataset(spectra, list(zip(targets, each_unit, strict=False)), group, recipe or ())
        calibrations = calibrate(data, chosen, recipe, seed, on_fit)
    except TiterwatchError as error:
        raise TiterwatchError(f"{', '.join(map(str, files))}: {error}") from error
    write_whole(out, export_concentration(data, calibrations))
    return Training(calibrations, data.notes)


def _known_unit(text: str | None, option: str) -> str | None:
    if text is not None and unit_in(text) is None:
        raise TiterwatchError(f"{option} {text}: use cm-1, nm, um, eV, pixel, counts, absorbance or transmittance")
    return text and unit_in(text)


def _with_units(spectrum: Spectrum, axis_unit: str | None, value_unit: str | None) -> Spectrum:
    for stated, given in ((spectrum.axis_unit, axis_unit), (spectrum.value_unit, value_unit)):
        if conflict(stated, given):
            raise TiterwatchError(f"{spectrum.sample} is in {stated}, but the options say {given}")
    return replace(spectrum, axis_unit=spectrum.axis_unit or axis_unit, value_unit=spectrum.value_unit or value_unit)
