"""The header of a table with one spectrum a row: which columns are channels, and where a header comes again."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np
from fastnumbers import try_float

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.errors import UnreadableError
from titerwatch.core.text.names import column_key
from titerwatch.core.text.units import unit_in
from titerwatch.drivers.files.limits import check_axis
from titerwatch.drivers.tables.headings import SAMPLE_COLUMNS, TIME_COLUMNS, is_axis_heading
from titerwatch.drivers.tables.numbers import NUMBER
from titerwatch.drivers.tables.table import Table

MIN_CHANNELS = 3
CHANNEL_HEADING = re.compile(rf"X?(?P<number>{NUMBER.pattern})\s*(?P<unit>nm|cm-1|1/cm|)", re.I)  # `400 nm`, `X400`
_AXIS_UNIT = re.compile(r" ?(?:nm|cm-1|1/cm)$", re.I)
_TELLING_CHANNELS = 8  # so many values seldom run one way by chance
_MOST_STRAY_LETTERS, _LONGEST_NUMBER = 2, 30  # of a heading that is taken for a damaged number
_PURITY_RATIO = re.compile(r"A?260/A?280", re.I)
_DATE_OR_TIME = re.compile(r"\d:\d\d|\d{1,4}([-/.])\d\d?\1\d\d")
_TOLD_BY_HEADINGS = 20  # of a header's words, which are looked at
_FILTERS_NM = range(190, 1101)
_NO_HEADING = re.compile(r"\W*|#[A-Z/0]+[!?]|nan|inf|#?n/a", re.I)  # as `###`, or a spreadsheet's `#REF!`


class WideHeader:
    """A row of headings. `channels` are the columns that hold the spectra, and `axis` is what their headings give."""

    def __init__(self, table: Table, row: int) -> None:
        """Find the columns that are headed by a number, bare or with a unit."""
        self._table, self._row = table, row
        self.length = int(table.lengths[row])
        self.axis_unit: str | None = None
        if table.numeric[row] >= MIN_CHANNELS:
            self.channels: Integers = table.numeric_columns(row)
            self.axis: Floats = table.numbers([row], self.channels)[0]
        else:
            matches = {
                column: match for column, match in enumerate(map(CHANNEL_HEADING.fullmatch, self.cells)) if match
            }
            self.channels = np.array(list(matches), np.intp)
            self.axis = table.notation.numbers([match["number"] for match in matches.values()])
            self.axis_unit = next((unit_in(match["unit"]) for match in matches.values()), None)
        others = np.setdiff1d(np.arange(self.length), self.channels, assume_unique=True).tolist()
        self._others = {column: " ".join(table.column([row], column)[0].split()) for column in others}
        self.headings = {column: text for column, text in self._others.items() if text}  # of the other columns
        self.value_unit: str | None = None
        if any(map(_PURITY_RATIO.fullmatch, self.headings.values())):  # as NanoDrop writes, which names no unit
            self.axis_unit, self.value_unit = "nm", "absorbance"
        elif len(self.channels) and is_axis_heading(corner := self.headings.get(int(self.channels[0]) - 1, "")):
            self.axis_unit = self.axis_unit or unit_in(corner)
        self.width = 1 + max([*self.channels[-1:].tolist(), *self.headings], default=0)

    @cached_property
    def cells(self) -> list[str]:
        """Return the text of each heading."""
        return self._table.row(self._row)

    def check(self, table: Table, rows: Integers) -> None:
        """Refuse a header that would misread these rows: for its axis, a repeated name, or a damaged number."""
        check_axis(self.axis)
        if repeated := [heading for heading, count in Counter(self.headings.values()).items() if count > 1]:
            raise UnreadableError(f"has two columns named {repeated[0]!r}")
        for column, text in self._others.items():
            place = int(np.searchsorted(self.channels, column))  # on the axis, if it were a channel
            if not np.any(abs(self.channels[max(0, place - 1) : place + 1] - column) == 1):
                continue
            if _NO_HEADING.fullmatch(text):
                is_index = not place and not any(named < column for named in self.headings)
                is_damaged = not is_index and any(map(NUMBER.fullmatch, table.column(rows, column)))
            else:
                is_damaged = self._could_be_point(text, place)
            if is_damaged:
                raise UnreadableError(
                    f"column {column + 1} seems to be a channel, but its heading {text[:40]!r} is no number "
                    "like the others; correct it, or give the column a name"
                )

    def repeated_in(self, table: Table, row: int, first_cells: Sequence[str]) -> list[str] | None:
        """Return the headings in a later row, if it is a header. It may have been written on to a torn line."""
        column, name = next(iter(self.headings.items()), (0, ""))
        cell = first_cells[column] if column < len(first_cells) else table.cell(row, column)
        is_named = column_key(cell) == column_key(name) or column_key(first_cells[0]) in SAMPLE_COLUMNS + TIME_COLUMNS
        if not is_named and table.lengths[row] == self.length and table.numeric[row] >= MIN_CHANNELS:
            return None
        cells = [text.lstrip("\ufeff") for text in table.row(row)]
        if name and not is_named:
            ends = [place for place, text in enumerate(cells) if text.endswith(name)]
            if ends and 0 == column < ends[0]:
                cells = [name, *cells[ends[0] + 1 :]]
            elif name not in cells:
                return None
        later = WideHeader(table.of_cells(cells), 0)
        if len(later.channels) < MIN_CHANNELS:
            return None
        if later.headings == self.headings and len(later.headings) > 1:
            return cells
        return cells if later._is_axis_after(self) else None

    def _is_axis_after(self, earlier: WideHeader) -> bool:
        """Return whether these numbers are an axis, and not the values of a row with a heading's name or with none."""
        steps = np.diff(self.axis)
        if np.array_equal(self.axis, earlier.axis):
            return True
        if not (np.all(steps > 0) or np.all(steps < 0)):
            return False
        overlaps = self.axis.min() <= earlier.axis.max() and earlier.axis.min() <= self.axis.max()
        is_bare = self._table.numeric[self._row] == self._table.filled[self._row]
        return bool(not is_bare or overlaps or len(self.axis) >= _TELLING_CHANNELS)

    def _could_be_point(self, text: str, place: int) -> bool:
        """Return whether a heading, with a letter or two mended, would fit at this place on the axis."""
        text = _AXIS_UNIT.sub("", text)
        axis = self.axis
        before, after = 2 * axis[0] - axis[1], 2 * axis[-1] - axis[-2]  # where the axis would go on
        if try_float(text.rpartition(" ")[2], on_fail=math.nan) == (after if place else before):
            return True
        stray = len(re.findall(r"\D", text)) - len(re.findall(r"^-|(?<=\d)[.,](?=\d+$)", text))
        if len(text) > _LONGEST_NUMBER or stray > _MOST_STRAY_LETTERS or 2 * stray >= len(text):
            return False
        if re.match(r"[^\W\d_]{2}", text):  # a name, such as OD600
            return False
        low, high = sorted(np.r_[2 * before - axis[0], axis, 2 * after - axis[-1]][place : place + 2])
        choices = [[letter] if letter.isdecimal() else ["", letter, *".0123456789"] for letter in text]
        spellings = filter(re.compile(r"-?\d+\.?\d*").fullmatch, map("".join, product(*choices)))
        return any(low < float(spelling) < high for spelling in spellings)


def heads_an_axis(table: Table, row: int) -> bool:
    """Return whether a row of words and numbers is a header, and not the first row of a table of other things."""
    is_numeric = table.is_numeric(row)
    words = [table.cell(row, column) for column in np.flatnonzero(~is_numeric)[:_TOLD_BY_HEADINGS].tolist()]
    if any(column_key(word) in (*SAMPLE_COLUMNS, *TIME_COLUMNS, "well") or is_axis_heading(word) for word in words):
        return True
    if any(map(_DATE_OR_TIME.search, words)):
        return False
    columns = np.flatnonzero(is_numeric)
    above = table.row(row - 1) if row and not table.numeric[row - 1] else []
    has_headings_above = 2 * len({above[column] for column in columns if column < len(above)} - {""}) > len(columns)
    if len(columns) >= _TELLING_CHANNELS and not has_headings_above:
        return True
    axis = table.numbers([row], columns)[0]
    steps = np.diff(axis)
    is_even = bool(steps[0]) and np.allclose(steps, steps[0], rtol=0.05)
    if has_headings_above:
        return is_even and len(axis) >= _TELLING_CHANNELS
    return is_even or all(point in _FILTERS_NM for point in axis.tolist())
