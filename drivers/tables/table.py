"""Delimited text as people and instruments save it. Every text format reads through this."""

import copy
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from titerwatch.core.arrays import Floats, Integers, Mask
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.drivers.files.text import text_of
from titerwatch.drivers.tables import cells
from titerwatch.drivers.tables.delimiters import delimiter_of
from titerwatch.drivers.tables.numbers import GROUPED, PLAIN, Notation, WordValue, notation_of

MAX_CELLS = 50_000_000
HEAD_LETTERS = 16_384
HEAD_ROWS = 200  # titles and settings above a table's data may take this many rows
BINARY_WITHIN = 4096  # a zero byte this near the start marks a binary file
_HEAD_MARGIN = 200  # letters of the head that follow its last word
_TITLE_CELLS = 12  # into which a delimiter may have split a title
_MAX_ORNATE_EXAMPLES = 1000
_DOS_END_OF_FILE = "\x1a"
# As East Asian keyboards type them. The separators are left out, since in a cell they separate nothing.
_FULL_WIDTH = re.compile("[\uff01\uff03-\uff0b\uff0d-\uff1a\uff1c-\uff5b]+")
Indices = Sequence[int] | Integers


class Excerpt(NamedTuple):
    """What is known of a table of which only the header and some later rows are at hand."""

    delimiter: str
    number_examples: Sequence[str] = ()
    lines_left_out: int = 0


