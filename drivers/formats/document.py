"""What a format is given, and what it must provide. A plug-in takes all that it needs from here."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Protocol

from titerwatch.core.errors import NotReadyError
from titerwatch.core.measurement import Measurement
from titerwatch.drivers.files.limits import check_axis, check_count, read_content
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.tables.table import BINARY_WITHIN, Table

__all__ = ["Document", "EmptyError", "Format", "check_axis", "check_count", "document_at", "load"]

_PART_OF_NUMBER = re.compile(rb"[\d.,;\t-]")
_ANY_DELIMITER = re.compile(rb"[\t;, ]")
_TAIL_BYTES, _TAIL_LINES = 2**20, 20  # that a text's last number is compared with


class EmptyError(NotReadyError):
    """A file that its writer has only begun: it has no bytes yet, or only a header."""


@dataclass(frozen=True)
class Document:
    """A file's name and bytes, with the settings of the source that it came from."""

    name: str
    content: bytes
    settings: ReadSettings
    folder: str = ""
    is_page: bool = False  # of a workbook, which would not open if it were cut short

    @cached_property
    def stem(self) -> str:
        """Return the file's name without its suffix, which names a sample that has no name of its own."""
        return PurePath(self.name).stem.removesuffix(".ome")

    @cached_property
    def table(self) -> Table:
        """Return the content as rows of cells; it has none unless the content is text."""
        return Table(self.content, self.settings.decimal)

    @property
    def ends_abruptly(self) -> bool:
        """Return whether the content is text whose last number is shorter than those above, and so may be cut."""
        if not _PART_OF_NUMBER.search(self.content[-1:]) or b"\0" in self.content[:BINARY_WITHIN]:
            return False
        lines = self.content[-_TAIL_BYTES:].splitlines()[-_TAIL_LINES:]
        *above, last = (len(_ANY_DELIMITER.split(line)[-1]) for line in lines)
        return last < min(above, default=0)


class Format(Protocol):
    """A reader of one kind of file: a module, here or in a plug-in. `recognises` is called before the others."""

    NAME: str

    def recognises(self, document: Document) -> bool:
        """Return, quickly, whether the content is of this format."""

    def proves_finished(self, document: Document) -> bool:
        """Return whether the content itself shows that its writer is done."""

    def read(self, document: Document) -> Sequence[Measurement]:
        """Return at least one measurement, or raise UnreadableError (NotReadyError if waiting may help)."""


def load(path: Path, settings: ReadSettings, folder: str = "") -> Document:
    """Return the document of a file on disk. `folder` is what to call its folder, if not by its path."""
    return document_at(path, read_content(path), settings, folder)


def document_at(path: Path, content: bytes, settings: ReadSettings, folder: str = "") -> Document:
    """Return this content as the document of a path."""
    if not folder:
        folder = path.parent.as_posix() if path.parent.name else path.absolute().parent.name
    return Document(_storable(path.name), content, settings, _storable(folder))


def _storable(name: str) -> str:
    """Return a name with `?` for each byte that the file system could not decode."""
    return name.encode(errors="replace").decode()
