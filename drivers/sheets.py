"""Lab sheets and plate maps, from delimited text or a workbook: rows of text under their headings."""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

import python_calamine

from titerwatch.core.errors import UnreadableError
from titerwatch.core.names import column_key, headings_for, name_and_unit
from titerwatch.drivers.formats import load
from titerwatch.drivers.formats.numbers import GROUPED, NUMBER, notation_of
from titerwatch.drivers.formats.table import HEAD_ROWS, Table
from titerwatch.drivers.formats.wide_table import SUMMARY_ROWS
from titerwatch.drivers.settings import ReadSettings

MAX_ROWS, MAX_CELLS = 100_000, 5_000_000
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_QUANTITY = re.compile(rf"([<>\u2264\u2265]=?\s*)?({NUMBER.pattern})(\s*[^\d\s.,:/-].*)?")
Grid = list[tuple[str, list[str]]]  # each row that holds something, with where it is


class Row(NamedTuple):
    place: str  # such as `lab.csv line 7`
    cells: dict[str, str]


def read_sheet(path: Path, wanted: Sequence[str], settings: ReadSettings) -> list[Row]:
    """Return the rows of every table with one of the `wanted` columns, and the wells of every plate map.

    Numbers in the `wanted` columns are respelled with a decimal point.
    """
    try:
        content = load(path, settings).content
        is_workbook = content.startswith(_WORKBOOKS)
        pages = list(_workbook(content, path.name)) if is_workbook else [_text(content, path.name, settings)]
        rows = [row for grid in pages for row in _plate_maps(grid, wanted) or _table(grid, wanted)]
        if not rows:
            widest = max((cells for grid in pages for _, cells in grid[:HEAD_ROWS]), key=_filled, default=[])
            has = ", ".join(filter(None, widest[:20])) or "nothing"
            raise UnreadableError(f"has no plate map, and no rows under a heading {wanted[0]}; it has {has}")
        return _with_plain_numbers(rows, wanted, settings)
    except UnreadableError as error:
        raise UnreadableError(f"{path}: {error}") from error


def _text(content: bytes, name: str, settings: ReadSettings) -> Grid:
    table = Table(content, settings.decimal)
    _check_size(len(table), int(table.lengths.sum()))
    return [(f"{name} line {table.line_of(row)}", table.row(row)) for row in range(len(table))]


def _workbook(content: bytes, name: str) -> Iterator[Grid]:
    try:
        book = python_calamine.load_workbook(io.BytesIO(content))
        for title in book.sheet_names:
            sheet = book.get_sheet_by_name(title, load_merged_cells=False)
            _check_size(sheet.total_height, sheet.total_height * sheet.total_width)
            rows = enumerate(sheet.to_python(skip_empty_area=False), start=1)
            place = f"{name} {title}" if len(book.sheet_names) > 1 else name
            yield [(f"{place} row {number}", cells) for number, row in rows if any(cells := list(map(_spelled, row)))]
    except python_calamine.CalamineError as error:
        raise UnreadableError(f"is not a workbook that can be read: {error}") from error


def _spelled(value: object) -> str:
    if isinstance(value, float):
        text = f"{value:.15g}"
        return f"{text}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text  # so that 1.234 is no thousand
    return value.isoformat() if isinstance(value, datetime | date | time) else str(value).strip()


