"""Exports of BMG LABTECH's MARS: scans, endpoints and kinetics, in table view either way round or in plate view."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import value_unit_in
from titerwatch.drivers.files.limits import check_count
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.plates.block import Block
from titerwatch.drivers.plates.finding import whole_blocks
from titerwatch.drivers.plates.grids import grid_at
from titerwatch.drivers.plates.reads import NO_WELLS, Plate, Read, joined_channels, seconds_in, spectra_of
from titerwatch.drivers.plates.wells import marked_value, well_in
from titerwatch.drivers.tables.facts import facts_in
from titerwatch.drivers.tables.headings import SUMMARY_ROWS
from titerwatch.drivers.tables.table import HEAD_ROWS, Table
from titerwatch.drivers.tables.times import read_time

NAME = "BMG MARS"
RAW_LIMIT_OD = 3.5  # some firmware writes this in place of `overflow`
_SIGNS = re.compile(r"test ?(?:name|id|run no\.?):|raw data\s*\(|well(?: row\W+well col)?\W+content\W")
_LABELS = ("", "well", "well row", "well col", "content", "group")
_FILTERS = re.compile(r"(?<!\s)\s*\(.*|^\d+\.\s*\(.*|^\d+\.\s*")
_WAVELENGTH = re.compile(r"wavelength\D{0,99}(\d+(?:\.\d+)?)|(?<!\d)(\d+) ?nm\b|\((\d{3,4})(?:-\d+)?(?: +\w)?\)", re.I)
_CYCLE = re.compile(r"(?:cycle|interval) \d+ \((.{0,99}?)(?: - .{0,99})?\)", re.I)
_LAYOUT = re.compile("layout|content", re.I)
_TIME_UNIT = re.compile(r"time\s*\[(s|min|h)\]", re.I)
_FIRST_CELLS = 8  # of a row, which show what kind of row it is
_MAX_HEADER_ROWS = 20


class _Stage(NamedTuple):
    """The reads of one stage of processing, and its title, which can name their unit."""

    reads: list[Read]
    title: str


class _TableRows(NamedTuple):
    """What each row below the titles of a table view is."""

    wells: dict[int, str]  # by row
    axes: dict[str, int]  # the row of `wavelength` and that of `time`, where they have one


class _TitledGrid(NamedTuple):
    """A grid of a plate view, with what the titles above it say."""

    grid: Block
    title: str
    wavelength: float
    seconds: float


def recognises(document: Document) -> bool:
    """Return whether the top of the text has MARS's phrases, and then a table, a grid or nothing yet."""
    head = document.table.head
    has_a_word = "test" in head or "well" in head or "raw data" in head  # quicker than the pattern
    return has_a_word and bool(_SIGNS.search(head)) and _start(document.table) is not None


def proves_finished(document: Document) -> bool:
    """Return False: nothing says how many wells were read."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each well and cycle. Of several stages of processing, the raw one is taken."""
    table = document.table
    start = _start(table) or 0
    if not _is_titles(table, start):
        _check_one_run(table)
        stage = _plate_view(table, whole_blocks(table, document.is_page))
    elif _has_wells_as_columns(table, start):
        footer = int(np.flatnonzero(table.filled > 1)[-1]) + 1
        stage = _table_view(table.transposed(start, footer), 0)
    else:
        stage = _table_view(table, start)
    facts = facts_in(table, (row for row in range(start) if ":" in "".join(table.row(row, 2))))
    words = [cell for row in range(start) for cell in table.row(row, _FIRST_CELLS) if ":" not in cell]
    value_unit = value_unit_in(" ".join([*words, stage.title]))
    # A corrected export can pass the limit; then a value of exactly 3.5 is chance.
    is_limited = value_unit == "absorbance" and not any(map(_passes_raw_limit, stage.reads))
    moment = read_time(f"{facts.get('date', '')} {facts.get('time', '')}", document.settings)
    plate = Plate(stage.reads, value_unit, moment, metadata=facts, ceiling=RAW_LIMIT_OD if is_limited else math.inf)
    return spectra_of(document.stem, [plate])


