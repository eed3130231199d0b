"""What the readers of analysers' exports give, and the steps that they share."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from titerwatch.core.errors import NotReadyError
from titerwatch.core.text.names import column_key, headings_for, name_and_unit
from titerwatch.drivers.sheets.layouts import Line, Row, headings_of, rows_under
from titerwatch.drivers.sheets.pages import Page
from titerwatch.drivers.tables.table import HEAD_ROWS

SAMPLED = "sampled"
ANALYSED = "time is that of the analysis"  # a column that is filled where the analyser was told no sampling time
_SLASHED_DATE = re.compile(r"(\d\d?)/(\d\d?)/(\d{4})")
_EXPORT_DAY = re.compile(r"(\d{4})-(\d\d)-(\d\d)_\d{6}")  # in a file's name


class Known(NamedTuple):
    """What an analyser means by one of its columns."""

    analyte: str
    unit: str = ""  # where the column can have no other
    usual_unit: str = ""  # where the analyser can be set to another, and the export may not say


class Export(NamedTuple):
    """An analyser's results. Each row has the columns of `sample_row`, and then the analyser's own."""

    analyser: str
    rows: list[Row]
    known: Mapping[str, Known]  # by heading


def sample_row(row: Row, name: str, *, sampled: str = "", analysed: str = "", vessel: str = "", batch: str = "") -> Row:
    """Return a row that starts with the columns by which any lab sheet says what its sample is."""
    cells = {"sample id": name, SAMPLED: sampled or analysed, ANALYSED: "" if sampled else "yes"}
    return Row(row.place, cells | {"vessel": vessel, "batch": batch} | row.cells)


def known_columns(rows: Sequence[Row], columns: Mapping[str, Known]) -> dict[str, Known]:
    """Return what the rows' headings mean. `columns` has that by the key of a heading's name, less any unit."""
    keys = {heading: column_key(name_and_unit(heading)[0]) for heading in headings_of(rows)}
    return {heading: columns[key] for heading, key in keys.items() if key in columns}


def header_with(lines: Sequence[Line], *names: str) -> int | None:
    """Return the number of the first line near the top that has all these headings, if any."""
    for number, line in enumerate(lines[:HEAD_ROWS]):
        if all(headings_for(name, line.cells) for name in names):
            return number
    return None


def rows_below(header: Line, body: list[Line], page: Page) -> list[Row]:
    """Return the rows of a table. One whose last row is still being written is not ready."""
    check_whole(page, max(column for column, heading in enumerate(header.cells, 1) if heading))
    return rows_under(header.cells, body, [heading for heading in header.cells if column_key(heading)])


def check_whole(page: Page, width: int) -> None:
    """Raise NotReadyError if the page stops within a line that has fewer cells than it should."""
    if not page.ends_line and len(page.lines[-1].cells) < width:
        raise NotReadyError(f"is cut short in {page.lines[-1].place}")


def with_settled_dates(rows: list[Row], file_name: str) -> list[Row]:
    """Return the rows with a date such as 2/9/2025 spelled out, if only one order of day and month is possible.

    All of the export's dates must exist, and none may be after the day of the export, where the file's name has that.
    """
    texts = (text for row in rows for heading, text in row.cells.items() if re.search("date|time", heading, re.I))
    dates = [found for text in texts if (found := _SLASHED_DATE.match(text))]
    named = _EXPORT_DAY.search(file_name)
    last_day = "-".join(named.groups()) if named else date.max.isoformat()
    orders = [is_day_first for is_day_first in (True, False) if _are_possible(dates, is_day_first, last_day)]
    if len(orders) != 1:
        return rows
    return [
        Row(row.place, row.cells | {SAMPLED: _SLASHED_DATE.sub(lambda day: _iso(day, orders[0]), row.cells[SAMPLED])})
        for row in rows
    ]


def _are_possible(dates: Iterable[re.Match[str]], is_day_first: bool, last_day: str) -> bool:
    """Return whether all these dates exist when they are read in this order, and none is after the last day."""
    try:
        return all(date.fromisoformat(_iso(day, is_day_first)).isoformat() <= last_day for day in dates)
    except ValueError:
        return False


def _iso(slashed: re.Match[str], is_day_first: bool) -> str:
    """Return a date with slashes as year-month-day."""
    first, second, year = map(int, slashed.groups())
    day, month = (first, second) if is_day_first else (second, first)
    return f"{year:04}-{month:02}-{day:02}"
