"""Beckman Coulter Vi-CELL XR and BLU. Each states when a sample was counted, and not when it was drawn.

XR   A run summary, whose headings take two rows; or one sample's report, as `name : value` lines or as a worksheet.
BLU  A summary with a sample a row; or a detailed export, with a table of images for each sample.
"""

import re
from itertools import pairwise, zip_longest

from titerwatch.core.errors import NotReadyError
from titerwatch.core.text.names import cell, column_key, headings_for
from titerwatch.drivers.sheets.analysers.export import Export, Known, check_whole, header_with, rows_below, sample_row
from titerwatch.drivers.sheets.analytes import TOTAL_COUNTED, TOTAL_DENSITY, VIABLE_COUNTED, VIABLE_DENSITY
from titerwatch.drivers.sheets.layouts import Line, Row, headings_of
from titerwatch.drivers.sheets.pages import Page, is_number
from titerwatch.drivers.tables.table import HEAD_ROWS

_MILLIONS = "10^6 cells/mL"
_COLUMNS = {  # by a pattern for the heading's key
    "(total)?viable(cellsmlx106|x106cellsml)": Known(VIABLE_DENSITY, _MILLIONS),
    "total(cellsmlx106|x106cellsml)": Known(TOTAL_DENSITY, _MILLIONS),
    "viablecells": Known(VIABLE_COUNTED, "cells"),
    "totalcells|cellcount": Known(TOTAL_COUNTED, "cells"),
    "viability": Known("viability", "%"),
    "(avgdiam|averagediameter).*": Known("cell diameter", "\u00b5m"),
    "averageviablediameter.*": Known("viable cell diameter", "\u00b5m"),
}
# One release of the XR's software writes `data` for `date`.
_TIME_COLUMNS = "Analysis date/time", "Sample date/time", "Sample data/time", "Sample date", "RunDate", "Date"
_BLU_HEADINGS = "Sample ID", "Analysis date/time"


def read_xr(page: Page) -> Export | None:
    """Return the results on a page, or None if it is no export of a Vi-CELL XR."""
    lines = page.lines
    top = header_with(lines, "Sample ID", "Cell type", "File name")
    if top is not None and lines[top].filled > len(_COLUMNS) and _has_second_row(lines[top + 1 :]):
        return _export("Vi-CELL XR", _summary_rows(top, page))
    if not any(column_key("".join(line.cells)).startswith("vicellxr") for line in lines[:HEAD_ROWS]):
        return None
    top = header_with(lines, "Sample ID")
    if top is not None and any(column_key(heading).startswith("viab") for heading in lines[top].cells):
        return _export("Vi-CELL XR", _summary_rows(top, page))
    return _export("Vi-CELL XR", [_report(page)])


def read_blu(page: Page) -> Export | None:
    """Return the results on a page, or None if it is no export of a Vi-CELL BLU."""
    top = header_with(page.lines, *_BLU_HEADINGS)
    if top is None:
        return None
    header, body = page.lines[top], page.lines[top + 1 :]
    if any(column_key(heading).startswith(("viability", "viablex10")) for heading in header.cells):
        if header.cells[-1] == "Wash":  # some releases give the last column no heading
            header = Line(header.place, [*header.cells, "Tag"])
        return _export("Vi-CELL BLU", rows_below(header, body, page))
    if header_with(body, "Image#") is None:
        return None
    starts = [number for number, line in enumerate(page.lines) if line.cells == header.cells]
    blocks = [page.lines[start:stop] for start, stop in pairwise([*starts, len(page.lines)])]
    return _export("Vi-CELL BLU", [_total_of(block, page) for block in blocks])


def _export(analyser: str, rows: list[Row]) -> Export:
    """Return the export with these rows, which are under the analyser's own headings."""
    known = {
        heading: column
        for heading in headings_of(rows)
        for pattern, column in _COLUMNS.items()
        if re.fullmatch(pattern, column_key(heading))
    }
    samples = [sample_row(row, cell(row.cells, "Sample ID"), analysed=_time_of(row)) for row in rows]
    return Export(analyser, samples, known)


def _time_of(row: Row) -> str:
    """Return when a row's sample was counted, as text."""
    dates = (text for heading, text in row.cells.items() if column_key(heading).startswith("date"))
    return cell(row.cells, *_TIME_COLUMNS) or next(dates, "")


def _has_second_row(body: list[Line]) -> bool:
    """Return whether the lines below an XR's header start with the second halves of its headings."""
    return any("(" in text for line in body[:1] for text in line.cells) and not any(map(is_number, body[0].cells))


def _summary_rows(top: int, page: Page) -> list[Row]:
    """Return the rows of an XR's run summary. It can have a hidden row with no date, which is no sample."""
    header, body = page.lines[top], page.lines[top + 1 :]
    if _has_second_row(body):
        halves = zip_longest(header.cells, body[0].cells, fillvalue="")
        header, body = Line(header.place, [" ".join(half).strip() for half in halves]), body[1:]
    rows = rows_below(header, body, page)
    return [row for row in rows if re.search(r"\d", _time_of(row))] or rows


def _report(page: Page) -> Row:
    """Return one sample's report as a row. A worksheet has settings further right, which are left out."""
    cells: dict[str, str] = {}
    for line in page.lines if page.ends_line else page.lines[:-1]:
        if page.delimiter:
            name, _, text = page.delimiter.join(line.cells).rstrip(page.delimiter).partition(":")
        else:
            name, text, *_ = *filter(None, line.cells), ""
        cells.setdefault(name.strip(" :"), text.strip())
    return Row(page.lines[0].place, cells)


def _total_of(block: list[Line], page: Page) -> Row:
    """Return a sample of a BLU's detailed export as one row: its settings, and the total over its images."""
    top = header_with(block, "Image#")
    totals = [line for line in block if headings_for("Total", line.cells[:1])]
    if top is None or not totals:
        raise NotReadyError(f"is cut short: the sample below {block[0].place} has no total")
    check_whole(page, block[top].filled)
    names, texts = block[0].cells, block[1].cells
    cells = dict(zip(names, texts, strict=False)) | dict(zip(block[top].cells, totals[0].cells, strict=False))
    return Row(totals[0].place, cells)
