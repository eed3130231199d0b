"""File formats: bytes to measurements. A format is recognised by its content, never by its name."""

from pathlib import Path

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.formats import bmg_mars, renishaw_wdf, two_column, wide_table
from titerwatch.drivers.formats.document import MAX_FILE_BYTES, Document, Format
from titerwatch.drivers.settings import ReadSettings

FORMATS: list[Format] = [renishaw_wdf, bmg_mars, wide_table, two_column]  # the first that recognises a file reads it


def read(path: Path | str, settings: ReadSettings | None = None) -> list[Spectrum]:
    """Return every spectrum in a file. Errors name the file and the cause."""
    try:
        return parse(load(Path(path), settings or ReadSettings()))
    except UnreadableError as error:
        raise type(error)(f"{path}: {error}") from error


def load(path: Path, settings: ReadSettings) -> Document:
    """Open, read and close at once: some instruments refuse to measure while their last file is held."""
    try:
        if not path.is_file() and path.exists():
            raise UnreadableError("is a folder or a device, not a file")
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise UnreadableError(f"holds {size / 2**20:.0f} MiB, and the limit is {MAX_FILE_BYTES // 2**20} MiB")
        return Document(path.stem.encode(errors="replace").decode(), path.read_bytes(), settings)
    except OSError as error:
        raise NotReadyError(f"cannot be opened: {error.strerror}") from error


def parse(document: Document) -> list[Spectrum]:
    return recognise(document).read(document)


def recognise(document: Document) -> Format:
    if not document.content.strip(b"\0"):
        raise NotReadyError("is empty, or holds only zero bytes")
    for candidate in FORMATS:
        if candidate.recognises(document):
            return candidate
    raise UnreadableError(f"unknown format; titerwatch reads {', '.join(known.NAME for known in FORMATS)}")
