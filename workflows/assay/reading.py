"""An assay's reports for the files that a user names, as the daemon would give them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from titerwatch.core.assay.model import AssayModel
from titerwatch.core.assay.results import PlateReport
from titerwatch.core.assay.settings import Assay
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sheets.plate_maps import read_map
from titerwatch.workflows.predict import list_file_sets, read_file_set


class Plates(NamedTuple):
    """The plates that were read, and what their user should know besides."""

    reports: list[PlateReport]
    notes: list[str]


def read_plates(assay: Assay, paths: Sequence[Path], settings: ReadSettings, failures: list[str]) -> Plates:
    """Return a report for each plate in these files and folders. `failures` gains a message for each refusal."""
    model, map_file = AssayModel(assay.model_file()), settings.plate_map
    if map_file:
        read_map(map_file, settings)  # first, so that a mistake in it is told only once
    file_sets = list_file_sets(model, paths, aside=[map_file] if map_file else [])
    if not file_sets:
        raise TiterwatchError(f"{paths[0]} holds no plates")
    plates = Plates([], [])
    for file_set in file_sets:
        file_name = str(file_set.files[0]).encode(errors="replace").decode()  # a name may be no UTF-8
        measurements = read_file_set(model, file_set, settings, failures)
        spectra = [spectrum for spectrum in measurements if isinstance(spectrum, Spectrum)]
        for report in _named(model.predict(spectra), file_name):
            if report.is_refused:
                failures.append(f"{report.name}: {report.evaluation.failures[0]}")
            else:
                plates.reports.append(report)
                plates.notes.extend(f"{report.name}: {note}" for note in report.evaluation.notes)
    return plates


def _named(reports: Sequence[PlateReport], file_name: str) -> Iterator[PlateReport]:
    """Yield each of a file's plates under the file's name and, if it has several, its own name or number."""
    names = [report.name for report in reports]
    for number, report in enumerate(reports, 1):
        own_name = report.name if report.name and names.count(report.name) == 1 else f"plate {number}"
        yield replace(report, name=file_name if len(reports) == 1 else f"{file_name}, {own_name}")
