"""A table with one spectrum a row, read as a log: from where reading last stopped, and past any torn line."""

import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import BinaryIO, NamedTuple

import msgspec

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.files.bookmarks import LogHeader, LogPlace, RowsAbove
from titerwatch.drivers.files.limits import MAX_FILE_BYTES, MAX_SPECTRA
from titerwatch.drivers.files.text import text_of
from titerwatch.drivers.formats import wide_table
from titerwatch.drivers.formats.document import Document, EmptyError
from titerwatch.drivers.formats.wide_table import Rows, TornLine
from titerwatch.drivers.reading.lines import Lines, line_end_of
from titerwatch.drivers.tables.table import MAX_CELLS, Excerpt, Table

STRETCH_BYTES = 32 * 2**20  # read at once, of a log that is not read whole
CHECKED_BYTES = 256 * 2**10  # above a place, which must be unchanged for reading to go on from there
CHECKED_LINES = 64  # above a place, by which it is found in a log that has dropped its oldest rows
_NAME_OF_HEADER = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?+([\0\"]?[A-Za-z]\D*)")  # behind any byte order mark
_BACKWARD_SHARE, _BACKWARD_STEPS = 0.9, 10  # of the steps in time, beyond which a log has its newest rows first


@dataclass(frozen=True)
class Unread:
    """The bytes of a log from a place on, and those above it that reading them takes."""

    place: LogPlace
    header: bytes
    checked: bytes  # those just above the place, whose checksum it has
    lines: Lines
    is_all: bool  # they reach the end of the file

    @property
    def header_start(self) -> bytes:
        """Return the row of headings up to its first digit, or nothing if that has no name to be known by."""
        lines = Lines(self.header, self.lines.line_end)
        filled = (lines.between(line, line + 1) for line in reversed(range(len(lines))))
        last = next((line for line in filled if line.strip(b"\0\r\n\t ,;")), b"")
        start = _NAME_OF_HEADER.match(last)
        return start[1] if start else b""

    def checksum_to(self, end: int) -> int:
        """Return the checksum of the bytes above an offset in the file."""
        stop = end - self.place.offset
        latest = self.checked + self.lines.content[max(0, stop - CHECKED_BYTES) : stop]
        return zlib.crc32(latest[-CHECKED_BYTES:])

    def cut_at(self, end: int) -> Unread:
        """Return only the bytes above an offset in the file."""
        content = self.lines.content[: end - self.place.offset]
        is_all = self.is_all and len(content) == len(self.lines.content)
        return replace(self, lines=Lines(content, self.lines.line_end), is_all=is_all)


class Stretch(NamedTuple):
    """The rows from one place in a log to the next."""

    spectra: list[Spectrum]
    torn: list[TornLine]
    place: LogPlace
    end: int  # the offset after the last row
    is_last: bool


def header_of(document: Document) -> LogHeader:
    """Return the header of a document that is recognised as a table with one spectrum a row."""
    table, lines = document.table, Lines(document.content, line_end_of(document.content))
    row = wide_table.header_row(table) or 0
    # A heading can hold a line break, so the header ends where the next row starts.
    count = min(table.line_of(row + 1) - 1 if row + 1 < len(table) else table.line_of(row), len(lines))
    if count < table.line_of(row):
        raise EmptyError(wide_table.NO_ROWS)
    return LogHeader(
        size=lines.start(count),
        lines=count,
        row=row,
        delimiter=table.delimiter,
        line_end=lines.line_end,
        checksum=zlib.crc32(lines.between(0, count)),
    )


def start_of(header: LogHeader) -> LogPlace:
    """Return the place above a log's first row."""
    return LogPlace(header, offset=header.size, lines=header.lines, checksum=0)


def unread_from(file: BinaryIO, place: LogPlace) -> Unread | None:
    """Return what follows a place, or None if the file no longer has above it what it had."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(place.header.size)
    if size < place.offset or zlib.crc32(header) != place.header.checksum:
        return None
    checked_from = file.seek(max(place.header.size, place.offset - CHECKED_BYTES))
    checked = file.read(place.offset - checked_from)
    if zlib.crc32(checked) != place.checksum:
        return None
    # Only rows that are read together can be put in order of time, so a table is read whole if it can be.
    is_whole = place.offset == place.header.size and size <= MAX_FILE_BYTES
    content = file.read(size - place.offset if is_whole else min(size - place.offset, STRETCH_BYTES))
    is_all = place.offset + len(content) >= size
    return Unread(place, header, checked, Lines(content, place.header.line_end), is_all)


def after_rolling(unread: Unread, before: LogPlace) -> LogPlace | None:
    """Return where an earlier place now is, if the log, given from its start, has only dropped its oldest rows."""
    lines, header = unread.lines, unread.place.header
    checksums = [lines.checksum(line) for line in range(min(len(lines), before.lines - before.header.lines - 1))]
    for stop in range(len(checksums), 0, -1):
        overlap = checksums[max(0, stop - len(before.last_lines)) : stop]
        if overlap == before.last_lines[-len(overlap) :]:
            offset = header.size + lines.start(stop)
            checksum = unread.checksum_to(offset)
            return msgspec.structs.replace(
                before, header=header, offset=offset, lines=header.lines + stop, checksum=checksum, last_lines=overlap
            )
    return None


def is_being_rewritten(unread: Unread, before: LogPlace) -> bool:
    """Return whether a log, given from its start, so far ends in a row that was read before."""
    lines = unread.lines
    return len(lines) > 0 and lines.checksum(len(lines) - 1) in before.last_lines[:-1]


def read_lines(unread: Unread, document: Document) -> Stretch:
    """Return the rows of the ended lines, or of as many as are read at once. `document` has the name and settings."""
    place, lines = unread.place, unread.lines
    width = unread.header.count(place.header.delimiter.encode()) + 2  # a line end can count as two cells
    count = min(len(lines), MAX_SPECTRA, max(1, MAX_CELLS // width - 2))
    if not count and not unread.is_all:
        raise UnreadableError(f"line {place.lines + 1} is longer than the limit of {STRETCH_BYTES // 2**20} MiB")
    text, zeroed = lines.legible(0, count, unread.header_start)
    rows = _rows(unread, text, place, document)
    torn = [
        TornLine(UnreadableError(f"line {place.lines + line + 1} holds zero bytes or half of a letter"))
        for line in zeroed
    ]
    end = place.offset + lines.start(count)
    checksums = [lines.checksum(line) for line in range(max(0, count - CHECKED_LINES), count)]
    after = LogPlace(
        place.header,
        offset=end,
        lines=place.lines + count,
        checksum=unread.checksum_to(end),
        last_lines=(place.last_lines + checksums)[-CHECKED_LINES:],
        open_line=None if count else place.open_line,
        above=rows.above.packed(),
        first_line=lines.checksum(0) if count and place.first_line is None else place.first_line,
    )
    starts_with_taken_row = count and lines.checksum(0) == place.open_line
    spectra = rows.spectra[1:] if starts_with_taken_row else rows.spectra
    return Stretch(spectra, rows.torn + torn, after, end, is_last=unread.is_all and count == len(lines))


def with_unended_line(stretch: Stretch, unread: Unread, document: Document) -> Stretch:
    """Return the last stretch with the row that has no line end. Raises NotReadyError if that is not whole."""
    place, lines = stretch.place, unread.lines
    if not lines.is_whole(lines.unended):
        raise NotReadyError("has zero bytes or half of a letter, so it is not fully written")
    rows = _rows(unread, lines.unended, place, document)
    if rows.torn:
        raise NotReadyError(str(rows.torn[0].error))
    checksum = lines.checksum(len(lines))
    # The place stays above the line, which is read again in case its writer was in the middle of a number.
    return stretch._replace(
        spectra=stretch.spectra + (rows.spectra if checksum != place.open_line else []),
        place=msgspec.structs.replace(place, open_line=checksum if rows.spectra else None),
        end=stretch.end + len(lines.unended),
    )


def runs_backward(spectra: Sequence[Spectrum]) -> bool:
    """Return whether nearly all the steps from one row's time to the next go back."""
    times = [spectrum.acquired for spectrum in spectra if spectrum.acquired]
    goes_back = [later < time for time, later in pairwise(times) if later != time]
    nearly_all = _BACKWARD_SHARE * len(goes_back)
    return nearly_all > _BACKWARD_STEPS and sum(goes_back) > nearly_all


def _rows(unread: Unread, text: bytes, place: LogPlace, document: Document) -> Rows:
    """Return the rows of a text that stands at this place."""
    header, above = place.header, RowsAbove.unpack(place.above)
    if not text:
        return Rows([], [], above)
    content = unread.header + text
    if len(header.line_end) == 1 and not content.isascii():
        # A line that is torn in the middle of a letter must not decide the encoding of the others.
        content = "".join(map(text_of, content.splitlines(keepends=True))).encode()
    if content == document.content and not above.count:  # it was split already, to tell its format
        return wide_table.read_rows(document, document.table, header.row, above)
    excerpt = Excerpt(header.delimiter, above.numbers, lines_left_out=place.lines - header.lines)
    table = Table(content, document.settings.decimal, excerpt)
    return wide_table.read_rows(document, table, header.row, above)
