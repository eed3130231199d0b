"""Reports of Unchained Labs' Lunatic and Stunner, and NanoDrop's: a row for each sample, with columns such as A280."""

import re

import numpy as np

from titerwatch.core.arrays import Integers
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import column_key
from titerwatch.drivers.files.limits import check_count
from titerwatch.drivers.files.positions import distinct_positions
from titerwatch.drivers.formats.document import Document, EmptyError
from titerwatch.drivers.plates.reads import NO_WELLS
from titerwatch.drivers.plates.wells import INVALID, marked_value, well_in
from titerwatch.drivers.tables.facts import facts_in, time_in
from titerwatch.drivers.tables.headings import SUMMARY_ROWS
from titerwatch.drivers.tables.table import HEAD_ROWS, Table, check_cells
from titerwatch.drivers.tables.times import read_times

NAME = "Unchained Labs Lunatic, and NanoDrop's tables of results"
_ABSORBANCE = re.compile(r"a(?P<nm>\d{3})(?:(?P<path>10mm)|abs)?")  # as `column_key` spells it
_SIGNS = {"plateposition", "a260a280", "260280"}
_NAMES = "samplename", "sampleid", "sample"
_METADATA = {"plateid": "plate", "samplegroup": "group", "instrumentid": "serial", "application": "application"}


def recognises(document: Document) -> bool:
    """Return whether the text has a row of headings with a sample's name, absorbances and one of these makers' own."""
    head = document.table.head
    return ("260/" in head or "position" in head) and _header(document.table) is not None


def proves_finished(document: Document) -> bool:
    """Return False: another row can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return each sample's absorbances. The instrument's concentrations, ratios and backgrounds are left out."""
    table = document.table
    header = _header(table) or 0
    keys = [column_key(heading) for heading in table.row(header)]
    matches = {column: match for column, key in enumerate(keys) if (match := _ABSORBANCE.fullmatch(key))}
    of_scan = {column: match for column, match in matches.items() if match["path"]}
    channels = dict(sorted({float(match["nm"]): column for column, match in (matches | of_scan).items()}.items()))
    if len(of_scan) > len(matches) - len(of_scan):  # a scan, beside which single absorbances are results
        channels = dict(sorted((float(match["nm"]), column) for column, match in of_scan.items()))
    axis = np.array(list(channels))
    if not table.ends_line and table.lengths[-1] < len(keys) - 1 and table.filled[-1] > 1:
        raise NotReadyError(f"is cut short in line {table.line_of(len(table) - 1)}")
    rows = _rows(table, header)
    check_cells(len(rows) * len(channels))
    cell_rows, cell_columns = np.broadcast_arrays(rows[:, None], np.array(list(channels.values())))
    values = table.numbers_at(cell_rows, cell_columns, marked_value)
    is_read = ~np.isnan(values).all(axis=1)
    if not is_read.any():
        raise EmptyError(NO_WELLS)
    rows, values = rows[is_read], np.where(values == INVALID, np.nan, values)[is_read]

    def cells(*names: str) -> list[str]:
        """Return the column with the first of these names that the table has, or empty texts."""
        return next((table.column(rows, keys.index(name)) for name in names if name in keys), [""] * len(rows))

    stated = time_in(facts_in(table, range(header)))
    days, clocks = cells("datetime", "dateandtime", "date"), cells("time")
    times = [time_in({"date": day, "time": clock}) or stated for day, clock in zip(days, clocks, strict=True)]
    wells = [well_in(text) or "" for text in cells("plateposition", "well")]
    columns = {name: cells(key) for key, name in _METADATA.items()} | {"well": wells}
    names = [
        name or f"{document.stem}:{well or number}"
        for number, (name, well) in enumerate(zip(cells(*_NAMES), wells, strict=True), start=1)
    ]
    positions = distinct_positions(well or name for well, name in zip(wells, names, strict=True))
    return [
        Spectrum(
            names[number],
            axis,
            values[number],
            position=positions[number],
            axis_unit="nm",
            value_unit="absorbance",
            metadata={name: texts[number] for name, texts in columns.items() if texts[number]},
            acquired=moment.time,
            note=moment.note,
            time_text=moment.text,
        )
        for number, moment in enumerate(read_times(times, document.settings))
    ]


def _header(table: Table) -> int | None:
    """Return the row of headings. One that has numbers is a wide table's, with a whole spectrum."""
    for row in np.flatnonzero((table.numeric[:HEAD_ROWS] == 0) & (table.filled[:HEAD_ROWS] > 2)).tolist():
        keys = {column_key(heading) for heading in table.row(row)}
        if keys & _SIGNS and not keys.isdisjoint(_NAMES) and any(map(_ABSORBANCE.fullmatch, keys)):
            return row
    return None


def _rows(table: Table, header: int) -> Integers:
    """Return the rows of samples, without footers, totals, repeats of the headings and a table of standards."""
    check_count(len(table) - header - 1)
    headings = table.row(header)
    below = range(header + 1, len(table))
    stop = next((row for row in below if table.cell(row, 1).lower() == "curve type"), len(table))
    rows = [
        row
        for row in range(header + 1, stop)
        if table.filled[row] > 2
        and table.row(row, 3) != headings[:3]
        and column_key(table.cell(row, 0)) not in SUMMARY_ROWS
    ]
    if too_long := [row for row in rows if any(table.row(row)[len(headings) :])]:
        raise UnreadableError(f"line {table.line_of(too_long[0])} has more cells than the header has columns")
    return np.array(rows, np.intp)
