"""Text exports of Molecular Devices' SoftMax Pro: endpoints, kinetic runs and scans, as plates or as columns."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import value_unit_in
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.plates.reads import NO_WELLS, Plate, seconds_in, spectra_of
from titerwatch.drivers.plates.signals import Channel, Signal, plates_of
from titerwatch.drivers.plates.unlettered import Snapshots, column_groups, snapshots_below
from titerwatch.drivers.plates.wells import INVALID, marked_value, well_in
from titerwatch.drivers.tables.table import Table
from titerwatch.drivers.tables.times import Moment

NAME = "Molecular Devices SoftMax Pro"
_BLOCK_COUNT = re.compile(r"##blocks= *(\d{1,6})")
_PLATE_LINE = re.compile(r"plate:.{1,200}(?:plate|time)format")
# Where a plate's line has these, counted from the field that says `Raw` or `Reduced`.
_WAVELENGTHS, _FIRST_ROW_OF_ABSORBANCE, _FIRST_ROW_OF_OTHERS = 9, 13, 22
_FIELDS = 40


class _Settings(NamedTuple):
    """What a plate's first line says."""

    name: str
    kind: str  # endpoint, kinetic, spectrum or well scan
    unit: str | None
    wavelengths: list[float]
    rows: range  # of the plate, that were read; empty if the line does not say
    is_reduced: bool


def recognises(document: Document) -> bool:
    """Return whether the top of the text has SoftMax Pro's count of blocks, or the first line of one of its plates."""
    head = document.table.head
    return "##blocks=" in head or ("format" in head and bool(_PLATE_LINE.search(head)))


def proves_finished(document: Document) -> bool:
    """Return False: another block can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each well and cycle of each plate. Reduced data is read only where there is no other."""
    table = document.table
    rows = np.flatnonzero(table.filled > table.numeric).tolist()
    starts = [table.line(row).lower() for row in rows]
    ends = [row for row, start in zip(rows, starts, strict=True) if start.startswith("~end")]
    stated = _BLOCK_COUNT.search(table.head)
    if stated and len(ends) < int(stated[1]) and not starts[-1].startswith("original filename"):
        raise NotReadyError(f"is cut short: {len(ends)} of its {stated[1]} blocks are whole")
    plates: list[Plate] = []
    for row, start in zip(rows, starts, strict=True):
        if not _PLATE_LINE.match(start):
            continue
        end = next((end for end in ends if end > row), None)
        if end is None:
            raise NotReadyError("is cut short: its last plate has no ~End")
        settings = _settings(table, row)
        metadata = {"plate": settings.name} | ({"stage": "reduced"} if settings.is_reduced else {})
        plates += plates_of(list(_signals(table, range(row + 1, end), settings)), Moment(), metadata)
    if not plates:
        raise UnreadableError(f"{NO_WELLS}; add the plates to the export")
    return spectra_of(document.stem, plates)


def _settings(table: Table, row: int) -> _Settings:
    """Return the settings in a plate's first line. Fluorescence has one more before the stage, and more after it."""
    cells = table.row(row, _FIELDS)
    cells = cells[next(place for place, cell in enumerate(cells) if cell) :] + [""] * _FIELDS
    _, name, _, _, kind, mode, *rest = cells
    if kind.lower() not in ("endpoint", "kinetic", "spectrum", "well scan"):
        raise UnreadableError(f"line {table.line_of(row)}: a read of the kind {kind[:40]!r} is not supported")
    fields = rest[1:] if rest[0].upper() in ("TRUE", "FALSE") else rest
    unit = value_unit_in(f"{mode} {fields[0]}") or ("fluorescence" if "resolved" in mode.lower() else None)
    at = _FIRST_ROW_OF_ABSORBANCE if mode.lower() == "absorbance" else _FIRST_ROW_OF_OTHERS
    first, count = (int(text) if re.fullmatch(r"\d\d?", text) else 0 for text in fields[at : at + 2])
    wavelengths = [float(text) or math.nan for text in re.findall(r"\d{1,4}", fields[_WAVELENGTHS])]
    rows = range(first - 1, first - 1 + count) if first else range(0)
    return _Settings(name, kind.lower(), unit, wavelengths, rows, is_reduced=fields[0].lower() == "reduced")


