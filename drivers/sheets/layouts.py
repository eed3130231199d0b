"""The two ways in which a sheet is laid out: as a table under a header, or as grids in the shape of a plate."""

import re
from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

from titerwatch.core.errors import UnreadableError
from titerwatch.core.text.names import column_key, headings_for, name_and_unit
from titerwatch.core.text.units import unit_key
from titerwatch.drivers.plates.grids import numbered_columns
from titerwatch.drivers.sheets.conversion import parse_unit
from titerwatch.drivers.tables.headings import SUMMARY_ROWS
from titerwatch.drivers.tables.numbers import NUMBER
from titerwatch.drivers.tables.table import HEAD_ROWS

QUANTITY = re.compile(rf"(?P<bound>[<>\u2264\u2265]=?\s*)?(?P<number>{NUMBER.pattern})(?P<unit>\s*[^\d\s.,:/-].*)?")
_PLATE = re.compile(r"\bplate[\s#_-]*(?!map|layout)\w+", re.I)
_LIKE_A_UNIT = re.compile(r"[/%(\[]|^[mµun]?M$")
_UNIT_LABELS = ("unit", "units")
_ROW_LETTERS = tuple(ascii_uppercase[:16])  # of a plate of 384 wells
_MIN_GRID_COLUMNS = 3
_SAMPLED_ROWS = 8  # of a grid with no title, which show what it holds


class Line(NamedTuple):
    """A line of a text or a row of a workbook that holds something, and where it is."""

    place: str  # such as `lab.csv line 7`
    cells: list[str]

    @property
    def filled(self) -> int:
        """Return how many of the cells hold something."""
        return sum(map(bool, self.cells))


class Row(NamedTuple):
    """What a sheet says about one sample or well, by heading, and where it says so."""

    place: str
    cells: dict[str, str]


def headings_of(rows: Sequence[Row]) -> list[str]:
    """Return each heading that any of the rows has, once."""
    return list(dict.fromkeys(heading for row in rows for heading in row.cells))


def wanted_headings(wanted: Sequence[str], headings: Sequence[str]) -> set[str]:
    """Return those of the headings that stand for one of the wanted columns."""
    return {heading for name in wanted for heading in headings_for(name, headings)}


def table_rows(lines: list[Line], wanted: Sequence[str]) -> list[Row]:
    """Return the rows below the header, or none if no line names a wanted column. Totals are left out.

    The header is the line that names the most wanted columns; a title can name one too.
    """
    matches = [sum(bool(headings_for(name, line.cells)) for name in wanted) for line in lines[:HEAD_ROWS]]
    if not any(matches):
        return []
    start = max(range(len(matches)), key=lambda number: (matches[number], lines[number].filled))
    return rows_under(lines[start].cells, lines[start + 1 :], wanted)


def rows_under(header: list[str], body: list[Line], wanted: Sequence[str]) -> list[Row]:
    """Return the rows of a table with this header, in which no wanted column may come twice."""
    headings = [" ".join(cell.split()) for cell in header]
    if body and _is_units(body[0].cells, headings):
        headings, body = _with_units(headings, body[0].cells), body[1:]
    needed = wanted_headings(wanted, headings)
    counts = Counter(heading for heading in headings if heading and heading in needed)
    if repeated := [heading for heading, count in counts.items() if count > 1]:
        raise UnreadableError(f"has two columns named {repeated[0]!r}")
    rows = []
    for place, cells in body:
        if any(cells[len(header) :]):
            raise UnreadableError(f"{place} has more cells than the header; a decimal comma needs quotes or semicolons")
        if cells != header and column_key(next(filter(None, cells))) not in SUMMARY_ROWS:
            padded = cells + [""] * len(headings)
            rows.append(Row(place, {heading: cell for heading, cell in zip(headings, padded, strict=False) if heading}))
    return rows


def _is_units(cells: Sequence[str], headings: Sequence[str]) -> bool:
    """Return whether the line below the header gives the columns' units, and is no sample."""
    first = next(column for column, heading in enumerate(headings) if heading)
    name = "".join(cells[: first + 1])
    has_a_unit = "-" in cells or any(map(_LIKE_A_UNIT.search, cells))
    looks_like_units = column_key(name) in _UNIT_LABELS or (has_a_unit and name in ("", "-"))
    return looks_like_units and not any(map(QUANTITY.fullmatch, cells))


