"""One spectrum as two columns of numbers, axis and value, under any title or header."""

import re

import numpy as np

from titerwatch.core.arrays import Integers
from titerwatch.core.errors import UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import AXIS_UNITS, unit_in
from titerwatch.drivers.files.limits import check_axis
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.columns import facts_around, is_damaged_first_row, with_facts
from titerwatch.drivers.tables.facts import unit_in_titles
from titerwatch.drivers.tables.headings import is_axis_heading, is_other_quantity
from titerwatch.drivers.tables.numbers import MISSING, NUMBER, SATURATED
from titerwatch.drivers.tables.table import HEAD_ROWS, Table

NAME = "Two-column text, as from WiRE"
_TELLING_POINTS = 16  # that make a spectrum of two columns whose headings say nothing
_FAILED_NUMBER = re.compile(r"nan|-?inf|#[a-z/0]+[!?]")  # in lower case
_SETTING = re.compile(r"[A-Za-z][^:]*:")
_MISSPELT_NUMBER = re.compile(r"\W*\d[\d.,]*\W+")  # such as (3.5)


def recognises(document: Document) -> bool:
    """Return whether the text has rows of two numbers, under no headings or under some that fit a spectrum."""
    table = document.table
    start = _first_pair(table)
    if start is None:
        return False
    columns = table.numeric_columns(start).tolist()
    headings = _headings(table, start, columns)
    if any(is_axis_heading(heading) or unit_in(heading) in AXIS_UNITS for pair in headings for heading in pair):
        return True
    if table.filled[start] > 2:  # beside a column of text, only a heading can tell a spectrum from any other table
        return False
    if not headings:
        return True
    first = headings[-1][0]
    return not is_other_quantity(first) and (first.lower() == "x" or len(table) - start >= _TELLING_POINTS)


def proves_finished(document: Document) -> bool:
    """Return False: another row can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return the one spectrum, with the time and the exposure of any settings around it."""
    spectrum, rows = bare_spectrum(document)
    return with_facts([spectrum], facts_around(document.table, rows), document.settings)


def bare_spectrum(document: Document) -> tuple[Spectrum, Integers]:
    """Return the spectrum and its rows. The first column is its axis, unless the headings say otherwise."""
    table = document.table
    start, stop = _first_pair(table) or 0, len(table)
    columns = table.numeric_columns(start).tolist()
    while start and table.lengths[start - 1] > columns[1] and _lacks_a_number(table, start - 1, columns):
        start -= 1
    if is_damaged_first_row(table, start - 1):
        start -= 1
    while stop > start + 1 and _is_footer(table, stop - 1, columns):
        stop -= 1
    too_wide = np.flatnonzero(table.numeric[start:stop] > 2)
    if len(too_wide):
        raise UnreadableError(f"line {table.line_of(start + int(too_wide[0]))} has more than two numbers")
    axis_unit, value_unit = _units(table, start, columns)
    if value_unit in AXIS_UNITS and axis_unit not in AXIS_UNITS:
        columns, axis_unit, value_unit = columns[::-1], value_unit, axis_unit
    rows = np.arange(start, stop)
    axis, values = table.numbers(rows, columns).T.copy()
    check_axis(axis)
    value_unit = value_unit or unit_in_titles(table, start)
    return Spectrum(document.stem, axis, values, axis_unit=axis_unit, value_unit=value_unit), rows


def _first_pair(table: Table) -> int | None:
    """Return the first row of two numbers that has two more rows of one or two numbers below it."""
    numeric = table.numeric[:HEAD_ROWS]
    narrow = (numeric == 1) | (numeric == 2)
    rows = np.flatnonzero((numeric[:-2] == 2) & narrow[1:-1] & narrow[2:] & (numeric[1:-1] + numeric[2:] > 2))
    return int(rows[0]) if len(rows) else None


def _is_footer(table: Table, row: int, columns: list[int]) -> bool:
    """Return whether a row at the end is a remark or a setting, and no data."""
    if table.numeric[row] < 2:
        return not _lacks_a_number(table, row, columns)
    return bool(_SETTING.match(table.cell(row, columns[0])))


def _lacks_a_number(table: Table, row: int, columns: list[int]) -> bool:
    """Return whether a row is data with only one number: beside it is a word such as `n/a`, or a misspelt value."""
    if table.numeric[row] != 1:
        return False
    left, right = (table.cell(row, column).lower() for column in columns)
    is_misspelt = NUMBER.fullmatch(left) and _MISSPELT_NUMBER.fullmatch(right)
    return bool(is_misspelt or {left, right} & (MISSING | SATURATED) or _FAILED_NUMBER.fullmatch(left))


def _headings(table: Table, start: int, columns: list[int]) -> list[list[str]]:
    """Return the two columns' headings, and any row of units below those."""
    headings = []
    for row in range(max(0, start - 2), start):
        labels = [cell for cell in table.row(row) if cell]  # WiRE puts an empty cell between its two headings
        is_setting = labels[0].endswith((":", "=")) or ":" in labels[-1]
        fits = len(labels) == table.filled[start] or (len(labels) > table.filled[start] and is_axis_heading(labels[0]))
        if fits and not table.numeric[row] and not is_setting:
            headings.append(labels if len(labels) == 2 else [table.cell(row, column) for column in columns])
    return headings


def _units(table: Table, start: int, columns: list[int]) -> list[str | None]:
    """Return the unit of each of the two columns, from its heading or from a row of units below that."""
    units: list[str | None] = [None, None]
    for labels in _headings(table, start, columns):
        units = [unit_in(label) or unit for label, unit in zip(labels, units, strict=True)]
    return units
