"""A sheet with one result a row, under headings such as `sample`, `time`, `analyte`, `value` and `unit`."""

from collections.abc import Sequence

from titerwatch.core.errors import UnreadableError
from titerwatch.core.text.names import cell, headings_for, name_and_unit
from titerwatch.drivers.sheets.layouts import Line, Row, table_rows, wanted_headings
from titerwatch.drivers.tables.table import HEAD_ROWS

_ANALYTE_COLUMNS = ("analyte", "analyte name", "component", "parameter", "test", "test name", "assay", "analysis")
_VALUE_COLUMNS = ("value", "result", "result value", "reported value", "concentration", "conc", "amount")
_UNIT_COLUMNS = ("unit", "units", "result unit", "uom")
_SIGNS = ("<", ">", "<=", ">=")  # which a LIMS puts in a column of their own


def listed_rows(lines: list[Line], wanted: Sequence[str]) -> list[Row]:
    """Return a row for each listed result of a wanted analyte, with the analyte's name as its value's heading."""
    results = _results(lines)
    if not results:
        return []
    headings = list(results[0].cells)
    naming = next(
        (column for column in _columns(_ANALYTE_COLUMNS, headings) if _names_any(results, column, wanted)), ""
    )
    if not naming:
        return []
    values = _columns(_VALUE_COLUMNS, headings)
    if len(values) > 1:
        raise UnreadableError(f"has both {values[0]!r} and {values[1]!r}, and either could be the result; rename one")
    names = {name for name in {row.cells[naming] for row in results} if wanted_headings(wanted, [name])}
    return [_under_its_analyte(row, naming, values[0]) for row in results if row.cells[naming] in names]


def listed_analytes(lines: list[Line]) -> list[str]:
    """Return the analyte of each listed result, or nothing if the lines are no such list."""
    return [name for row in _results(lines) if (name := cell(row.cells, *_ANALYTE_COLUMNS))]


def _results(lines: list[Line]) -> list[Row]:
    """Return the rows below a header that has a column of analytes and one of values, or none."""
    for number, line in enumerate(lines[:HEAD_ROWS]):
        if _columns(_ANALYTE_COLUMNS, line.cells) and _columns(_VALUE_COLUMNS, line.cells):
            return table_rows(lines[number:], (*_ANALYTE_COLUMNS, *_VALUE_COLUMNS))
    return []


def _columns(names: Sequence[str], headings: Sequence[str]) -> list[str]:
    """Return the headings that have one of these names, in the order of the names."""
    return [heading for name in names for heading in headings_for(name, headings)]


def _names_any(results: Sequence[Row], column: str, wanted: Sequence[str]) -> bool:
    """Return whether a column names a wanted analyte in any row."""
    return bool(wanted_headings(wanted, list({row.cells[column] for row in results})))


def _under_its_analyte(row: Row, naming: str, value_column: str) -> Row:
    """Return a listed result as a row of a table that has a column for its analyte, and one for its unit."""
    cells, analyte = dict(row.cells), row.cells[naming]
    units = [cells.pop(column) for column in _columns(_UNIT_COLUMNS, list(cells))]
    unit = next(filter(None, units), name_and_unit(value_column)[1] or "")
    sign = next((text for text in cells.values() if text in _SIGNS), "")
    value = cells.pop(value_column)
    del cells[naming]
    return Row(row.place, cells | {analyte: f"{sign}{value}", f"{name_and_unit(analyte)[0]} unit": unit})
