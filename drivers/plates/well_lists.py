"""Values under a row of wells' names, or beside a column of them."""

import re

import numpy as np

from titerwatch.drivers.plates.block import TIME_HEADING, WAVELENGTH_HEADING, Block, Key
from titerwatch.drivers.plates.wells import marked_value, well_in
from titerwatch.drivers.tables.table import Table

_LEFT_CELLS = 8  # of a row of headings, among which the corner stands
_MAX_KEYS = 4  # rows of headings above a list
_CORNER = re.compile(r"wells?|well ?pos(?:itions?|\.)?|<>|cycle nr\.?|zyklen?[ -]nr\.?", re.I)
_KEY = re.compile(r"time|zeit|temp|t\W|cycle|wavel|kinetic", re.I)  # of a row of numbers above the wells
_SAMPLE_AND_WELL = re.compile(r".* \((\w{2,4})\)")  # as `Un0001 (A01)`


def wells_as_columns_at(table: Table, header: int) -> Block | None:
    """Return the block below a row that names wells beside a heading such as `Time`, if this is one."""
    first = _first_well_column(table, header)
    if first is None:
        return None
    headings = table.row(header)
    wells = {column: well for column in range(first, len(headings)) if (well := _well_in(headings[column]))}
    stop = header + 1
    while stop < len(table) and _is_series(table, stop, first, len(wells)):
        stop += 1
    rows, fault = np.arange(header + 1, stop), ""
    for row in rows.tolist():
        strays = [column for column in table.numeric_columns(row).tolist() if column > first and column not in wells]
        if strays and (strays[0] < max(wells) or not table.cell(header, strays[0])):
            fault = f"line {table.line_of(row)} has a value in column {strays[0] + 1}, whose heading names no well"
            break
    keys = [Key(heading, table.column(rows, column)) for column, heading in enumerate(headings[:first]) if heading]
    cell_rows, cell_columns = np.broadcast_arrays(rows[:, None], np.array(list(wells)))
    span = range(header, stop)
    return Block(table, "wells as columns", span, list(wells.values()), keys, cell_rows, cell_columns, fault=fault)


def wells_as_rows_at(table: Table, header: int) -> Block | None:
    """Return the block below a row with a heading such as `Well`, if wells are named under that heading."""
    left = next((column for column, cell in enumerate(table.row(header, _LEFT_CELLS)) if _is_corner(cell)), None)
    if left is None or table.filled[header] <= sum(map(bool, table.row(header, left + 1))):
        return None
    below = range(header + 1, min(header + 1 + _MAX_KEYS, len(table)))
    start = next((row for row in below if _well_in(table.cell(row, left))), None)
    if start is None:
        return None
    wells: list[str] = []
    while start + len(wells) < len(table) and (well := _well_in(table.cell(start + len(wells), left))):
        wells.append(well)
    rows = np.arange(start, start + len(wells))
    heading_rows = [table.row(row) for row in range(header, start)]
    right = max(
        len(headings) - next(at for at, text in enumerate(reversed(headings)) if text) for headings in heading_rows
    )
    too_long = (row for row in rows.tolist() if table.is_numeric(row)[right : right + 1].any())
    fault = next((f"line {table.line_of(row)} has more cells than there are headings" for row in too_long), "")
    unnamed = (row for row in range(header + 1, start) if table.numeric[row] and not _KEY.match(table.cell(row, left)))
    fault = next((f"line {table.line_of(row)} has values, but names no well" for row in unnamed), fault)
    padded = [headings + [""] * right for headings in heading_rows]
    keys = [Key(headings[left], headings[left + 1 : right]) for headings in padded]
    cell_rows, cell_columns = np.broadcast_arrays(rows, np.arange(left + 1, right)[:, None])
    span = range(header, start + len(wells))
    return Block(table, "wells as rows", span, wells, keys, cell_rows, cell_columns, fault=fault)


def _is_corner(heading: str) -> bool:
    """Return whether a heading is one that readers put where the wells' names and the series' labels meet."""
    return bool(_CORNER.fullmatch(heading) or WAVELENGTH_HEADING.fullmatch(heading) or TIME_HEADING.fullmatch(heading))


def _well_in(text: str) -> str | None:
    """Return the well that a text names, alone or in brackets after its sample."""
    named = _SAMPLE_AND_WELL.fullmatch(text)
    return well_in(named[1] if named else text)


def _first_well_column(table: Table, row: int) -> int | None:
    """Return the first column in which a row names a well, if a corner stands on its left and no number in the row."""
    if table.numeric[row]:
        return None
    cells = table.row(row, _LEFT_CELLS)
    first = next((column for column, cell in enumerate(cells) if _well_in(cell)), 0)
    is_list = any(cell.lower() == "well" for cell in cells) and cells[first - 1].lower() != "well"
    return first if any(map(_is_corner, cells[:first])) and not is_list else None


def _is_series(table: Table, row: int, first: int, wells: int) -> bool:
    """Return whether a row goes on with a block whose `wells` start in the column `first`."""
    cells = table.row(row, first + 1)
    label = next(filter(None, cells), "")
    if label.endswith(":") or _first_well_column(table, row) is not None:
        return False
    has_values = table.is_numeric(row)[first:].any() or marked_value("".join(cells[first:])) is not None
    is_unmeasured_cycle = label[:1].isdecimal() and ":" in label and label.replace(":", "").isdecimal()
    # An unmeasured wavelength stands alone, as a title such as `600` does, but has another below it.
    is_unmeasured_point = (
        label.isdecimal() and row + 1 < len(table) and table.cell(row + 1, cells.index(label)).isdecimal()
    )
    return bool(has_values or is_unmeasured_cycle or is_unmeasured_point or table.filled[row] > max(2, wells / 2))
