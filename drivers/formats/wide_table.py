"""A table with one spectrum a row. Columns headed by a number are the axis; the others describe the row."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import msgspec
import numpy as np

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.errors import UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import column_key
from titerwatch.drivers.files.bookmarks import RowsAbove
from titerwatch.drivers.files.limits import check_count
from titerwatch.drivers.formats.document import Document, EmptyError
from titerwatch.drivers.tables.facts import exposure_in, facts_in, unit_in_title, unit_in_titles
from titerwatch.drivers.tables.headings import SAMPLE_COLUMNS, SUMMARY_ROWS, TIME_COLUMNS
from titerwatch.drivers.tables.numbers import NUMBER
from titerwatch.drivers.tables.table import HEAD_ROWS, Table, check_cells
from titerwatch.drivers.tables.times import Moment, read_times, telling_times
from titerwatch.drivers.tables.wide_header import CHANNEL_HEADING, MIN_CHANNELS, WideHeader, heads_an_axis

NAME = "Tables with one spectrum a row"
NO_ROWS = "has a header, but no rows of data"
REMEMBERED_NAMES = 2000  # whose repeats are numbered on from one stretch of a log to the next
_REMEMBERED_NUMBERS = 100  # each of a shape of its own
_FIRST_CELLS = 8  # which tell a row of data from a remark or a repeat of the header
_SEARCHED_HEADINGS = 200  # for an axis that is written with its unit
_RANDOM_ID = re.compile(r"\{?[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}\}?", re.I)
_DIGITS = re.compile("[1-9]")
_TIME_ONLY = re.compile(r"\d[-\d./:+ TZ]*")


class TornLine(NamedTuple):
    """A line that is not a whole row."""

    error: UnreadableError
    rows_lost: int = 1  # more where the next row was written on to it


class Rows(NamedTuple):
    """What a stretch of a table holds."""

    spectra: list[Spectrum]
    torn: list[TornLine]
    above: RowsAbove  # for the stretch that follows


@dataclass
class _Section:
    """The rows below one header, up to the next header or title."""

    header: WideHeader
    above: RowsAbove  # only its headings and its unit count
    rows: list[int] = field(default_factory=list)
    overlong: list[TornLine] = field(default_factory=list)


class _WholeRows(NamedTuple):
    """The rows that have a value for each channel, and the lines that do not."""

    rows: Integers
    values: Floats  # (rows, channels)
    torn: list[TornLine]


def recognises(document: Document) -> bool:
    """Return whether the text has a header with an axis."""
    return header_row(document.table) is not None


def proves_finished(document: Document) -> bool:
    """Return False: another row can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each row, or refuse the table for its first torn line."""
    rows = read_rows(document, document.table, header_row(document.table) or 0, RowsAbove())
    if rows.torn:
        raise rows.torn[0].error
    if not rows.spectra:
        raise EmptyError(NO_ROWS)
    return rows.spectra


def read_rows(document: Document, table: Table, header: int, above: RowsAbove) -> Rows:
    """Return the rows below the header, as they are read where they follow those `above`.

    Where a header comes again, the rows below it are read on its axis and under its names.
    """
    check_count(len(table) - header - 1)
    spectra, torn = [], []
    exposure = exposure_in(facts_in(table, range(header)))
    for section in _sections(table, header, above):
        above = msgspec.structs.replace(above, headings=section.above.headings, value_unit=section.above.value_unit)
        rows = _read_section(document, table, section, above, above.value_unit or unit_in_titles(table, header))
        spectra += (
            [replace(row, metadata=exposure | dict(row.metadata)) for row in rows.spectra] if exposure else rows.spectra
        )
        torn += section.overlong + rows.torn
        above = rows.above
    return Rows(spectra, torn, above)


def _read_section(
    document: Document, table: Table, section: _Section, above: RowsAbove, value_unit: str | None
) -> Rows:
    """Return the rows of one section. Below a later header that is damaged, they are all torn."""
    header, candidates = section.header, np.array(section.rows, np.intp)
    check_cells(len(candidates) * header.width)  # short rows are padded to the header's width
    try:
        header.check(table, candidates)
    except UnreadableError as error:
        if not above.headings:
            raise
        causes = [f"line {table.line_of(row)} is below a header that cannot be used: {error}" for row in section.rows]
        return Rows([], [TornLine(UnreadableError(cause)) for cause in causes], above)
    rows, values, torn = _whole_rows(table, candidates, header.channels)
    if not len(rows):
        return Rows([], torn, above)

    columns = {heading: table.column(rows, column) for column, heading in header.headings.items()}
    names = _names(columns)
    if not names:
        has_index = header.channels[0] > 0 and 0 not in header.headings
        names = table.column(rows, 0) if has_index else [""] * len(rows)
    times = [*above.times, *_time_texts(columns)]
    moments = read_times(times, document.settings)[len(above.times) :] or [Moment()] * len(rows)
    spectra, places = [], dict(above.places)
    for number, (name, moment) in enumerate(zip(names, moments, strict=True)):
        sample = name or f"{document.stem}:{above.count + number + 1}"
        # An unnamed row is known by its time, since a log that drops its oldest rows renumbers the rest.
        place = name or moment.text or sample
        places[place] = repeats = places.pop(place, 0) + 1
        spectrum = Spectrum(
            sample,
            header.axis,
            values[number],
            position=place if repeats == 1 else f"{place}#{repeats}",
            axis_unit=header.axis_unit,
            value_unit=value_unit or header.value_unit,
            metadata={heading: table.notation.plain(cells[number]) for heading, cells in columns.items()},
            acquired=moment.time,
            note=moment.note,
            time_text=moment.text,
        )
        spectra.append(spectrum)
    so_far = msgspec.structs.replace(
        above,
        count=above.count + len(rows),
        places=dict(list(places.items())[-REMEMBERED_NAMES:]),
        times=telling_times(times, document.settings) if times else [],
        numbers=_one_of_each_shape(table.number_examples),
    )
    return Rows(spectra, torn, so_far)


def header_row(table: Table) -> int | None:
    """Return the row that has the axis, if the table has one.

    That is the first row of numbers if it also has a name, unless the row above reads `400 nm, 401 nm`.
    """
    numeric, lengths = table.numeric[:HEAD_ROWS], table.lengths[:HEAD_ROWS]
    if numeric.max(initial=0) < MIN_CHANNELS:
        return None
    # A line that is longer than both its neighbours may be a torn row with the next one written on to it.
    padded = np.concatenate([lengths[:1], lengths, [0]])
    most = int(numeric[(lengths <= padded[:-2]) | (lengths <= padded[2:])].max())
    first = table.first_row_with(max(MIN_CHANNELS, most // 2 + 1))  # a title can hold a few numbers too
    if first is None:
        return None
    # A later header can have far more channels than the first.
    earlier = np.flatnonzero(numeric[:first] >= MIN_CHANNELS).tolist()
    first = next((row for row in earlier if table.cell(row, 0) == table.cell(first, 0)), first)
    above = table.row(first - 1, _SEARCHED_HEADINGS) if first else []
    if sum(bool(CHANNEL_HEADING.fullmatch(cell)) and not NUMBER.fullmatch(cell) for cell in above) >= MIN_CHANNELS:
        return first - 1
    below = min(first + 1, len(table) - 1)
    has_index = not table.cell(first, 0) and table.filled[below] > table.filled[first]  # as pandas and R write
    has_names = table.filled[first] > table.numeric[first]
    return first if has_index or (has_names and heads_an_axis(table, first)) else None


def _sections(table: Table, first_header: int, above: RowsAbove) -> Iterator[_Section]:
    """Yield each run of rows that has one header and one unit. Remarks, footers and totals are left out."""
    header = WideHeader(table.of_cells(above.headings), 0) if above.headings else WideHeader(table, first_header)
    section = _Section(header, above)
    for row in range(first_header + 1, len(table)):
        start = table.row(row, _FIRST_CELLS)
        if table.filled[row] == 1 and not _DIGITS.search(start[0]) and (unit := unit_in_title(table, row)):
            yield section
            section = _Section(header, msgspec.structs.replace(section.above, value_unit=unit))
        elif _is_remark(table, row, start[0], header) or column_key(start[0]) in SUMMARY_ROWS:
            continue
        elif headings := header.repeated_in(table, row, start):
            if len(headings) < table.lengths[row]:
                section.overlong.append(TornLine(UnreadableError(f"line {table.line_of(row)} is torn")))
            if headings != header.cells:
                yield section
                header = WideHeader(table.of_cells(headings), 0)
                section = _Section(header, msgspec.structs.replace(section.above, headings=headings))
        elif table.lengths[row] > header.width and any(table.row(row)[header.length :]):
            error = UnreadableError(f"line {table.line_of(row)} has more cells than the header has columns")
            section.overlong.append(TornLine(error, rows_lost=math.ceil(table.lengths[row] / header.width)))
        else:
            section.rows.append(row)
    yield section


def _is_remark(table: Table, row: int, first_cell: str, header: WideHeader) -> bool:
    """Return whether a row is a comment, a setting or a sentence, and not the start of a torn row."""
    if table.numeric[row] > 1 or table.filled[row] > 2:
        return False
    if column_key(header.headings.get(0, "")) in (*TIME_COLUMNS, "time") and _TIME_ONLY.fullmatch(first_cell):
        return False
    return first_cell.startswith("#") or ":" in first_cell or (table.filled[row] == 1 and " " in first_cell)


def _whole_rows(table: Table, rows: Integers, channels: Integers) -> _WholeRows:
    """Return the values of these rows. If some cannot be read, they are found by halving, and set apart."""
    try:
        return _WholeRows(rows, table.numbers(rows, channels), torn=[])
    except UnreadableError as error:
        if len(rows) == 1:
            return _WholeRows(rows[:0], np.empty((0, len(channels))), torn=[TornLine(error.with_traceback(None))])
    upper, lower = (_whole_rows(table, half, channels) for half in np.array_split(rows, 2))
    return _WholeRows(
        rows=np.concatenate([upper.rows, lower.rows]),
        values=np.concatenate([upper.values, lower.values]),
        torn=upper.torn + lower.torn,
    )


def _column_named(columns: dict[str, list[str]], names: tuple[str, ...]) -> list[str]:
    """Return the cells of the column with the first of these names that the table has, or none."""
    by_key = {column_key(heading): cells for heading, cells in columns.items()}
    return next((by_key[name] for name in names if name in by_key), [])


def _names(columns: dict[str, list[str]]) -> list[str]:
    """Return each row's name, or none. An identifier that a program drew at random gives way to a name beside it."""
    names, given = _column_named(columns, SAMPLE_COLUMNS), _column_named(columns, ("samplename", "name"))
    if not given:
        return names
    return [other if _RANDOM_ID.fullmatch(name) else name for name, other in zip(names, given, strict=True)]


def _time_texts(columns: dict[str, list[str]]) -> list[str]:
    """Return each row's time as it is written, in one column or in `date` and `time`; or none."""
    if times := _column_named(columns, TIME_COLUMNS):
        return times
    clocks = _column_named(columns, ("time",))
    if not clocks or ":" not in clocks[0]:  # it can also be hours into a run
        return []
    dates = _column_named(columns, ("date",)) or [""] * len(clocks)
    return [f"{date} {clock}" for date, clock in zip(dates, clocks, strict=True)]


def _one_of_each_shape(numbers: list[str]) -> list[str]:
    """Return a few of these numbers that show all the ways in which they are written."""
    by_shape = {_DIGITS.sub("1", number): number for number in numbers}
    return list(by_shape.values())[:_REMEMBERED_NUMBERS]
