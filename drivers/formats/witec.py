"""The ASCII export of WITec Project, whose header states the units and the number of points."""

from dataclasses import replace

from titerwatch.core.errors import NotReadyError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import unit_in, value_unit_in
from titerwatch.drivers.formats import andor, column_table, two_column
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.facts import facts_in

NAME = "WITec ASCII export"


def recognises(document: Document) -> bool:
    """Return whether the top of the text has the header of WITec's export of a graph."""
    head = document.table.head
    return "//exported ascii-file" in head and "sizegraph" in head


def proves_finished(document: Document) -> bool:
    """Return False: the last number may not be whole."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each column of values, in the header's units."""
    table = document.table
    columns = next((kind for kind in (column_table, andor, two_column) if kind.recognises(document)), None)
    if columns is None:
        raise NotReadyError("has its header, but no spectrum")
    spectra: list[Spectrum] = columns.read(document)
    facts = facts_in(table, range(len(table) - len(spectra[0].axis)))
    points, stated = len(spectra[0].axis), facts.get("sizegraph", "")
    if stated.isdecimal() and points < int(stated):
        raise NotReadyError(f"is cut short: it has {points} of {stated} points")
    axis_unit, value_unit = unit_in(facts.get("xaxisunit", "")), value_unit_in(facts.get("dataunit", ""))
    return [
        replace(spectrum, axis_unit=spectrum.axis_unit or axis_unit, value_unit=spectrum.value_unit or value_unit)
        for spectrum in spectra
    ]
