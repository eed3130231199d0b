"""Finds the blocks of wells in a table, whichever way each is laid out, and tells when the last is cut short."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.text.names import column_key
from titerwatch.drivers.plates.block import Block
from titerwatch.drivers.plates.grids import grid_at
from titerwatch.drivers.plates.well_lists import wells_as_columns_at, wells_as_rows_at
from titerwatch.drivers.plates.wells import ROWS_OF_COLUMNS
from titerwatch.drivers.tables.headings import SUMMARY_ROWS
from titerwatch.drivers.tables.table import Table

_STATED_WELLS = re.compile(r"\b(\d{1,4})[ -]well")


def blocks_in(table: Table, within: int | None = None, is_labelled: bool = False) -> Iterator[Block]:
    """Yield each block that starts `within` so many rows of the top. `is_labelled` is as for `grid_at`."""
    has_words = table.filled > table.numeric
    stop = 0
    may_head = (has_words[:-1] | has_words[1:]) & ((table.filled[:-1] > 1) | (table.numeric[:-1] > 0))
    for header in may_head[:within].nonzero()[0].tolist():
        if header >= stop and (block := _block_at(table, header, is_labelled)):
            fault = block.fault or _stray_line_below(block, is_labelled)
            yield replace(block, above=range(stop, header), fault=fault)
            stop = block.span.stop


def whole_blocks(table: Table, is_finished: bool, is_labelled: bool = False) -> list[Block]:
    """Return all the blocks. Unless the table `is_finished` for sure, raises NotReadyError if it ends within one."""
    blocks = list(blocks_in(table, is_labelled=is_labelled))
    _check_no_stray_grid(table, blocks)
    if is_finished or not blocks:
        return blocks
    *earlier, last = blocks
    if last.span.stop == len(table) and _is_cut(last, earlier):
        raise NotReadyError("is cut short: its last plate is not whole")
    starts_next = (
        last.span.stop < len(table) and table.filled[-1] == table.numeric[-1] and not table.cell(len(table) - 1, 0)
    )
    if starts_next:  # with a row of column numbers, or with values that have no label yet
        raise NotReadyError(f"is cut short in line {table.line_of(len(table) - 1)}")
    return blocks


def rows_outside(table: Table, blocks: Sequence[Block]) -> list[int]:
    """Return the rows that are in none of a table's blocks: its titles and settings."""
    footer = range(blocks[-1].span.stop if blocks else 0, len(table))
    return [*(row for block in blocks for row in block.above), *footer]


def _check_no_stray_grid(table: Table, blocks: list[Block]) -> None:
    """Refuse the rows A and B of a grid that was not found, since its columns' numbers are damaged."""
    for row in rows_outside(table, blocks):
        if (
            table.numeric[row]
            and table.line(row).startswith("B ")
            and table.line(row - 1 if row else 0)[:2] in ("A", "A ")
        ):
            raise UnreadableError(f"the grid around line {table.line_of(row)} lacks the numbers of its columns")


def _block_at(table: Table, header: int, is_labelled: bool) -> Block | None:
    """Return the block that has its headings in this row, if there is one."""
    return grid_at(table, header, is_labelled) or wells_as_columns_at(table, header) or wells_as_rows_at(table, header)


def _stray_line_below(block: Block, is_labelled: bool) -> str:
    """Return the fault of a block that ends at a line like its own but for a damaged name, or else nothing."""
    table, row = block.table, block.span.stop
    if row == len(table) or not block.columns.size or not table.numeric[row]:
        return ""
    columns = np.bincount(block.columns.ravel()).nonzero()[0]
    here, before = (np.isin(table.numeric_columns(line), columns).sum() for line in (row, row - 1))
    is_alike = here > 0 and here >= before - 2 and abs(table.filled[row] - table.filled[row - 1]) <= 1
    if not is_alike or _block_at(table, row, is_labelled):
        return ""
    name = next(filter(None, table.row(row, int(columns[0]))), "")
    if column_key(name) in SUMMARY_ROWS or (here <= 2 and len(name) > 4):  # a total, or a setting
        return ""
    return f"line {table.line_of(row)} has values, but names no well or wavelength"


def _is_cut(block: Block, earlier: list[Block]) -> bool:
    """Return whether a block that ends its file lacks the end of its last line, or wells that it must have."""
    table, last = block.table, block.span[-1]
    if not block.rows.size or (block.rows < 0).any():
        return True
    right = int(block.columns.max())
    is_expected = table.cell(last - 1, right) or any(
        block.wells[-1] in other.texts(0) for other in earlier if other.labels
    )
    lacks_last_cell = table.lengths[last] <= right or (is_expected and not any(table.row(last)[right:]))
    if lacks_last_cell and not table.ends_line:
        return True
    if alike := [other for other in earlier if other.layout == block.layout and other.wells[0] == block.wells[0]]:
        return _is_only_start(block.wells, alike[-1].wells)
    if block.layout != "grid":
        return any(_is_only_start(block.wells, list(other.texts(0))) for other in earlier[-1:] if other.labels)
    width = len(np.unique(block.columns))
    whole = width * ROWS_OF_COLUMNS.get(width, 1)
    if block.wells[0] != "A01" or len(block.wells) >= whole:
        return False
    stated = _STATED_WELLS.search(table.head)
    return stated is None or int(stated[1]) <= whole  # or else it is part of a larger plate


def _is_only_start(wells: list[str], all_wells: list[str]) -> bool:
    """Return whether these wells are the first of the others, and not all of them."""
    return len(wells) < len(all_wells) and all_wells[: len(wells)] == wells