def _signals(table: Table, span: range, settings: _Settings) -> Iterator[Signal]:
    """Yield a signal for each wavelength of the plate in these rows, or one for its scan."""
    if not span:
        return
    reads = _as_columns(table, span) if any(map(well_in, table.row(span[0], 6))) else _as_plates(table, span, settings)
    if len(reads) == 1 and len(settings.wavelengths) > 1 and not settings.is_reduced and settings.kind != "spectrum":
        reads = _split(reads[0], len(settings.wavelengths))
    has_wavelengths = len(settings.wavelengths) == len(reads) and not (settings.is_reduced and len(reads) > 1)
    for number, (wells, keys, values) in enumerate(reads):
        channel = Channel(
            f"Lm{number + 1}", settings.unit, settings.wavelengths[number] if has_wavelengths else math.nan
        )
        if settings.kind == "well scan":
            yield Signal(channel, wells, _mean_of_spots(values)[None, :, None])
        elif settings.kind == "endpoint" or not any(keys):
            if len(values) > 1:
                raise UnreadableError(f"has more values below line {table.line_of(span[0])} than its wavelengths give")
            yield Signal(channel, wells, values[:, :, None])
        elif settings.kind == "spectrum":
            yield Signal(channel, wells, values.T[None], scanned=table.notation_of_labels.numbers(keys))
        else:
            measured = np.flatnonzero((values > INVALID).any(axis=1))  # an aborted run lists all its planned cycles
            yield Signal(channel, wells, values[measured, :, None], [seconds_in(keys[cycle]) for cycle in measured])


def _mean_of_spots(values: Floats) -> Floats:
    """Return each well's mean over the spots that were read, from (spots, wells). One marked spot marks its well."""
    with np.errstate(invalid="ignore"):
        means = np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)
    return np.where((values == INVALID).any(axis=0), INVALID, means)


def _split(read: Snapshots, parts: int) -> list[Snapshots]:
    """Return the reads of several wavelengths that stand one below the other."""
    size, rest = divmod(len(read.keys), parts)
    if rest or not size:
        raise UnreadableError(f"has a plate whose {len(read.keys)} reads do not fit its {parts} wavelengths")
    starts = range(0, len(read.keys), size)
    return [Snapshots(read.wells, read.keys[at : at + size], read.values[at : at + size]) for at in starts]


def _as_plates(table: Table, span: range, settings: _Settings) -> list[Snapshots]:
    """Return the grids of each wavelength, side by side. A second row of numbers starts the reduced data."""
    header = span[0]
    groups = column_groups(table.row(header))
    if not groups:
        raise UnreadableError(f"line {table.line_of(header)} has neither wells nor the numbers of a plate's columns")
    numbers = table.row(header)[groups[0].start : groups[0].stop]
    repeats = (row for row in span[1:] if table.row(row, groups[0].stop)[groups[0].start - 1 :] == ["", *numbers])
    return snapshots_below(table, header, next(repeats, span.stop), groups, settings.rows)


def _as_columns(table: Table, span: range) -> list[Snapshots]:
    """Return the values under each run of wells' names. A row of names with no temperature starts the reduced data."""
    headings = table.row(span[0])
    groups: list[dict[str, int]] = [{}]  # the column of each well
    for column, heading in enumerate(headings):
        if well := well_in(heading):
            if well in groups[-1]:
                groups.append({})
            groups[-1][well] = column
    first = min(groups[0].values())
    if others := [heading for heading in headings[first:] if heading and not well_in(heading)]:
        raise UnreadableError(f"line {table.line_of(span[0])}: {others[0][:40]!r} is no well")
    rows = []
    for row in span[1:]:
        if table.cell(row, first) != headings[first]:
            rows.append(row)
        elif not table.cell(row, first - 1):
            break
    series = np.array(rows, np.intp)
    keys = table.column(series, max(0, first - 2))

    def values(columns: dict[str, int]) -> Floats:
        """Return the values in these columns, (rows, wells)."""
        cell_rows, cell_columns = np.broadcast_arrays(series[:, None], np.array(list(columns.values())))
        return table.numbers_at(cell_rows, cell_columns, marked_value)

    return [Snapshots(list(columns), keys, values(columns)) for columns in groups]
