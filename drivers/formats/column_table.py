"""A table with a named spectrum in each column, and the axis on their left or beside each."""

from titerwatch.core.errors import NotReadyError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.columns import body_of, column_spectra, facts_around, has_axis_heading, with_facts

NAME = "Tables with one spectrum a column, as from Avantes, GENESYS, Shimadzu and WITec"
_MIN_COLUMNS = 3  # the axis and two spectra


def recognises(document: Document) -> bool:
    """Return whether the text has several columns of numbers, and an axis's heading above the first."""
    body = body_of(document.table, _MIN_COLUMNS)
    return body is not None and len(body.columns) >= _MIN_COLUMNS and has_axis_heading(document.table, body)


def proves_finished(document: Document) -> bool:
    """Return False: another row can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each column that is a measurement, named by its heading."""
    table = document.table
    body = body_of(table, _MIN_COLUMNS)
    assert body is not None
    facts = facts_around(table, body.rows)
    spectra = column_spectra(table, body, document.stem)
    stated = facts.get("length", "") if "lower" in facts else ""  # as GENESYS writes
    if stated.isdecimal() and len(body.rows) < int(stated):
        raise NotReadyError(f"is cut short: it has {len(body.rows)} of {stated} points")
    return with_facts(spectra, facts, document.settings)