def _passes_raw_limit(read: Read) -> bool:
    """Return whether a read has a number above the highest absorbance that the reader gives."""
    return bool(np.isfinite(read.values[read.values > RAW_LIMIT_OD]).any())


def _start(table: Table) -> int | None:
    """Return the row of titles or of the first grid; the last row if there is only a header; or else None."""
    for row in range(min(len(table), HEAD_ROWS)):
        if _is_titles(table, row):
            return row
        if table.numeric[row] > 2:
            return row if table.line(row).startswith("1 2 3") or grid_at(table, row, is_labelled=False) else None
    is_only_header = "test" in table.head and len(table) < _MAX_HEADER_ROWS and not table.numeric.any()
    return len(table) - 1 if is_only_header else None


def _is_titles(table: Table, row: int) -> bool:
    """Return whether a row is the first of a table view, such as `Well, Content, Raw Data`."""
    first, *others = [cell.lower() for cell in table.row(row, 6) if cell] or [""]
    if first == "well":
        return any(cell in _LABELS or "raw data" in cell or well_in(cell) for cell in others)
    return first == "well row" or (first in _LABELS and not {"well", "well row"}.isdisjoint(others))


def _has_wells_as_columns(table: Table, start: int) -> bool:
    """Return whether a table view is turned, so that its first rows name the wells."""
    second_line = table.line(min(start + 1, len(table) - 1))
    return any(map(well_in, table.row(start, _FIRST_CELLS))) or second_line.lower().startswith("well col")


def _stage_of(title: str) -> str:
    """Return a title without its number and its filters: `Raw Data` for `1. Raw Data (450 1)`."""
    return _FILTERS.sub("", title)


def _raw_stage(titles: Sequence[str]) -> str:
    """Return the stage of the raw read among these titles, or else that of the first."""
    return max(map(_stage_of, titles), key=lambda stage: stage.lower().startswith("raw"))


def _wavelength_in(title: str) -> float:
    """Return the wavelength in nm that a title names, or NaN."""
    match = _WAVELENGTH.search(title)
    return float(match[match.lastindex or 0]) if match else math.nan


def _table_view(table: Table, start: int) -> _Stage:
    """Return the raw stage of a table that has its titles in the row `start`, and a row for each well."""
    headings = table.row(start)
    first = next((column for column, heading in enumerate(headings) if heading.lower() not in _LABELS), None)
    if first is None or start + 1 == len(table):
        raise NotReadyError(NO_WELLS)
    labels = [heading.lower() for heading in headings[:first]]
    wells, axes = _table_rows(table, start + 1, labels)
    last_number = max(int(table.numeric_columns(row).max(initial=0)) for row in [start, *axes.values()])
    titles = _column_titles(headings, range(first, max(int(np.flatnonzero(headings)[-1]), last_number) + 1))

    distinct_titles = list(dict.fromkeys(titles.values()))
    stage = _raw_stage(distinct_titles)
    stage_titles = {title for title in distinct_titles if _stage_of(title) == stage}
    columns = np.array([column for column, title in titles.items() if title in stage_titles])
    if "wavelength" in axes:
        wavelengths = table.numbers([axes["wavelength"]], columns)[0]
    else:
        wavelengths = np.array([_wavelength_in(titles[column]) for column in columns])
    seconds = _seconds(table, axes["time"], columns) if "time" in axes else np.zeros(len(columns))

    rows, names = list(wells), list(wells.values())
    contents = table.column(rows, labels.index("content")) if "content" in labels else None
    values = table.numbers(rows, columns, marked_value)
    reads = []
    for time in dict.fromkeys(seconds.tolist()):
        in_cycle = seconds == time
        reads.append(Read(names, wavelengths[in_cycle], values.compress(in_cycle, axis=1), time, contents))
    return _Stage(reads, " ".join(stage_titles))


