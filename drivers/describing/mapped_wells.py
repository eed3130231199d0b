"""Gives the spectrum of a well what a plate map says about that well."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from titerwatch.core.assay.plates import OWN_PLATE, ByPlate
from titerwatch.core.concentration.dilution import read_factor
from titerwatch.core.errors import NotReadyError
from titerwatch.core.measurement import Measurement
from titerwatch.core.samples.pairing import PLATE_COLUMNS, identify
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import NAMED_BY, cell, column_key
from titerwatch.core.text.roles import role_in
from titerwatch.drivers.describing.side_files import side_file
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sheets.plate_maps import mapped_plates, read_map
from titerwatch.drivers.sheets.sheet import Row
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
    if plates:
        own_plate = cell(spectrum.metadata, *PLATE_COLUMNS)
        spectrum = replace(spectrum, metadata={**spectrum.metadata, OWN_PLATE: own_plate})
    return _as_mapped(spectrum, _rows_for(plate_map.get(well.name, []), well.scopes))


def with_unread_wells(measurements: Sequence[Measurement], settings: ReadSettings) -> Sequence[Measurement]:
    """Return a whole file's measurements, and a spectrum with no values for each mapped well that a plate lacks.

    An assay thus treats such a well as one that says `Invalid`, and no sample or control is dropped unseen.
    """
    if not settings.plate_map:
        return measurements
    wells = [well for well in measurements if isinstance(well, Spectrum) and "well" in well.metadata]
    if not wells:
        return measurements
    plate_map = side_file("plate_map", settings.plate_map, settings, read_map)
    after: dict[Measurement, list[Spectrum]] = {
        plate.items[-1]: list(_unread_wells(plate.items, plate_map, settings.dilution))
        for plate in ByPlate().bundles({"": wells}, None)
    }
    return [spectrum for measurement in measurements for spectrum in (measurement, *after.get(measurement, ()))]


def _unread_wells(
    plate: Sequence[Spectrum], plate_map: Mapping[str, Sequence[Row]], dilution: float | None
) -> Iterator[Spectrum]:
    """Yield spectra like those of a plate's last well, but with no values, for each mapped well that it lacks."""
    read = {spectrum.metadata["well"] for spectrum in plate}
    scopes = frozenset[str]().union(*(mapped_plates(Row("", dict(spectrum.metadata))) for spectrum in plate))
    last_well = plate[-1].metadata["well"]
    of_a_well = {"role", "content", NAMED_BY, *_cells(_rows_for(plate_map.get(last_well, []), scopes))}
    templates = [spectrum for spectrum in plate if spectrum.metadata["well"] == last_well]
    for well, template in product((well for well in plate_map if well not in read), templates):
        of_plate = {heading: text for heading, text in template.metadata.items() if heading not in of_a_well}
        unread = replace(
            template,
            sample=well,
            values=np.full(len(template.axis), np.nan),
            position=f"{template.position} lacks {well}",
            metadata=of_plate | {"well": well},
            dilution=dilution,
        )
        if (mapped := _as_mapped(unread, _rows_for(plate_map[well], scopes))).role != "empty":
            yield mapped


def _rows_for(rows: Sequence[Row], scopes: frozenset[str]) -> list[Row]:
    """Return those of a well's rows that are for any plate, or for the one that has these keys."""
    return [row for row in rows if not mapped_plates(row) or mapped_plates(row) & scopes]


def _cells(rows: Sequence[Row]) -> dict[str, str]:
    """Return the columns that these rows give their well."""
    return {
        heading.lower(): text
        for row in rows
        for heading, text in row.cells.items()
        if text and column_key(heading) != "well"
    }


def _as_mapped(spectrum: Spectrum, rows: Sequence[Row]) -> Spectrum:
    """Return a well's spectrum with what these rows of the map say. With no row, the well is empty."""
    cells = _cells(rows)
    sample = cell(cells, *SAMPLE_COLUMNS)
    role = role_in(cell(cells, "type", "sample type", "content")) or role_in(sample) or spectrum.role
    role = role if rows else "empty"
    # `sample` is left unsaid, since an assay takes a well with a concentration and no stated role for a standard.
    metadata = {**spectrum.metadata, **({} if role == "sample" else {"role": role}), **cells}
    if sample:
        metadata[NAMED_BY] = "plate map"
    dilution = read_factor(cell(cells, "dilution")) or spectrum.dilution
    return replace(spectrum, sample=sample or spectrum.sample, metadata=metadata, dilution=dilution)
