"""Lab sheets and plate maps, from delimited text or a workbook: rows of text under their headings."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from titerwatch.core.errors import UnreadableError
from titerwatch.core.samples.pairing import PLATE_COLUMNS, keys_of
from titerwatch.core.text.names import cell, column_key, split_well
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sheets.layouts import QUANTITY, Line, Row, grid_rows, headings_of, table_rows, wanted_headings
from titerwatch.drivers.sheets.pages import Page, read_pages
from titerwatch.drivers.sheets.result_lists import listed_analytes, listed_rows
from titerwatch.drivers.tables.headings import SAMPLE_COLUMNS
from titerwatch.drivers.tables.numbers import with_exponent
from titerwatch.drivers.tables.table import HEAD_ROWS

__all__ = [
    "PAGE",
    "Row",
    "name_in",
    "plates_of",
    "read_sheet",
    "respell_numbers",
    "rows_in",
    "time_in",
    "vessel_in",
    "well_of",
]

PAGE = "page of the workbook"  # a column that is added where several pages have the same columns
_WELLS = re.compile(r"\b[A-P]0?\d\d?\b", re.I)
_DATE = re.compile(r"\d[-./ ]\w+[-./ ]\d{2}|[a-z]{3}", re.I)
_NAME_COLUMNS = (*SAMPLE_COLUMNS, "sample no", "file", "file name", "spectrum")
_TIME_COLUMNS = ("sampled", "sampled at", "sampling time", "sample time", "time sampled", "timestamp", "date time")
_DATE_COLUMNS = ("sampling date", "sample date", "date sampled", "date")
_CLOCK_COLUMNS = ("time of day", "time")
_VESSEL_COLUMNS = ("vessel", "vessel id", "reactor", "reactor id", "bioreactor", "fermenter")
_LISTED_HEADINGS = 20  # in the message about a column that is missing


def read_sheet(path: Path, wanted: Sequence[str], settings: ReadSettings) -> list[Row]:
    """Return the rows of every table with one of the `wanted` columns, and the wells of every plate map.

    Numbers in the `wanted` columns are respelled with a decimal point.
    """
    try:
        return rows_in(read_pages(path, settings.decimal, path.name), wanted)
    except UnreadableError as error:
        raise UnreadableError(f"{path}: {error}") from error


def rows_in(pages: list[Page], wanted: Sequence[str]) -> list[Row]:
    """Return what `read_sheet` does, from pages that have been read."""
    rows = _rows(pages, wanted)
    respell_numbers(rows, wanted, pages[0])
    if not pages[0].shows_percent:
        _check_percentages(rows, wanted)
    return rows


def name_in(row: Row) -> str:
    """Return the name of a row's sample or file, which is empty if it has none."""
    return cell(row.cells, *_NAME_COLUMNS)


def time_in(row: Row) -> str:
    """Return when a row's sample was drawn, as text. The date and the time of day can each have a column."""
    stated = cell(row.cells, *_TIME_COLUMNS)
    date = "" if _DATE.search(stated) else cell(row.cells, *_DATE_COLUMNS)
    clock = "" if ":" in stated else cell(row.cells, *_CLOCK_COLUMNS)
    return f"{date} {stated} {clock}".strip()


def vessel_in(row: Row) -> str:
    """Return the vessel that a row's sample was drawn from, which is empty if it names none."""
    return cell(row.cells, *_VESSEL_COLUMNS)


def well_of(row: Row) -> str | None:
    """Return the well that a row names, as `A01`, in one column or in `row` and `column`; or None."""
    text = cell(row.cells, "well", "well id", "position") or cell(row.cells, "row") + cell(row.cells, "column", "col")
    if len(_WELLS.findall(text)) > 1:
        raise UnreadableError(f"{row.place} names several wells, {text[:40]!r}; give each its own row")
    plate_and_well = split_well(text)
    return plate_and_well[1] if plate_and_well else None


def plates_of(row: Row) -> frozenset[str]:
    """Return the keys by which a row's plate is matched. A bare `7` also stands for `plate 7`."""
    plate = cell(row.cells, *PLATE_COLUMNS)
    return keys_of(plate, f"plate {plate}") if plate.isdigit() else keys_of(plate)


def _rows(pages: list[Page], wanted: Sequence[str]) -> list[Row]:
    """Return the rows of all pages, or refuse a sheet that has none.

    Pages of one layout are different batches or plates, so their rows get the column PAGE: equal names on two of
    them are different samples.
    """
    by_page = {page.title: _rows_of_page(page.lines, wanted) for page in pages}
    layouts = {title: frozenset(map(column_key, rows[0].cells)) for title, rows in by_page.items() if rows}
    if not layouts:
        raise UnreadableError(_without_rows(pages, wanted[0]))
    counts = Counter(layouts.values())
    return [
        Row(row.place, row.cells | {PAGE: title}) if counts[layout] > 1 else row
        for title, layout in layouts.items()
        for row in by_page[title]
    ]


def _rows_of_page(lines: list[Line], wanted: Sequence[str]) -> list[Row]:
    """Return a page's rows, in the first of the layouts that gives any."""
    return grid_rows(lines, wanted) or listed_rows(lines, wanted) or table_rows(lines, wanted)


def _without_rows(pages: list[Page], heading: str) -> str:
    """Return what is wrong with a sheet that gives no rows, with the analytes or headings that it seems to have."""
    if analytes := list(dict.fromkeys(name for page in pages for name in listed_analytes(page.lines))):
        return f"lists no result for {heading}; it has {', '.join(analytes[:_LISTED_HEADINGS])}"
    tops = (line for page in pages for line in page.lines[:HEAD_ROWS])
    widest = max(tops, key=lambda line: line.filled, default=Line("", []))
    headings = ", ".join(filter(None, widest.cells[:_LISTED_HEADINGS])) or "nothing"
    where = f" in its first {HEAD_ROWS} rows" if any(len(page.lines) > HEAD_ROWS for page in pages) else ""
    return f"has no plate map, and no rows under a heading {heading}{where}; it has {headings}"


def respell_numbers(rows: list[Row], wanted: Sequence[str], page: Page) -> None:
    """Give each number in the wanted columns a decimal point and no grouping, keeping a `<` before and a unit after."""
    headings = {heading for heading in headings_of(rows) if wanted_headings(wanted, [heading])}
    quantities = [
        (row, heading, quantity)
        for row in rows
        for heading, text in row.cells.items()
        if heading in headings and (quantity := QUANTITY.fullmatch(with_exponent(text)))
    ]
    notation = page.notation(quantity["number"] for _, _, quantity in quantities)
    for row, heading, quantity in quantities:
        bound, number, unit = quantity.groups(default="")
        row.cells[heading] = f"{bound}{notation.plain(number)}{unit}"


def _check_percentages(rows: list[Row], wanted: Sequence[str]) -> None:
    """Refuse a column in % whose values are all below one, from a workbook that does not tell how it shows them."""
    for heading in wanted_headings(wanted, headings_of(rows)):
        if "%" in heading and not any(re.match("[1-9]", row.cells.get(heading, "")) for row in rows):
            raise UnreadableError(f"{heading} is ambiguous: 0.05 may be shown as 5%. Save the sheet as .xlsx or CSV")
