"""Text from Ocean's OceanView, SpectraSuite and Jaz: settings, and then columns or a series below a mark."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import unit_in
from titerwatch.drivers.files.limits import check_axis, check_count
from titerwatch.drivers.files.positions import series_labels
from titerwatch.drivers.formats import column_table, two_column
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.facts import exposure_in, facts_in
from titerwatch.drivers.tables.table import HEAD_ROWS, Table

NAME = "Ocean OceanView, SpectraSuite and Jaz text"
_BEGIN, _END = ">>>>>", ">>>>>end"  # the word after the first is in the language of the program
_MILLISECONDS = re.compile(r"1\d{12}")  # since 1970
_MAX_COLUMNS = 5  # a series has a row for each spectrum instead
_COUNTS = "number of pixels in processed spectrum", "number of pixels in spectrum", "number of pixels in file"


def recognises(document: Document) -> bool:
    """Return whether the text has Ocean's mark above a few columns, above a series with times, or above nothing yet."""
    table = document.table
    if _BEGIN not in table.head or "<<<<<" not in table.head:
        return False
    return _is_series(table) or bool(table.numeric[_mark(table) :][:3].max(initial=0) <= _MAX_COLUMNS)


def proves_finished(document: Document) -> bool:
    """Return whether the mark of the end is there. OceanView writes none."""
    table = document.table
    return table.line(len(table) - 1).lower().startswith(_END)


def read(document: Document) -> list[Spectrum]:
    """Return the processed spectrum, or else the sample's counts."""
    facts = facts_in(document.table, range(_mark(document.table)))
    data, end, rest = document.content.partition(b">>>>>End")
    if b">>>>>Begin" in rest:  # a calibration
        document = replace(document, content=data + end)
    spectra: list[Spectrum]
    if _is_series(document.table):
        spectra = _series(document, exposure_in(facts))
    elif columns := next((kind for kind in (column_table, two_column) if kind.recognises(document)), None):
        spectra = columns.read(document)
    else:
        raise NotReadyError("has its settings, but no spectrum")
    points, stated = len(spectra[0].axis), next((facts[key] for key in _COUNTS if key in facts), "")
    is_short = stated.isdecimal() and points < int(stated)
    if is_short and not proves_finished(document) and not _is_series(document.table):
        raise NotReadyError(f"is cut short: it has {points} of {stated} pixels")
    mode = facts.get("xaxis mode", "Wavelengths")
    axis_unit = "nm" if mode.lower() == "wavelengths" else unit_in(mode)
    return [replace(spectrum, axis_unit=spectrum.axis_unit or axis_unit) for spectrum in spectra]


def _is_series(table: Table) -> bool:
    """Return whether the mark has a row of the axis below it, and then a row that starts with a time, in two forms."""
    first = _mark(table) + 2
    is_wide = first < len(table) and table.numeric[first - 1] > _MAX_COLUMNS
    return bool(is_wide and _MILLISECONDS.fullmatch(table.cell(first, 1)))


def _series(document: Document, metadata: dict[str, str]) -> list[Spectrum]:
    """Return the spectrum in each row of a series. Of its two times, the count of milliseconds needs no zone."""
    table = document.table
    header = _mark(table) + 1
    axis = table.numbers([header], table.numeric_columns(header))[0]
    check_axis(axis)
    rows = table.rows_above_footer(header + 1)
    check_count(len(rows))
    for row, stamp in zip(rows.tolist(), table.column(rows, 1), strict=True):
        if table.filled[row] > len(axis) + 2 or not _MILLISECONDS.fullmatch(stamp):
            raise UnreadableError(f"line {table.line_of(row)} is not two times and {len(axis)} values")
    numbers = table.numbers(rows, np.arange(1, len(axis) + 2))
    return [
        Spectrum(
            label.sample,
            axis,
            line[1:],
            position=label.position,
            metadata=metadata,
            acquired=datetime.fromtimestamp(line[0] / 1000, UTC),
        )
        for label, line in zip(series_labels(document.stem, len(rows)), numbers, strict=True)
    ]


def _mark(table: Table) -> int:
    """Return the row of the mark above the data."""
    return next((row for row in range(min(len(table), HEAD_ROWS)) if _BEGIN in table.line(row)), 0)
