"""Excel and OpenDocument workbooks, as pages of text cells."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import NamedTuple

from titerwatch.core.errors import NotReadyError, UnreadableError

MAX_ROWS, MAX_CELLS, MAX_UNPACKED_BYTES = 100_000, 5_000_000, 512 * 2**20
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PERCENT_STYLE = re.compile(rb'<xf [^>]*numFmtId="(?:9|10)"|formatCode="[^"]*%')


class Page(NamedTuple):
    title: str
    rows: list[list[str]]  # from the first, with the empty ones


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def shows_percent(content: bytes) -> bool:
    """Only in an .xlsx can a cell that shows 5% be told from one that shows 0.05."""
    return b"xl/styles.xml" in content


def read_pages(content: bytes) -> list[Page]:
    import python_calamine

    try:
        percents = set(_percent_cells(content)) if content.startswith(_ZIP) else set()
        book, pages = python_calamine.load_workbook(io.BytesIO(content)), []
        for title in book.sheet_names:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            check_size(sheet.total_height, sheet.total_height * sheet.total_width)
            rows = [list(map(_spelled, row)) for row in sheet.to_python(skip_empty_area=False)]
            for _, row, column in (place for place in percents if place[0] == title):
                rows[row][column] = f"{_spelled(100 * float(rows[row][column]))}%"
            pages.append(Page(title, rows))
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise NotReadyError(f"is not a workbook that can be read, or not a whole one: {error}") from error
    return pages


def check_size(rows: int, cells: int) -> None:
    if rows > MAX_ROWS or cells > MAX_CELLS:
        raise UnreadableError(f"has more than the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")


def _percent_cells(content: bytes) -> Iterator[tuple[str, int, int]]:
    """calamine is the fast reader, but knows nothing of styles."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(one.file_size for one in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise UnreadableError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB")
        if not (shows_percent(content) and _PERCENT_STYLE.search(archive.read("xl/styles.xml"))):
            return
    import openpyxl

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about features that it would not save
        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True):
            for one in (one for row in sheet.iter_rows() for one in row if type(one.value) in (int, float)):
                if "%" in re.sub(r'"[^"]*"|\\.', "", one.number_format):
                    yield sheet.title, one.row - 1, one.column - 1


def _spelled(value: object) -> str:
    if isinstance(value, float):
        text = f"{value:.15g}"
        return f"{text}0" if text[-4:-3] == "." and 1 <= abs(value) < 1000 else text  # so that 1.234 is no thousand
    return value.isoformat() if isinstance(value, datetime | date | time) else str(value).strip()
