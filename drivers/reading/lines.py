"""A text file's lines as bytes, before anything is decoded, so that a place in the file can be named and found."""

import codecs
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from titerwatch.core.arrays import Integers


def line_end_of(content: bytes) -> bytes:
    """Return the bytes that end each line of the text that starts like this."""
    byte_orders = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    encoding = byte_orders.get(content[:2], "ascii")
    feed, carriage_return = "\n".encode(encoding), "\r".encode(encoding)
    # A carriage return at the very end may yet get its line feed.
    is_old_mac = feed not in content and carriage_return in content.removesuffix(carriage_return)
    return carriage_return if is_old_mac else feed


@dataclass(frozen=True)
class Lines:
    """Bytes that start at the start of a line. Its length counts only the lines that are ended."""

    content: bytes
    line_end: bytes

    def __len__(self) -> int:
        """Return the number of lines that are ended."""
        return len(self._starts) - 1

    def start(self, line: int) -> int:
        """Return the offset of a line, counted from zero. What follows the last ended line counts as one more."""
        return int(self._starts[line])

    def between(self, first: int, stop: int) -> bytes:
        """Return the ended lines from `first` up to `stop`, with their line ends."""
        return self.content[self.start(first) : self.start(stop)]

    @property
    def unended(self) -> bytes:
        """Return what follows the last line end."""
        return self.content[self.start(len(self)) :]

    def checksum(self, line: int) -> int:
        """Return a checksum of a line that is the same before and after its end is written."""
        text = self.between(line, line + 1) if line < len(self) else self.unended
        return zlib.crc32(text.rstrip(b"\r\n\0"))

    def legible(self, first: int, stop: int, header_start: bytes = b"") -> tuple[bytes, list[int]]:
        """Return the lines from `first` up to `stop`, and the numbers of those that were blanked as damaged.

        A power cut leaves zeros in a log, or half of a letter. A header that the restart wrote behind them is kept.
        """
        text = self.between(first, stop)
        if b"\0" not in text:
            return text, []
        lines = {line: self.between(line, line + 1) for line in range(first, stop)}
        damaged = [line for line, text in lines.items() if not self.is_whole(text)]
        for line in damaged:
            tail = lines[line][lines[line].rfind(header_start) :]
            is_header = header_start and tail.startswith(header_start) and self.is_whole(tail)
            lines[line] = tail if is_header else self.line_end
        return b"".join(lines.values()), damaged

    def is_whole(self, text: bytes) -> bool:
        """Return whether some of these bytes are whole letters, none of which is zero. In UTF-16, a letter has two."""
        width = len(self.line_end)
        return len(text) % width == 0 and bool(np.frombuffer(text, f"<u{width}").all())

    @cached_property
    def _starts(self) -> Integers:
        """Return the offset of each line, and last that of what follows the last line end."""
        # The search goes byte by byte, since a write that is torn within a letter shifts all that follows.
        content, width = np.frombuffer(self.content, np.uint8), len(self.line_end)
        is_end = content[width - 1 :] == self.line_end[-1]
        if width == 2:
            is_end &= content[:-1] == self.line_end[0]
        return np.concatenate([[0], np.flatnonzero(is_end) + width])
