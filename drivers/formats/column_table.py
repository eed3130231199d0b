"""A table with the axis in its first column, and one named spectrum in each other."""

import re

import numpy as np

from titerwatch.core.errors import UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.units import AXIS_UNITS, unit_in, value_unit_in
from titerwatch.drivers.formats.document import Document, check_axis, check_count, distinct
from titerwatch.drivers.formats.facts import unit_in_titles

NAME = "Tables with one spectrum a column"


def recognises(document: Document) -> bool:
    """Only a heading such as `Wavelength` can tell its first column from a sample's number."""
    table = document.table
    if not (start := table.first_row_with(3)) or len(table) < start + 3 or table.numeric[start - 1]:
        return False
    first, *others = [cell for cell in table.row(start - 1) if cell]
    return _is_axis(first) and len(others) + 1 == table.filled[start] and not any(map(_is_axis, others))


def proves_finished(document: Document) -> bool:
    return False


def read(document: Document) -> list[Spectrum]:
    table = document.table
    header = (table.first_row_with(3) or 0) - 1
    headings = {column: name for column, name in enumerate(table.row(header)) if name}
    check_count(len(headings) - 1)
    rows = np.arange(header + 1, np.flatnonzero(table.numeric)[-1] + 1)
    if len(wide := rows[table.filled[rows] > len(headings)]):
        raise UnreadableError(f"line {table.line_of(wide[0])} has more cells than the header has columns")
    (axis, *spectra), (first, *names) = table.numbers(rows, list(headings)).T.copy(), headings.values()
    check_axis(axis)
    titled = unit_in_titles(table, header)
    return [
        Spectrum(name, axis, values, position, unit_in(first), value_unit_in(name) or titled)
        for name, position, values in zip(names, distinct(names), spectra, strict=True)
    ]


def _is_axis(heading: str) -> bool:
    return not re.search(r"\d\d", heading) and (unit_in(heading) in AXIS_UNITS or heading.lower().startswith("wavel"))
