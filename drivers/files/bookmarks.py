"""Where the reading of a file has stopped. The ledger keeps it, in the same commit as the file's results."""

import base64
import zlib

import msgspec


class RowsAbove(msgspec.Struct, frozen=True, array_like=True):
    """What a table's later rows need to know of its earlier ones, to be read as they are in the whole table."""

    count: int = 0
    places: dict[str, int] = {}  # how often each of the latest names has come, the most recent last
    times: list[str] = []  # those that settle the date order and a change of the clocks
    numbers: list[str] = []  # those that settle the decimal mark
    headings: list[str] = []  # of the latest header, if one has come after the first
    value_unit: str | None = None  # of the latest title that names one, if one has come after the first header

    def packed(self) -> bytes:
        """Return the compact form that `unpack` reads."""
        return zlib.compress(msgspec.msgpack.encode(self), level=1)

    @classmethod
    def unpack(cls, packed: bytes) -> RowsAbove:
        """Return what `packed` was made from."""
        return msgspec.msgpack.decode(zlib.decompress(packed), type=cls)


class LogHeader(msgspec.Struct, frozen=True, array_like=True):
    """The top of a log: its titles and its row of headings."""

    size: int  # in bytes
    lines: int
    row: int  # of the headings, as a `Table` counts
    delimiter: str
    line_end: bytes
    checksum: int


class LogPlace(msgspec.Struct, frozen=True, array_like=True):
    """A place between two lines of a log, and what it takes to find it again."""

    header: LogHeader
    offset: int  # in bytes
    lines: int  # above it, with the header's
    checksum: int  # of the bytes just above it
    last_lines: list[int] = []  # a checksum for each of the lines just above it
    open_line: int | None = None  # the checksum of the line below it, if that was taken without its line end
    above: bytes = RowsAbove().packed()
    first_line: int | None = None  # the checksum of the first line that the log ever had, which tells logs apart


class Pieces(msgspec.Struct, frozen=True, array_like=True):
    """How far a file that is handed over in pieces has got."""

    handed_over: int  # how many of its measurements, in order of time
    end: int  # of the bytes that they are read from
    check: str  # changes when those bytes do


class Bookmark(msgspec.Struct, frozen=True, array_like=True):
    """Where to go on reading a file. With neither part, it is read from its start."""

    log: LogPlace | None = None
    pieces: Pieces | None = None


_SEPARATOR = "|"


def ledger_entry(stamp: str | None, bookmark: Bookmark | None) -> str | None:
    """Return the ledger's text for a file. `stamp` is None unless the file is taken whole, as it stands."""
    if bookmark is None or bookmark == Bookmark():
        return stamp
    return f"{stamp or ''}{_SEPARATOR}{base64.b64encode(msgspec.msgpack.encode(bookmark)).decode()}"


def stamp_in(entry: str) -> str:
    """Return the stamp of a ledger's entry, which is empty for a file that is taken only in part."""
    return entry.partition(_SEPARATOR)[0]


def bookmark_in(entry: str) -> Bookmark:
    """Return the bookmark of a ledger's entry."""
    text = entry.partition(_SEPARATOR)[2]
    return msgspec.msgpack.decode(base64.b64decode(text), type=Bookmark) if text else Bookmark()