class Table:
    """A text as rows of cells. Rows are numbered from zero, not counting blank ones. Binary content has no rows.

    `lengths` has each row's number of cells, and `ends_line` says whether the last line is ended.
    `head` is the top of the text in lower case, in which formats look for their maker's words.
    """

    def __init__(self, content: bytes, decimal: str | None = None, excerpt: Excerpt | None = None) -> None:
        """`decimal` is `point` or `comma`. Without it, the table's own numbers must show which mark it uses."""
        text = _cleaned(text_of(content))
        self._content, self._decimal = f"{text}\n".encode(), decimal
        self._has_quotes = '"' in text
        self.ends_line = text.endswith(("\n", "\r"))
        self._excerpt = excerpt or Excerpt(delimiter_of(text))
        self.delimiter = self._excerpt.delimiter
        letters, delimiter = np.frombuffer(self._content, np.uint8), ord(self.delimiter)
        capacity = cells.count_cells(letters, delimiter)
        check_cells(capacity)
        self._cells = cells.split(letters, delimiter, capacity)
        self.lengths: Integers = np.diff(self._cells.rows).astype(np.intp)
        # The head stops soon after the last word. Numbers tell no format apart, and each would search them in turn.
        word_ends = self._cells.stops[:HEAD_LETTERS][self._cells.kinds[:HEAD_LETTERS] == cells.TEXT]
        head_end = min(int(word_ends.max(initial=0)) + _HEAD_MARGIN, HEAD_LETTERS)
        self.head = text[:head_end].lower().replace("\u00a0", " ").replace("\r\n", "\n").replace("\r", "\n")

    def __len__(self) -> int:
        """Return the number of rows."""
        return len(self.lengths)

    @cached_property
    def filled(self) -> Integers:
        """Return how many cells of each row hold something."""
        return cells.count_by_row(self._cells.kinds, self._cells.rows, cells.TEXT)

    @cached_property
    def numeric(self) -> Integers:
        """Return how many cells of each row look like numbers."""
        return cells.count_by_row(self._cells.kinds, self._cells.rows, cells.ORNATE)

    def first_row_with(self, numbers: int) -> int | None:
        """Return the first row near the top that has at least this many numbers, if there is one."""
        row = (self.numeric[:HEAD_ROWS] >= numbers).tobytes().find(1)
        return row if row >= 0 else None

    def rows_above_footer(self, start: int) -> Integers:
        """Return the rows from `start` to the last that holds a number."""
        return np.arange(start, np.flatnonzero(self.numeric).max(initial=0) + 1)

    def is_numeric(self, row: int) -> Mask:
        """Return whether each cell of a row looks like a number."""
        return self._kinds(row) >= cells.ORNATE

    def numeric_columns(self, row: int) -> Integers:
        """Return the columns in which a row has a number."""
        return self.is_numeric(row).nonzero()[0]

    def row(self, row: int, columns: int | None = None) -> list[str]:
        """Return the text of a row's cells, or of only the first `columns` of them."""
        first, stop = self._cells.rows[row : row + 2].tolist()
        return self._texts(slice(first, stop if columns is None else min(stop, first + columns)))

    def line(self, row: int) -> str:
        """Return a title or a setting as one text, wherever a delimiter has split it."""
        return " ".join(filter(None, self.row(row, _TITLE_CELLS))).replace("\u00a0", " ")

    def cell(self, row: int, column: int) -> str:
        """Return a cell's text, which is empty if its row is too short."""
        return "".join(self.row(row, column + 1)[column:])

    def column(self, rows: Indices, column: int) -> list[str]:
        """Return a column's text in each of these rows, which is empty where a row is too short."""
        present = self.lengths[rows] > column
        texts = iter(self._texts(self._cells.rows[rows][present] + column))
        return [next(texts) if is_present else "" for is_present in present.tolist()]

    def numbers(self, rows: Indices, columns: Indices, words: WordValue | None = None) -> Floats:
        """Return a block of values, (rows, columns): NaN where one is missing, infinite where one is saturated.

        A row that is too short, or a cell that is no number, is refused with its line.
        """
        self._check_width(rows, int(np.max(columns)) + 1)
        firsts, columns = self._cells.rows[rows], np.asarray(columns, np.intp)
        values = cells.gather(self._cells.values, firsts, columns)
        is_unread = np.isnan(values)
        if self.notation.thousands:
            kinds = self._cells.kinds[firsts[:, None] + columns]
            is_unread |= np.isin(kinds, (cells.POINT_OR_THOUSANDS, cells.COMMA_OR_THOUSANDS))
        if is_unread.any():
            row_of, column_of = np.nonzero(is_unread)
            texts = self._texts(firsts[row_of] + columns[column_of])
            values[is_unread] = self.notation.numbers(texts, lambda index: self.line_of(rows[row_of[index]]), words)
        return values

    def numbers_at(self, rows: Integers, columns: Integers, words: WordValue | None = None) -> Floats:
        """Return the value of the cell at each row and column, of one shape. An empty or absent cell gives NaN.

        A row of -1 stands for an absent cell. A label elsewhere, such as `485,528`, cannot make these ambiguous.
        """
        is_present = (rows >= 0) & (columns < self.lengths[rows])
        places = np.where(is_present, self._cells.rows[rows] + columns, 0)
        kinds = np.where(is_present, self._cells.kinds[places], cells.EMPTY)
        values = np.where(kinds == cells.EMPTY, np.nan, self._cells.values[places])
        try:
            notation = self.notation
        except UnreadableError:
            notation = notation_of(self._texts(places[kinds >= cells.ORNATE]))
        is_unread = np.isnan(values) & (kinds != cells.EMPTY)
        if notation.thousands:
            is_unread |= np.isin(kinds, (cells.POINT_OR_THOUSANDS, cells.COMMA_OR_THOUSANDS))
        unread_rows = rows[is_unread]
        texts = self._texts(places[is_unread])
        values[is_unread] = notation.numbers(texts, lambda index: self.line_of(unread_rows[index]), words)
        return values

    def transposed(self, start: int, stop: int) -> Self:
        """Return a table whose rows are the columns of the rows from `start` up to `stop`, less the empty ones."""
        lengths = self.lengths[start:stop]
        if stop == len(self) and lengths[-1] < np.flatnonzero(self._kinds(start))[-1] + 1 and not self.ends_line:
            raise NotReadyError(f"is cut short in line {self.line_of(stop - 1)}")
        check_cells(len(lengths) * int(lengths.max()))
        columns = np.arange(lengths.max())[:, None]
        # A short row is padded with its last cell, which is then emptied.
        places, present = self._cells.rows[start:stop] + np.minimum(columns, lengths - 1), columns < lengths
        kinds = np.where(present, self._cells.kinds[places], np.uint8(cells.EMPTY))
        kept = kinds.any(axis=1)
        places, present = places[kept].ravel(), present[kept].ravel()
        starts = self._cells.starts[places]

        turned = copy.copy(self)
        turned._cells = cells.Cells(
            rows=np.arange(0, len(places) + 1, stop - start, dtype=np.int32),
            starts=starts,
            stops=np.where(present, self._cells.stops[places], starts),
            kinds=kinds[kept].ravel(),
            values=np.where(present, self._cells.values[places], np.nan),
        )
        turned.lengths = np.diff(turned._cells.rows).astype(np.intp)
        for cached in ("filled", "numeric"):
            vars(turned).pop(cached, None)
        return turned

    def of_cells(self, texts: Sequence[str]) -> Table:
        """Return a table of one row with these cells, whose numbers are read as this table's are."""
        line = "\t".join(" ".join(text.split()) for text in texts)
        return Table(line.encode(), self._decimal, Excerpt("\t", self.number_examples))

    def line_of(self, row: int) -> int:
        """Return the number of the file's line on which a row starts."""
        return int(self.lines_of([row])[0])

    def lines_of(self, rows: Indices) -> Integers:
        """Return the number of the file's line on which each of these rows starts."""
        lines_above = np.searchsorted(self._line_ends, self._cells.starts[self._cells.rows[rows]])
        return 1 + lines_above + self._excerpt.lines_left_out

    @cached_property
    def delimiters_by_line(self) -> Integers:
        """Return how many delimiters each of the file's lines has, the blank ones too."""
        delimiters = np.flatnonzero(np.frombuffer(self._content, np.uint8) == ord(self.delimiter))
        return np.diff(np.searchsorted(delimiters, self._line_ends), prepend=0)

    @cached_property
    def notation(self) -> Notation:
        """Return how the table writes its numbers, or refuse it if that is ambiguous."""
        return GROUPED[self._decimal] if self._decimal else notation_of(self.number_examples)

    @cached_property
    def notation_of_labels(self) -> Notation:
        """Return the notation for settings and labels, which is the plain one where the table's is ambiguous."""
        try:
            return self.notation
        except UnreadableError:
            return PLAIN

    @cached_property
    def number_examples(self) -> list[str]:
        """Return the numbers that show how the table writes them. There are none while they are all plain."""
        kinds = self._cells.kinds
        examples = np.flatnonzero(kinds == cells.ORNATE)[:_MAX_ORNATE_EXAMPLES]
        if len(examples) or self._excerpt.number_examples or kinds.max(initial=0) >= cells.COMMA:
            first_of_each_kind = [np.argmax(kinds == kind) for kind in cells.WITH_A_MARK if kind in kinds]
            examples = np.r_[examples, first_of_each_kind]
        return [*self._excerpt.number_examples, *self._texts(examples.astype(np.intp))]

    @cached_property
    def _line_ends(self) -> Integers:
        """Return the offset of each line's end."""
        line_end = "\n" if b"\n" in self._content[:-1] else "\r"
        return np.flatnonzero(np.frombuffer(self._content, np.uint8) == ord(line_end))

    def _kinds(self, row: int) -> cells.Bytes:
        """Return the kind of each cell of a row."""
        return self._cells.kinds[self._cells.rows[row] : self._cells.rows[row + 1]]

    def _check_width(self, rows: Indices, width: int) -> None:
        """Refuse the first of these rows that has too few cells. The table's last row may yet be finished."""
        short = np.flatnonzero(self.lengths[rows] < width)
        if len(short):
            row = int(rows[short[0]])
            fault = f"line {self.line_of(row)} has {self.lengths[row]} of {width} cells"
            raise NotReadyError(f"is cut short: {fault}") if row == len(self) - 1 else UnreadableError(fault)

    def _texts(self, places: NDArray[np.integer] | slice) -> list[str]:
        """Return the text of the cells at these places, which count through the whole table."""
        spans = zip(self._cells.starts[places].tolist(), self._cells.stops[places].tolist(), strict=True)
        content = self._content
        texts = [content[start:stop].decode() for start, stop in spans]
        return [text.replace('""', '"') for text in texts] if self._has_quotes else texts


def check_cells(count: int) -> None:
    """Raise UnreadableError if this is more cells than a table may have."""
    if count > MAX_CELLS:
        raise UnreadableError(f"has more than the limit of {MAX_CELLS:,} cells")


def _cleaned(text: str) -> str:
    """Return a file's text with ordinary digits and letters, or nothing if the file is binary."""
    text = text.rstrip(_DOS_END_OF_FILE)
    if "\0" in text:
        if "\0" not in text.rstrip("\0")[:BINARY_WITHIN]:
            raise NotReadyError("has a run of zero bytes, so it is not fully written")
        return ""
    if text.isascii():
        return text
    return _FULL_WIDTH.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
