"""Text from Ocean's OceanView, SpectraSuite and Jaz: settings, and then columns between two marks."""

from dataclasses import replace

from titerwatch.core.errors import NotReadyError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import unit_in
from titerwatch.drivers.formats import column_table, two_column
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.facts import facts_in
from titerwatch.drivers.tables.table import HEAD_ROWS, Table

NAME = "Ocean OceanView, SpectraSuite and Jaz text"
_BEGIN, _END = ">>>>>begin", ">>>>>end"
_MAX_COLUMNS = 5  # a series has a row for each spectrum instead, and is a wide table
_COUNTS = "number of pixels in processed spectrum", "number of pixels in spectrum", "number of pixels in file"


def recognises(document: Document) -> bool:
    """Return whether the text has Ocean's mark above a few columns, or above nothing yet."""
    table = document.table
    return _BEGIN in table.head and bool(table.numeric[_mark(table) :][:3].max(initial=0) <= _MAX_COLUMNS)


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
    columns = next((kind for kind in (column_table, two_column) if kind.recognises(document)), None)
    if columns is None:
        raise NotReadyError("has its settings, but no spectrum")
    spectra: list[Spectrum] = columns.read(document)
    points, stated = len(spectra[0].axis), next((facts[key] for key in _COUNTS if key in facts), "")
    if stated.isdecimal() and points < int(stated) and not proves_finished(document):
        raise NotReadyError(f"is cut short: it has {points} of {stated} pixels")
    mode = facts.get("xaxis mode", "Wavelengths")
    axis_unit = "nm" if mode.lower() == "wavelengths" else unit_in(mode)
    return [replace(spectrum, axis_unit=spectrum.axis_unit or axis_unit) for spectrum in spectra]


def _mark(table: Table) -> int:
    """Return the row of the mark above the data."""
    return next((row for row in range(min(len(table), HEAD_ROWS)) if _BEGIN in table.line(row).lower()), 0)
