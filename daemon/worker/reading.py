"""A worker's reading of an arrival: what kind of file it is, and which of its measurements are next."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from titerwatch.core.errors import UnreadableError
from titerwatch.daemon.worker.arrival_file import document_with, is_finished, opened, whole_document
from titerwatch.daemon.worker.log_reading import find_place_and_read, read_stretch, unread_after
from titerwatch.daemon.worker.portion import Portion, ordered_for_pieces
from titerwatch.drivers import formats
from titerwatch.drivers.files.bookmarks import Bookmark, LogHeader, Pieces
from titerwatch.drivers.formats import packet, wide_table
from titerwatch.drivers.formats.document import Document, EmptyError, Format
from titerwatch.drivers.reading import logs, pieces
from titerwatch.drivers.reading.lines import Lines, line_end_of
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sources.source import Arrival

TOP_BYTES = 4 * 2**20  # which show whether a file that cannot be read whole is a log


class _Identified(NamedTuple):
    """A file's content, and what kind of file that shows it to be."""

    document: Document  # of a log, it may hold only the top
    kind: Format | None  # None if only a part of the file was looked at
    header: LogHeader | None = None  # of a log


class _ParseKey(NamedTuple):
    """All that must be the same for a file's parsed measurements to be used again."""

    path: bytes
    stamp: str
    settings: ReadSettings
    check: str  # of the bytes that the pieces are read from


class Reader:
    """Reads arrivals, and hands a file of many measurements over in pieces.

    It keeps the last file that it gave a piece of, only so as not to parse it again for each further piece.
    """

    def __init__(self) -> None:
        self._parsed_key: _ParseKey | None = None
        self._parsed: Portion | None = None

    def read(self, arrival: Arrival, settings: ReadSettings, may_cut: bool) -> Portion | None:
        """Return an arrival's next measurements, or None if its file has changed since it was offered, or may yet.

        Unless `may_cut`, a file is neither read as it grows nor cut into pieces, though one that was begun so goes on.
        """
        if arrival.evidence == "growing" and not may_cut:
            return None
        if arrival.bookmark is None:
            return _read_whole(arrival, [whole_document(file, settings) for file in arrival.files])
        begun = arrival.bookmark.pieces
        if begun and self._parsed and self._parsed_key == _ParseKey(arrival.path, arrival.stamp, settings, begun.check):
            return self._piece(arrival, settings, self._parsed, start=begun.handed_over)

        portion = _read_from_bookmark(arrival, settings)
        if portion is None:
            return None
        start = portion.before.pieces.handed_over if portion.before and portion.before.pieces else 0
        if start or (may_cut and len(portion.measurements) > pieces.PIECE_ROWS):
            return self._piece(arrival, settings, portion, start)
        return portion

    def _piece(self, arrival: Arrival, settings: ReadSettings, portion: Portion, start: int) -> Portion:
        """Return the piece of a portion from its measurement `start` on, and keep the portion if more is left."""
        assert portion.before is not None
        span = portion.before.pieces
        assert span is not None
        stop = pieces.end_of_piece(portion.measurements, start)
        piece = replace(portion, measurements=portion.measurements[start:stop], loss=None if start else portion.loss)
        if stop == len(portion.measurements):
            self._parsed = None
            return piece
        self._parsed, self._parsed_key = portion, _ParseKey(arrival.path, arrival.stamp, settings, span.check)
        bookmark = Bookmark(portion.before.log, Pieces(stop, span.end, span.check))
        return replace(piece, bookmark=bookmark, rest="more", remark=None)


def _read_from_bookmark(file: Arrival, settings: ReadSettings) -> Portion | None:
    """Return all that can be read at once from the file's bookmark on: a stretch of a log, or any other file whole."""
    bookmark = file.bookmark or Bookmark()
    if bookmark.log:
        if file.evidence == "none":
            return None
        if unread := unread_after(file, [bookmark.log]):
            return read_stretch(file, unread, document_with(file, b"", settings))

    document, kind, header = _identify(file, settings)
    if header is not None:
        return find_place_and_read(file, header, document)
    portion = _read_whole(file, [document], kind)
    if portion is None:
        return None
    handed_over = bookmark.pieces.handed_over if bookmark.pieces and bookmark.pieces.check == file.stamp else 0
    before = Bookmark(pieces=Pieces(handed_over, file.size, file.stamp))
    return Portion(ordered_for_pieces(portion.measurements), Bookmark(), before=before)


def _identify(file: Arrival, settings: ReadSettings) -> _Identified:
    """Return what kind of file it is. Of one that is growing, only the whole lines are looked at."""
    old_place = file.bookmark.log if file.bookmark else None
    try:
        document = so_far = whole_document(file, settings)
        if file.evidence == "growing":
            lines = Lines(document.content, line_end_of(document.content))
            if len(lines):
                so_far = replace(document, content=lines.between(0, len(lines)))
        if old_place and zlib.crc32(so_far.content) == old_place.header.checksum:
            raise EmptyError(wide_table.NO_ROWS)
        kind = formats.recognise(so_far)
        if kind is wide_table:
            return _Identified(so_far, kind, logs.header_of(so_far))
    except EmptyError:
        raise
    except UnreadableError as error:  # a log may be past the limits of a whole file, or hold a line that is no text
        if not isinstance(error.__cause__, OSError) and (log := _log_at_top(file, settings)):
            return log
        raise
    return _Identified(document, kind if so_far is document else None)


def _log_at_top(file: Arrival, settings: ReadSettings) -> _Identified | None:
    """Return the file's first lines and their header, if they are those of a log."""
    with suppress(UnreadableError):
        with opened(file) as stream:
            content = stream.read(TOP_BYTES)
        lines = Lines(content, line_end_of(content))
        text, _ = lines.legible(0, len(lines))
        top = document_with(file, text, settings)
        if formats.recognise(top) is wide_table:
            header = logs.header_of(top)
            if content.startswith(top.content[: header.size]):
                return _Identified(top, wide_table, header)
    return None


def _read_whole(arrival: Arrival, documents: Sequence[Document], kind: Format | None = None) -> Portion | None:
    """Return all the measurements of a file or a set of frames, or None if it is not finished."""
    if not all(is_finished(file, document) for file, document in zip(arrival.files, documents, strict=True)):
        return None
    is_unnumbered = arrival.evidence == "sent" and not packet.recognises(documents[0])
    return Portion(formats.parse(*documents, kind=kind), is_unnumbered=is_unnumbered)
