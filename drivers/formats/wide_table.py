"""A table with one spectrum a row. Columns headed by a number are the axis; the others describe the row."""

import re
from collections import Counter

import numpy as np

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.names import column_key
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.units import unit_in
from titerwatch.drivers.formats.document import Document, check_axis, check_count, distinct
from titerwatch.drivers.formats.facts import unit_in_titles
from titerwatch.drivers.formats.numbers import NUMBER
from titerwatch.drivers.formats.table import HEAD_ROWS, MAX_CELLS, Table
from titerwatch.drivers.formats.times import Moment, read_times

NAME = "Tables with one spectrum a row"
GROWS = True  # each whole line is a whole spectrum
MIN_CHANNELS = 3
SAMPLE_COLUMNS = ("sampleid", "sample", "samplename", "name", "id")
TIME_COLUMNS = ("acquired", "timestamp", "datetime")
SUMMARY_ROWS = ("total", "sum", "average", "mean")
_DRESSED = re.compile(rf"X?({NUMBER.pattern})\s*(nm|cm-1|1/cm|)", re.I)  # `400 nm`, or R's `X400`


def recognises(document: Document) -> bool:
    return _header_row(document.table) is not None


def proves_finished(document: Document) -> bool:
    return False


def read(document: Document) -> list[Spectrum]:
    table = document.table
    header = _header_row(table) or 0
    channels, axis, axis_unit = _axis(table, header)
    check_axis(axis)
    others = np.setdiff1d(np.arange(table.lengths[header]), channels, assume_unique=True).tolist()
    names = {column: name for column in others if (name := " ".join(table.column([header], column)[0].split()))}
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise UnreadableError(f"has two columns named {repeated[0]!r}")
    rows = _data_rows(table, header, width=1 + max([int(channels[-1]), *names]))
    values = table.numbers(rows, channels)
    columns = {name: table.column(rows, column) for column, name in names.items()}
    blank = [""] * len(rows)
    ids = _find(columns, SAMPLE_COLUMNS) or (table.column(rows, 0) if 0 in others and 0 not in names else blank)
    times = _find(columns, TIME_COLUMNS) or _dates_and_times(columns)
    moments = read_times(times, document.settings) if times else [Moment()] * len(rows)
    value_unit = unit_in_titles(table, header)
    samples = [name or f"{document.stem}:{number}" for number, name in enumerate(ids, start=1)]
    # An unnamed row is known by its time, since a log that drops its oldest rows renumbers the rest.
    places = [name or moment.text or sample for name, moment, sample in zip(ids, moments, samples, strict=True)]
    spectra = []
    for number, (sample, position) in enumerate(zip(samples, distinct(places), strict=True)):
        metadata = {name: table.notation.plain(cells[number]) for name, cells in columns.items()}
        spectra.append(
            Spectrum(
                sample,
                axis,
                values[number],
                position,
                axis_unit,
                value_unit,
                metadata=metadata,
                **moments[number].facts(),
            )
        )
    return spectra


def _header_row(table: Table) -> int | None:
    """The first row of numbers is the header if it also has a name, unless the row above reads `400 nm, 401 nm`."""
    most = int(table.numeric[:HEAD_ROWS].max(initial=0))
    first = table.first_row_with(max(MIN_CHANNELS, most // 2 + 1))  # a title can hold a few numbers too
    if first is None:
        return None
    above = table.row(first - 1, 200) if first else []
    if sum(bool(_DRESSED.fullmatch(cell)) and not NUMBER.fullmatch(cell) for cell in above) >= MIN_CHANNELS:
        return first - 1
    below = min(first + 1, len(table) - 1)
    has_index = not table.row(first, 1)[0] and table.filled[below] > table.filled[first]  # as pandas and R write
    return first if has_index or table.filled[first] > table.numeric[first] else None


def _axis(table: Table, header: int) -> tuple[Integers, Floats, str | None]:
    """Return the axis's columns, its values and its unit."""
    if table.numeric[header] >= MIN_CHANNELS:
        channels = np.flatnonzero(table.is_numeric(header))
        return channels, table.numbers([header], channels)[0], None
    found = {column: match for column, cell in enumerate(table.row(header)) if (match := _DRESSED.fullmatch(cell))}
    axis = table.notation.numbers([match[1] for match in found.values()])
    return np.array(list(found)), axis, unit_in(found[min(found)][2])


def _data_rows(table: Table, header: int, width: int) -> Integers:
    """Leave out remarks, footers, a spreadsheet's totals and repeats of the header."""
    titles, rows = table.row(header, 8), []
    check_count(len(table) - header - 1)
    if (len(table) - header) * width > MAX_CELLS:  # short rows are padded to the header's width
        raise UnreadableError(f"has more than the limit of {MAX_CELLS:,} cells")
    for row in range(header + 1, len(table)):
        start = table.row(row, 8)
        is_remark = (
            table.numeric[row] <= 1
            and table.filled[row] <= 2
            and re.search("^#|:" + "| " * int(table.filled[row] == 1), start[0])
        )
        if (
            is_remark
            or column_key(start[0]) in SUMMARY_ROWS
            or (start == titles and table.row(row) == table.row(header))
        ):
            continue
        if table.lengths[row] > width and any(table.row(row)[table.lengths[header] :]):
            raise UnreadableError(f"line {table.line_of(row)} has more cells than the header has columns")
        rows.append(row)
    if not rows:
        raise NotReadyError("has a header, but no rows of data")
    return np.array(rows)


def _find(columns: dict[str, list[str]], names: tuple[str, ...]) -> list[str] | None:
    by_key = {column_key(name): cells for name, cells in columns.items()}
    return next((by_key[name] for name in names if name in by_key), None)


def _dates_and_times(columns: dict[str, list[str]]) -> list[str] | None:
    """A column `time` can also be hours into a run, which is no clock time."""
    times = _find(columns, ("time",))
    if not times or ":" not in times[0]:
        return None
    return [f"{date} {time}" for date, time in zip(_find(columns, ("date",)) or [""] * len(times), times, strict=True)]
