"""Gives the spectrum of a well what a plate map says about that well."""

from dataclasses import replace
from pathlib import Path

from titerwatch.core.assay.plates import OWN_PLATE
from titerwatch.core.concentration.dilution import read_factor
from titerwatch.core.errors import NotReadyError
from titerwatch.core.samples.pairing import PLATE_COLUMNS, identify
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import NAMED_BY, cell, column_key
from titerwatch.core.text.roles import role_in
from titerwatch.drivers.describing.side_files import side_file
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sheets.plate_maps import mapped_plates, read_map
from titerwatch.drivers.tables.headings import SAMPLE_COLUMNS


def with_plate_map(spectrum: Spectrum, path: Path, settings: ReadSettings) -> Spectrum:
    """Return a spectrum with the sample, role, dilution and other columns that the map gives its well.

    A well that the map leaves out is empty. A spectrum that is of no well stays as it is.
    """
    plate_map = side_file("plate_map", path, settings, read_map)
    well = identify(spectrum.sample, spectrum.metadata)
    if not well.is_well:
        return spectrum
    plates = {plate for rows in plate_map.values() for row in rows for plate in mapped_plates(row)}
    if plates and not plates & well.scopes:
        raise NotReadyError(f"waits for its `plate_map`, which has no plate {' or '.join(sorted(well.scopes))}")
    rows = [row for row in plate_map.get(well.name, []) if not mapped_plates(row) or mapped_plates(row) & well.scopes]
    cells = {
        heading.lower(): text
        for row in rows
        for heading, text in row.cells.items()
        if text and column_key(heading) != "well"
    }
    sample = cell(cells, *SAMPLE_COLUMNS)
    role = role_in(cell(cells, "type", "sample type", "content")) or role_in(sample) or spectrum.role
    role = role if rows else "empty"
    # `sample` is left unsaid, since an assay takes a well with a concentration and no stated role for a standard.
    metadata = {**spectrum.metadata, **({} if role == "sample" else {"role": role}), **cells}
    if plates:
        metadata[OWN_PLATE] = cell(spectrum.metadata, *PLATE_COLUMNS)
    if sample:
        metadata[NAMED_BY] = "plate map"
    dilution = read_factor(cell(cells, "dilution")) or spectrum.dilution
    return replace(spectrum, sample=sample or spectrum.sample, metadata=metadata, dilution=dilution)