def _column_titles(headings: list[str], columns: range) -> dict[int, str]:
    """Return the title of each of these columns. Where one is left out, it is that of the column before."""
    titles, title = {}, ""
    for column in columns:
        if column < len(headings) and headings[column]:
            title = headings[column]
        titles[column] = title
    return titles


def _table_rows(table: Table, first: int, labels: list[str]) -> _TableRows:
    """Return what the rows from `first` on are. `labels` heads the columns on the left, one or two of them a well's."""
    rows = np.arange(first, len(table))
    check_count(len(rows))
    wells: dict[int, str] = {}
    axes: dict[str, int] = {}
    well_columns = [table.column(rows, column) for column, label in enumerate(labels) if label.startswith("well")]
    for row, *name_parts in zip(rows.tolist(), *well_columns, strict=True):
        if well := well_in("".join(name_parts)):
            wells[row] = well
        elif not wells and (axis := re.search("wavelength|time", " ".join(table.row(row, len(labels))).lower())):
            axes[axis[0]] = row
        elif table.numeric[row] > 1 and not table.line(row).lower().startswith(("temp", *SUMMARY_ROWS)):
            raise UnreadableError(f"line {table.line_of(row)} has values, but names no well")
    if not wells:
        raise NotReadyError(NO_WELLS)
    return _TableRows(wells, axes)


def _seconds(table: Table, row: int, columns: Integers) -> Floats:
    """Return each column's seconds into the run, from a row of numbers with a unit or of texts like `1 h 15 min`."""
    if unit := _TIME_UNIT.search(table.line(row)):
        return table.numbers([row], columns).ravel() * seconds_in(f"1 {unit[1].lower()}")
    cells = table.row(row) + [""] * int(columns[-1])
    return np.array([seconds_in(cells[column]) for column in columns])


def _check_one_run(table: Table) -> None:
    """Refuse a plate view with a second run, whose grids would pass for more channels of the first."""
    starts = [row for row in range(len(table)) if not table.numeric[row] and "test name:" in table.line(row).lower()]
    if len({table.line(row) for row in starts}) > 1:
        raise UnreadableError(f"has a second run at line {table.line_of(starts[1])}; export each run to its own file")


def _plate_view(table: Table, blocks: list[Block]) -> _Stage:
    """Return the raw stage of a file of grids. A title holds for those below it, as does the time of a cycle."""
    grids: list[_TitledGrid] = []
    layout: dict[str, str] = {}
    title, seconds = "", 0.0
    for grid in blocks:
        if stray := [row for row in grid.above if table.numeric[row] > 2]:
            raise UnreadableError(f"line {table.line_of(stray[0])} has values, but is no row of a plate")
        titles = list(filter(None, [*grid.titles, grid.corner]))
        wavelength_lines = [line for line in titles if line.lower().startswith("wavelength")]
        other_lines = [line for line in titles if not (_CYCLE.search(line) or line.lower().startswith("wavelength"))]
        title = next((line for line in reversed(other_lines) if ":" not in line), title)
        seconds = next((seconds_in(cycle[1]) for line in titles if (cycle := _CYCLE.search(line))), seconds)
        if _LAYOUT.search(title):
            layout = grid.texts(0)
        else:
            grids.append(_TitledGrid(grid, title, _wavelength_in(" ".join([*wavelength_lines, title])), seconds))
    if not grids:
        raise NotReadyError(NO_WELLS)
    stage = _raw_stage([titled.title for titled in grids])
    reads = [
        Read(
            wells=titled.grid.wells,
            wavelengths=[titled.wavelength],
            values=titled.grid.values([0]).T,
            seconds=titled.seconds,
            contents=[layout.get(well, "") for well in titled.grid.wells] if layout else None,
        )
        for titled in grids
        if _stage_of(titled.title) == stage
    ]
    return _Stage(joined_channels(reads), stage)
