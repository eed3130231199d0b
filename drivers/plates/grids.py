"""Values laid out as a plate is: under the columns 1, 2, 3… and beside the rows A, B, C…."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
from fastnumbers import try_float

from titerwatch.drivers.plates.block import Block, Key
from titerwatch.drivers.plates.wells import ROWS_OF_COLUMNS, row_name
from titerwatch.drivers.tables.table import Table

_ROW_NUMBERS = {row_name(number): number for number in range(max(ROWS_OF_COLUMNS.values()))}
_MAX_COLUMNS = max(ROWS_OF_COLUMNS)
_LEFT_CELLS = 4  # among which a row has its letter
_LAST_LETTER = _ROW_NUMBERS["Z"]


def numbered_columns(cells: Sequence[str]) -> range:
    """Return the columns in which a row counts 1, 2, 3…, if it leaves room on their left for the rows' names."""
    numbers = list(map(_heading_number, cells))
    left = numbers.index(1) if 1 in numbers else 0
    if not left:
        return range(0)
    stop = left
    while stop < len(cells) and numbers[stop] == stop - left + 1:
        stop += 1
    return range(left, stop)


def grid_at(table: Table, header: int, is_labelled: bool) -> Block | None:
    """Return the grid below a row of column numbers, if this is one. It may cover any part of a plate.

    If it `is_labelled`, each line ends in the label of its series, and only a row's first line has its letter.
    """
    if not table.numeric[header] or header + 1 == len(table):
        return None
    first_cells = table.row(header + 1, _LEFT_CELLS)
    left = next((column for column, cell in enumerate(first_cells) if cell), 0)
    if first_cells[left].upper() not in _ROW_NUMBERS:
        return None
    corner, *headings = table.row(header, left + 2 + _MAX_COLUMNS)[left:] or [""]
    numbers = _column_numbers(headings)
    if not numbers or corner.upper() in _ROW_NUMBERS:
        return None

    right = left + 1 + len(numbers)
    lines: dict[str, dict[int, int]] = {}  # by label, the table's row for each row of the plate
    fault, plate_row, stop = "", -1, header + 1
    for row in range(header + 1, len(table)):
        cells = table.row(row)
        letter, beside = "".join(cells[: left + 1]), cells[right:]
        label = ",".join(takewhile(bool, beside)) if is_labelled else ""
        if (next_row := _row_after(plate_row, letter)) is not None:
            plate_row = next_row
        elif letter or not label or plate_row in lines.get(label, ()):
            break
        if not is_labelled and table.is_numeric(row)[right : right + 1].any():
            fault = fault or f"line {table.line_of(row)} has more cells than the plate has columns"
        lines.setdefault(label, {})[plate_row] = row
        stop = row + 1
    if not lines:
        return None
    if any(table.cell(header, right)) and table.is_numeric(header + 1)[right : right + 2].sum() > is_labelled:
        fault = f"line {table.line_of(header)}: {table.cell(header, right)[:40]!r} is not the next column's number"
    plate_rows = sorted({plate_row for rows in lines.values() for plate_row in rows})
    wells = [f"{row_name(plate_row)}{number:02}" for plate_row in plate_rows for number in numbers]
    rows = np.array([[found.get(plate_row, -1) for plate_row in plate_rows] for found in lines.values()])
    columns = np.tile(np.arange(left + 1, right), (len(lines), len(plate_rows)))
    keys = [Key(corner, list(lines))]
    return Block(table, "grid", range(header, stop), wells, keys, rows.repeat(len(numbers), 1), columns, fault=fault)


def _heading_number(heading: str) -> float:
    """Return the number in a column's heading, such as `1`, `01` or `1.0`; or 0 if it has none."""
    return float(try_float(heading.replace(",", "."), on_fail=0.0))


def _column_numbers(headings: Sequence[str]) -> list[int]:
    """Return the rising numbers of a plate's columns with which these headings start."""
    numbers: list[int] = []
    for heading in headings:
        number = _heading_number(heading)
        if not max(numbers, default=0) < number <= _MAX_COLUMNS or not number.is_integer():
            break
        numbers.append(int(number))
    return numbers


def _row_after(plate_row: int, letter: str) -> int | None:
    """Return the number of the row that a letter names, if it comes after this one. After Z, BMG goes on with a."""
    if plate_row >= _LAST_LETTER and len(letter) == 1 and letter.islower():
        letter = f"A{letter}"
    number = _ROW_NUMBERS.get(letter.upper(), -1)
    return number if number > plate_row else None
