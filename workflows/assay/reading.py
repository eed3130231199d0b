"""An assay's reports for the files that a user names, as the daemon would give them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from titerwatch.core.assay.model import AssayModel
from titerwatch.core.assay.results import PlateReport
from titerwatch.core.assay.settings import Assay
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sheets.plate_maps import read_map
from titerwatch.workflows.predict import list_file_sets, read_file_set


def read_plates(assay: Assay, paths: Sequence[Path], settings: ReadSettings, failures: list[str]) -> list[PlateReport]:
    """Return a report for each plate in these files and folders. `failures` gains a message for each refusal."""
    model, aside = AssayModel(assay.model_file()), []
    if settings.plate_map:
        read_map(settings.plate_map, settings)  # so that a mistake in it is told once, and not for each plate
        aside = [settings.plate_map]
    file_sets = list_file_sets(model, paths, aside)
    if not file_sets:
        raise TiterwatchError(f"{paths[0]} holds no plates")
    reports = []
    for file_set in file_sets:
        measurements = read_file_set(model, file_set, settings, failures)
        spectra = [spectrum for spectrum in measurements if isinstance(spectrum, Spectrum)]
        for report in _named(model.predict(spectra), file_set.files[0]):
            if report.is_refused:
                failures.append(f"{report.name}: {report.evaluation.failures[0]}")
            else:
                reports.append(report)
    return reports


def _named(reports: Sequence[PlateReport], file: Path) -> Iterator[PlateReport]:
    """Yield each of a file's plates under the file's name and, if it has several, its own name or number."""
    file_name = str(file).encode(errors="replace").decode()  # a name may be no UTF-8
    names = [report.name for report in reports]
    for number, report in enumerate(reports, 1):
        own_name = report.name if report.name and names.count(report.name) == 1 else f"plate {number}"
        yield replace(report, name=file_name if len(reports) == 1 else f"{file_name}, {own_name}")
