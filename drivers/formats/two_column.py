"""One spectrum as two columns of text: axis and value, under any title or header."""

import numpy as np

from titerwatch.core.errors import UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.units import unit_in
from titerwatch.drivers.formats.document import Document, check_axis
from titerwatch.drivers.formats.table import HEAD_ROWS, Table

NAME = "two-column text"


def recognises(document: Document) -> bool:
    is_jcamp = document.content.startswith(b"##TITLE")  # its columns need the scale factors in its header
    return not is_jcamp and _first_pairs(document.table) is not None


def proves_finished(document: Document) -> bool:
    return False


def read(document: Document) -> list[Spectrum]:
    table = document.table
    start, stop = _first_pairs(table) or 0, len(table)
    column = int(table.is_numeric(start).argmax())

    def is_data(row: int) -> bool:
        return bool(table.filled[row] <= 2 and table.is_numeric(row)[column : column + 1].any())

    while start and is_data(start - 1) and table.lengths[start - 1] > column + 1 and not table.numeric[start - 1] > 1:
        start -= 1  # the spectrum begins with missing or saturated values
    while not table.numeric[stop - 1] or (table.numeric[stop - 1] == 1 and not is_data(stop - 1)):
        stop -= 1  # a footer
    if len(wide := np.flatnonzero(table.filled[start:stop] > 2)):
        raise UnreadableError(f"line {table.line_of(start + int(wide[0]))} has more than two columns")
    axis, values = table.numbers(np.arange(start, stop), [column, column + 1]).T.copy()
    check_axis(axis)
    labels = [cell for cell in table.row(start - 1) if cell] if start else []
    axis_unit, value_unit = map(unit_in, labels) if len(labels) == 2 else (None, None)
    return [Spectrum(document.stem, axis, values, axis_unit=axis_unit, value_unit=value_unit)]


def _first_pairs(table: Table) -> int | None:
    """The first row that holds two numbers and no more, and has two rows of at most two cells below it."""
    numeric, filled = table.numeric[:HEAD_ROWS], table.filled[:HEAD_ROWS]
    narrow = (filled <= 2) & (numeric >= 1)
    found = np.flatnonzero((numeric[:-2] == 2) & narrow[:-2] & narrow[1:-1] & narrow[2:])
    return int(found[0]) if len(found) else None
