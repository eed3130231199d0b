"""Grids whose rows have no letters, so that only its line, with the empty ones counted, tells a row."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.errors import UnreadableError
from titerwatch.drivers.plates.block import Block, Key
from titerwatch.drivers.plates.wells import ROWS_OF_COLUMNS, marked_value, row_name
from titerwatch.drivers.tables.table import Table


class Snapshots(NamedTuple):
    """The values of some wells at each of several times or wavelengths, or just once."""

    wells: list[str]
    keys: list[str]  # each snapshot's time or wavelength, as text
    values: Floats  # (snapshots, wells)


def column_groups(headings: Sequence[str]) -> list[range]:
    """Return each run of headings that count up by one."""
    groups: list[range] = []
    for column, heading in enumerate(headings):
        if not heading.isdecimal() or len(heading) > 2:
            continue
        if groups and groups[-1].stop == column and int(heading) == int(headings[column - 1]) + 1:
            groups[-1] = range(groups[-1].start, column + 1)
        else:
            groups.append(range(column, column + 1))
    return groups


def snapshots_below(table: Table, header: int, stop: int, groups: list[range], stated_rows: range) -> list[Snapshots]:
    """Return the grids in each group of columns, between a row of their numbers and the row `stop`.

    A snapshot's first filled line has its key and its temperature, in the two columns on the left of the first grid.
    """
    left, rows = groups[0].start, np.arange(header + 1, stop)
    if not len(rows):
        return []
    keys, temperatures = (table.column(rows, max(0, column)) for column in (left - 2, left - 1))
    is_first = np.array([bool(key or temperature) for key, temperature in zip(keys, temperatures, strict=True)])
    is_first[0] = True
    snapshot_of = np.cumsum(is_first) - 1
    has_values = table.filled[rows] > np.sum([list(map(bool, keys)), list(map(bool, temperatures))], axis=0)
    whole_plate = range(max(ROWS_OF_COLUMNS.get(len(groups[0]), 0), stated_rows.stop))
    readings = list(_possible_rows(table, range(header, stop), snapshot_of, (whole_plate, stated_rows)))
    if not readings:
        raise UnreadableError(
            f"the plate below line {table.line_of(header)} has no letters, and empty lines have been added or removed, "
            "so its rows cannot be told; export it again"
        )
    plate_rows = next((found for found in readings if np.isin(found[has_values], stated_rows).all()), readings[0])
    table_rows = np.full((snapshot_of[-1] + 1, plate_rows.max() + 1), -1)
    table_rows[snapshot_of, plate_rows] = rows

    headings, snapshots = table.row(header), []
    for group in groups:
        wells = [f"{row_name(row)}{int(headings[at]):02}" for row in range(table_rows.shape[1]) for at in group]
        cell_rows, cell_columns = np.broadcast_arrays(table_rows[:, :, None], np.array(group))
        values = table.numbers_at(cell_rows, cell_columns, marked_value).reshape(len(table_rows), -1)
        snapshots.append(Snapshots(wells, [keys[place] for place in np.flatnonzero(is_first)], values))
    return snapshots


def bare_grids(table: Table) -> Iterator[Block]:
    """Yield each run of lines that is a standard plate with neither letters nor the numbers of its columns."""
    is_bare = (table.numeric == table.filled) & (table.lengths > 2)
    edges = np.flatnonzero(np.diff(np.r_[False, is_bare, False])).tolist()
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        rows = np.arange(start, stop)
        if place := _among_empty_cells(table, rows) or _as_full_plate(table, rows):
            plate_rows, columns = place
            wells = [f"{row_name(row)}{number + 1:02}" for row in plate_rows.tolist() for number in range(len(columns))]
            cells = rows.repeat(len(columns))[None], np.tile(columns, len(rows))[None]
            above = range(max(0, start - 1), start)
            yield Block(table, "grid", range(start, stop), wells, [Key("", [""])], *cells, above)


def _among_empty_cells(table: Table, rows: Integers) -> tuple[Integers, Integers] | None:
    """Return these rows' places on a plate and its columns, if each well, read or not, has a cell and a delimiter."""
    lines, widths = table.lines_of(rows) - 1, table.delimiters_by_line
    width = int(widths[lines[0]])
    others = np.r_[-1, np.flatnonzero(widths != width), len(widths)]
    first, stop = others[others < lines[0]].max() + 1, others[others > lines[0]].min()
    fits = stop - first == ROWS_OF_COLUMNS.get(width) and lines[-1] < stop
    return (lines - first, np.arange(width)) if fits else None


def _as_full_plate(table: Table, rows: Integers) -> tuple[Integers, Integers] | None:
    """Return the same, if these rows start at the left edge and have a number for every well of a plate."""
    columns = table.numeric_columns(rows[0])
    fits = len(rows) == ROWS_OF_COLUMNS.get(len(columns)) and (table.numeric[rows] == len(columns)).all()
    return (np.arange(len(rows)), columns) if fits and columns[-1] < len(columns) else None


def _possible_rows(table: Table, span: range, snapshot_of: Integers, extents: Sequence[range]) -> Iterator[Integers]:
    """Yield the plate's row for each filled line below a header, for each extent of rows that the lines fit."""
    counts = np.bincount(snapshot_of)
    offsets = table.lines_of(np.arange(span.start + 1, span.stop + 1)) - table.line_of(span.start) - 1
    for rows in filter(None, extents):
        # Where some rows are empty, each snapshot still has a line for every row, and an empty one after it.
        snapshots, places = np.divmod(offsets[:-1], len(rows) + 1)
        ends_in_time = 0 <= offsets[-1] - (len(counts) * (len(rows) + 1) - 1) <= 2
        if (counts == len(rows)).all():
            yield np.tile(np.array(rows), len(counts))
        elif ends_in_time and (snapshots == snapshot_of).all() and (places < len(rows)).all():
            yield rows.start + places
