"""A delimited text or a workbook as pages of lines."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from titerwatch.core.errors import UnreadableError
from titerwatch.drivers.files.limits import read_content
from titerwatch.drivers.sheets.layouts import Line
from titerwatch.drivers.tables import workbook
from titerwatch.drivers.tables.numbers import GROUPED, MISSING, NUMBER, Notation, notation_of
from titerwatch.drivers.tables.table import Table

_NO_VALUE = MISSING | {"nan", "m"}


class Page(NamedTuple):
    """A worksheet, or the whole of a text. `decimal` is the mark that the user has stated, if any."""

    title: str
    lines: list[Line]
    decimal: str | None = None
    delimiter: str = ""  # of a text
    shows_percent: bool = True  # if not, a cell that shows 5% reads 0.05
    ends_line: bool = True  # if not, the last line may be only the start of one

    def notation(self, cells: Iterable[str]) -> Notation:
        """Return how the numbers among these cells are written, or refuse them if that is ambiguous."""
        if self.decimal:
            return GROUPED[self.decimal]
        # Semicolons are the habit of those who write a thousand as 1.000.
        return notation_of(filter(is_number, cells), doubt_points=self.delimiter == ";")


def read_pages(path: Path, decimal: str | None, name: str = "") -> list[Page]:
    """Return the pages of a file that hold anything. Binary content has none. Each line's place starts with `name`."""
    content = read_content(path)
    pages = _worksheets(content, decimal, name) if workbook.is_workbook(content) else [_text(content, decimal, name)]
    return [page for page in pages if page.lines]


def is_number(cell: str) -> bool:
    """Return whether a cell holds a number in any notation, and nothing else."""
    return bool(NUMBER.fullmatch(cell))


def cell_at(line: Line, column: int) -> str:
    """Return a line's text in one column, which is empty if the line is too short."""
    return line.cells[column] if column < len(line.cells) else ""


def number_in(cell: str, notation: Notation, place: str) -> float:
    """Return a cell's finite value, or NaN if it says that there is none. Any other text is refused at its place."""
    if cell.lower() in _NO_VALUE:
        return math.nan
    try:
        value = float(notation.plain(cell))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UnreadableError(f"{place}: {cell[:40]!r} is not a number")
    return value


def _text(content: bytes, decimal: str | None, name: str) -> Page:
    """Return the one page of a delimited text."""
    table = Table(content, decimal)
    workbook.check_size(len(table), int(table.lengths.max(initial=0)))  # short rows are padded later
    lines = [Line(f"{name} line {table.line_of(row)}".lstrip(), table.row(row)) for row in range(len(table))]
    return Page("", lines, decimal, table.delimiter, ends_line=table.ends_line)


def _worksheets(content: bytes, decimal: str | None, name: str) -> list[Page]:
    """Return the pages of a workbook. Where there are several, a line's place has its page's title."""
    worksheets, shows_percent, pages = workbook.read_pages(content), workbook.shows_percent(content), []
    for title, rows in worksheets:
        place = f"{name} {title}" if len(worksheets) > 1 else name
        lines = [Line(f"{place} row {number}".lstrip(), cells) for number, cells in enumerate(rows, 1) if any(cells)]
        pages.append(Page(title, lines, decimal, shows_percent=shows_percent))
    return pages
