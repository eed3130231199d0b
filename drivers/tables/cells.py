"""A compiled pass over delimited text that finds its cells and reads the plain numbers among them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.preprocess.kernels.jit import kernel, lean

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int32]

# The kinds of cell. From ORNATE up they are numbers.
EMPTY, TEXT = 0, 1
ORNATE = 2  # with several marks, spaces or a typographic minus, as in 1 234,5
WHOLE = 3
POINT, POINT_OR_THOUSANDS = 4, 5  # as 1.5, and as 1.234
COMMA, COMMA_OR_THOUSANDS = 6, 7  # as 1,5, and as 1,234
WITH_A_MARK = POINT, POINT_OR_THOUSANDS, COMMA, COMMA_OR_THOUSANDS

_TAB, _LF, _CR, _SPACE, _QUOTE, _APOSTROPHE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _NINE, _E = b"\t\n\r \"'+,-.09e"
_POWERS = 10.0 ** np.arange(23)  # those that a float holds exactly
_EXACT_DIGITS = 15
_HUGE_POWER = 9999  # where an exponent stops growing, so that it cannot overflow
_LOWER_CASE = 0x20  # the bit that makes an ASCII letter small
_LAST_ASCII, _TYPOGRAPHIC_MINUS = 0x7F, 0xE2  # the second is the first of that sign's three bytes


class Cells(NamedTuple):
    """Where each cell of a text is, and what it holds.

    Row r has the cells from `rows[r]` up to `rows[r + 1]`, and blank rows are left out. The other arrays have an entry
    for each cell.
    """

    rows: Offsets
    starts: Offsets
    stops: Offsets
    kinds: Bytes
    values: Floats  # NaN where the text must be converted the slow way


@lean
def count_cells(text: Bytes, delimiter: int) -> int:
    """Return an upper bound on the number of cells in a text."""
    count = 1
    also_delimiter = _TAB if delimiter == _SPACE else delimiter
    for i in range(len(text)):
        count += (text[i] == delimiter) | (text[i] == also_delimiter) | (text[i] == _LF) | (text[i] == _CR)
    return count


def split(text: Bytes, delimiter: int, capacity: int) -> Cells:
    """Return the cells of a UTF-8 text that ends with a line break, and has at most `capacity` of them.

    A space as the delimiter means any run of blanks.
    """
    rows, starts, stops = np.zeros(capacity + 1, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    kinds, values = np.empty(capacity, np.uint8), np.empty(capacity)
    row_count, count = _split(text, delimiter, rows, starts, stops, kinds, values)
    return Cells(rows[: row_count + 1], starts[:count], stops[:count], kinds[:count], values[:count])


@kernel
def gather(values: Floats, firsts: Offsets, columns: Integers) -> Floats:
    """Return the block of these columns from the rows that begin at `firsts`."""
    block = np.empty((len(firsts), len(columns)))
    for row in range(len(firsts)):
        for column in range(len(columns)):
            block[row, column] = values[np.uint64(firsts[row] + columns[column])]
    return block


@kernel
def count_by_row(kinds: Bytes, rows: Offsets, least_kind: int) -> Integers:
    """Return how many cells of each row are of this kind or a higher one."""
    counts = np.zeros(len(rows) - 1, np.intp)
    for row in range(len(counts)):
        for cell in range(rows[row], rows[row + 1]):
            counts[row] += kinds[np.uint64(cell)] >= least_kind
    return counts


@lean
def _split(
    text: Bytes, delimiter: int, rows: Offsets, starts: Offsets, stops: Offsets, kinds: Bytes, values: Floats
) -> tuple[int, int]:
    """Fill the arrays of `Cells`, and return the number of rows and of cells."""
    also_delimiter = _TAB if delimiter == _SPACE else delimiter
    at = row = cell = 0
    is_filled = False
    while at < len(text):
        while _byte(text, at) == _SPACE or (_byte(text, at) == _TAB and delimiter != _TAB):
            at += 1
        start = at
        closing = _closing_quote(text, at) if _byte(text, at) == _QUOTE else -1
        if closing >= 0:
            start, at = start + 1, closing
            while start < closing and _byte(text, start) == _SPACE:
                start += 1
        kind, value, number_end = _number(text, start, delimiter if closing < 0 else 0)
        at = max(at, number_end)
        byte = _byte(text, at)
        while byte != delimiter and byte != also_delimiter and byte != _LF and byte != _CR:
            at += 1
            byte = _byte(text, at)
        stop = at if closing < 0 else closing
        while stop > start and _byte(text, stop - 1) <= _SPACE:
            stop -= 1
        if stop == start:
            kind = EMPTY
        elif number_end != stop:
            kind, value = (ORNATE if _is_ornate(text, start, stop) else TEXT), np.nan
        starts[cell], stops[cell], kinds[cell], values[cell] = start, stop, kind, value
        is_filled |= kind != EMPTY
        cell += 1
        at += 1
        if byte == _LF or byte == _CR:  # noqa: SIM109
            if is_filled:
                row += 1
                rows[row] = cell
            cell, is_filled = rows[row], False  # the next row overwrites a blank one
            if byte == _CR and at < len(text) and _byte(text, at) == _LF:
                at += 1
    return row, cell


@lean
def _byte(text: Bytes, at: int) -> int:
    """Return the byte at an offset. An unsigned index spares the check for one that counts from the end."""
    return np.int64(text[np.uint64(at)]).item()


@lean
def _number(text: Bytes, at: int, delimiter: int) -> tuple[int, float, int]:
    """Read as much as is a plain number, and return its kind, its value and where it ends.

    This runs for every cell, so it adds truth values where a branch would be mispredicted.
    """
    start, sign = at, -1.0 if _byte(text, at) == _MINUS else 1.0
    at += _byte(text, at) == _MINUS or _byte(text, at) == _PLUS
    first, mantissa, kind, exponent = at, 0, WHOLE, 0
    while _ZERO <= _byte(text, at) <= _NINE:
        mantissa = 10 * mantissa + (_byte(text, at) - _ZERO)
        at += 1
    digits = at - first
    if _byte(text, at) == _POINT or (_byte(text, at) == _COMMA and delimiter != _COMMA):
        kind = POINT if _byte(text, at) == _POINT else COMMA
        at += 1
        while _ZERO <= _byte(text, at) <= _NINE:
            mantissa = 10 * mantissa + (_byte(text, at) - _ZERO)
            at, exponent = at + 1, exponent - 1
        is_like_thousands = exponent == -3 and 1 <= digits <= 3 and _byte(text, first) != _ZERO
        kind += is_like_thousands and _byte(text, at) | _LOWER_CASE != _E  # to the kind that ends in _OR_THOUSANDS
        digits -= exponent
    if digits == 0:
        return TEXT, np.nan, start
    if _byte(text, at) | _LOWER_CASE == _E:
        is_negative = _byte(text, at + 1) == _MINUS
        end, power = at + 1 + (is_negative or _byte(text, at + 1) == _PLUS), 0
        while _ZERO <= _byte(text, end) <= _NINE:
            power = min(10 * power + _byte(text, end) - _ZERO, _HUGE_POWER)
            at = end = end + 1
        exponent += -power if is_negative else power
    if digits > _EXACT_DIGITS or abs(exponent) >= len(_POWERS):
        return kind, np.nan, at
    # Both factors are exact, so the one rounding gives what float() would (Clinger 1990).
    return kind, sign * (mantissa / _POWERS[-exponent] if exponent < 0 else mantissa * _POWERS[exponent]), at


@lean
def _closing_quote(text: Bytes, opening: int) -> int:
    """Return where a quote closes, or -1 unless that is at the end of a cell: it is then an ordinary character."""
    at = opening + 1
    while at < len(text):
        if text[at] == _QUOTE:
            if text[at + 1] != _QUOTE:
                return at if text[at + 1] in (_TAB, _LF, _CR, _SPACE, _COMMA, ord(";"), ord("|")) else -1
            at += 1
        at += 1
    return -1


@lean
def _is_ornate(text: Bytes, start: int, stop: int) -> bool:
    """Return whether a cell has only digits, signs, marks and spaces, and starts and ends as a number does."""
    for byte in text[start:stop]:
        is_mark = _PLUS <= byte <= _POINT or byte in (_SPACE, _APOSTROPHE) or byte > _LAST_ASCII
        if not is_mark and not _ZERO <= byte <= _NINE:
            return False
    first = text[start]
    starts_well = first != _SPACE and first != _APOSTROPHE and (first <= _LAST_ASCII or first == _TYPOGRAPHIC_MINUS)
    return bool(starts_well and _ZERO <= text[stop - 1] <= _NINE)