def _with_units(headings: list[str], units: list[str]) -> list[str]:
    """Return the headings, each with the unit that stands below it in brackets."""
    joined = []
    for heading, cell in zip(headings, units + [""] * len(headings), strict=False):
        unit = "" if column_key(cell) in _UNIT_LABELS else cell.strip("()[]-")
        own_unit = name_and_unit(heading)[1] or ""
        is_repeat = unit_key(unit) == unit_key(own_unit)
        if unit and not is_repeat and parse_unit(own_unit):
            raise UnreadableError(f"has the unit {unit} below the heading {heading!r}; keep the one that is right")
        joined.append(f"{heading} ({unit})" if unit and not is_repeat else heading)
    return joined


def grid_rows(lines: list[Line], wanted: Sequence[str]) -> list[Row]:
    """Return a row for each well that the sheet's grids fill, with a column for each grid.

    A grid has the columns 1, 2, 3… and the rows A, B, C…. Its corner, or the line above, names its column and plate.
    """
    wells: dict[tuple[str, str], Row] = {}
    plate, unread = "", []
    for top, header in enumerate(lines[:-1]):
        columns = numbered_columns(header.cells)
        # A row of a grid can hold 1, 2, 3… too, and is told from a header by its own letter.
        is_header = len(columns) >= _MIN_GRID_COLUMNS and not (wells and _is_lettered(header, columns))
        if not is_header or not _is_lettered(lines[top + 1], columns):
            if _is_like_a_grid(lines[top : top + 3]):
                unread.append(header.place)
            continue
        above = lines[top - 1].cells if top and not _is_lettered(lines[top - 1], columns) else []
        titles = [cell for cell in (header.cells[columns.start - 1], *above) if cell]
        plate = next((match[0] for title in titles if (match := _PLATE.search(title))), plate)
        heading = _heading_of_grid(titles, lines[top + 1 : top + 1 + _SAMPLED_ROWS], columns, wanted)
        for line in lines[top + 1 :]:
            if not _is_lettered(line, columns):
                break
            for column, text in enumerate(line.cells[columns.start : columns.stop], start=1):
                if not text:
                    continue
                well = f"{line.cells[columns.start - 1].upper()}{column:02}"
                row = wells.setdefault((plate, well), Row(f"{line.place}, well {well}", {"well": well, "plate": plate}))
                if heading in row.cells:
                    raise UnreadableError(f"has two plate maps of {heading}; title each with the column that it gives")
                row.cells[heading] = text
    if wells and unread:  # to pass over a grid of dilutions, say, would leave every sample undiluted
        raise UnreadableError(f"{unread[0]} starts a grid whose columns are not numbered 1, 2, 3 and so on")
    return list(wells.values())


def _is_like_a_grid(lines: list[Line]) -> bool:
    """Return whether these lines are a header with a column's number in it, and then the rows A and B."""
    letters = [next(filter(None, line.cells), "").upper() for line in lines[1:]]
    return letters == ["A", "B"] and any(map(str.isdecimal, lines[0].cells))


def _is_lettered(line: Line, columns: range) -> bool:
    """Return whether a line has the letter of a plate's row just left of these columns."""
    return len(line.cells) >= columns.start and line.cells[columns.start - 1].upper() in _ROW_LETTERS


def _heading_of_grid(titles: list[str], first_lines: list[Line], columns: range, wanted: Sequence[str]) -> str:
    """Return the title that names a wanted column. With none, numbers are the first target and words are samples."""
    for title in titles:
        if wanted_headings(wanted, [name_and_unit(title)[0]]):
            return title
    texts = [
        cell for line in first_lines if _is_lettered(line, columns) for cell in line.cells[columns.start :] if cell
    ]
    are_mostly_numbers = 2 * sum(bool(QUANTITY.fullmatch(text)) for text in texts) > len(texts)
    return wanted[0] if are_mostly_numbers else "sample"