def _check_size(rows: int, cells: int) -> None:
    if rows > MAX_ROWS or cells > MAX_CELLS:
        raise UnreadableError(f"has more than the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _table(grid: Grid, wanted: Sequence[str]) -> list[Row]:
    """The header is the row that names the most wanted columns; a title can name one too."""
    matches = [sum(bool(headings_for(name, cells)) for name in wanted) for _, cells in grid[:HEAD_ROWS]]
    if not any(matches):
        return []
    start = max(range(len(matches)), key=lambda number: (matches[number], _filled(grid[number][1])))
    header, body = grid[start][1], grid[start + 1 :]
    headings = [" ".join(cell.split()) for cell in header]
    if body and _is_units(body[0][1], headings):
        units, body = (body[0][1] + [""] * len(headings))[: len(headings)], body[1:]
        headings = [f"{one} ({unit.strip('()[]')})" if unit else one for one, unit in zip(headings, units, strict=True)]
    if repeated := [one for one in headings if one and headings.count(one) > 1 and one in _among(wanted, headings)]:
        raise UnreadableError(f"has two columns named {repeated[0]!r}")
    rows = []
    for place, cells in body:
        if _filled(cells[len(header) :]):
            raise UnreadableError(f"{place} has more cells than the header; a decimal comma needs quotes or semicolons")
        if cells != header and column_key(next(filter(None, cells))) not in SUMMARY_ROWS:
            padded = cells + [""] * len(headings)
            rows.append(Row(place, {one: cell for one, cell in zip(headings, padded, strict=False) if one}))
    return rows


def _among(wanted: Sequence[str], headings: Sequence[str]) -> set[str]:
    return {heading for name in wanted for heading in headings_for(name, headings)}


def _is_units(cells: Sequence[str], headings: Sequence[str]) -> bool:
    first = next(column for column, heading in enumerate(headings) if heading)
    has_no_name = not any(cells[: first + 1])
    return (
        has_no_name
        and any(re.search(r"[/%(\[]|^[mµun]?M$", cell) for cell in cells)
        and not any(_QUANTITY.fullmatch(cell) for cell in cells)
    )


def _plate_maps(grid: Grid, wanted: Sequence[str]) -> list[Row]:
    """A map has columns 1, 2, 3… and rows A, B, C…. Its corner, or else the line above, says what it holds."""
    wells: dict[str, Row] = {}
    for top, (_, numbers) in enumerate(grid[:-1]):
        left = numbers.index("1") if "1" in numbers else 0
        width = next((n for n, cell in enumerate(numbers[left:]) if cell != str(n + 1)), len(numbers) - left)
        if not left or width < 3 or not _is_lettered(grid[top + 1][1], left):
            continue
        above = grid[top - 1][1] if top and not _is_lettered(grid[top - 1][1], left) else []
        titles = [cell for cell in (numbers[left - 1], *above) if cell]
        heading = next((title for title in titles if _among(wanted, [name_and_unit(title)[0]])), None)
        for place, cells in grid[top + 1 :]:
            if not _is_lettered(cells, left):
                break
            for column, text in enumerate(cells[left : left + width], start=1):
                well = f"{cells[left - 1].upper()}{column:02}"
                if text:
                    row = wells.setdefault(well, Row(f"{place}, well {well}", {"well": well})).cells
                    if (name := heading or _untitled(grid[top + 1 :], left, wanted)) in row:
                        raise UnreadableError(f"has two plate maps of {name}; title each with the column that it gives")
                    row[name] = text
    return list(wells.values())


def _is_lettered(cells: Sequence[str], left: int) -> bool:
    return len(cells) >= left and cells[left - 1].upper() in tuple(ascii_uppercase[:16])


def _untitled(grid: Grid, left: int, wanted: Sequence[str]) -> str:
    """Numbers are the first target, and words are sample names."""
    texts = [cell for _, cells in grid[:8] if _is_lettered(cells, left) for cell in cells[left:] if cell]
    return wanted[0] if 2 * sum(bool(_QUANTITY.fullmatch(text)) for text in texts) > len(texts) else "sample"


def _with_plain_numbers(rows: list[Row], wanted: Sequence[str], settings: ReadSettings) -> list[Row]:
    headings = _among(wanted, list({heading: None for row in rows for heading in row.cells}))
    found = [
        (row.cells, heading, quantity)
        for row in rows
        for heading, text in row.cells.items()
        if heading in headings and (quantity := _QUANTITY.fullmatch(text))
    ]
    notation = GROUPED[settings.decimal] if settings.decimal else notation_of(quantity[2] for _, _, quantity in found)
    for cells, heading, quantity in found:
        cells[heading] = f"{quantity[1] or ''}{notation.plain(quantity[2])}{quantity[3] or ''}"
    return rows
