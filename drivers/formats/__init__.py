"""File formats: bytes to measurements. A format is recognised by its content, never by its name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.measurement import Kind, Measurement, wrong_kind
from titerwatch.core.names import cell, found_in
from titerwatch.core.slim.field import FRAMES, Field
from titerwatch.drivers.formats import bmg_mars, renishaw_wdf, tiff, two_column, wide_table
from titerwatch.drivers.formats.document import MAX_FILE_BYTES, Document, Format
from titerwatch.drivers.frame_sets import frame_of, incomplete, siblings
from titerwatch.drivers.settings import ReadSettings

# The first that recognises a file reads it.
FORMATS: list[Format] = [renishaw_wdf, tiff, bmg_mars, wide_table, two_column]


def read(path: Path | str, settings: ReadSettings | None = None) -> Sequence[Measurement]:
    """Return all that a file holds; one frame of a set gives the set. Errors name the file and the cause."""
    path, settings = Path(path), settings or ReadSettings()
    try:
        files = {0: path}
        if frame_of(path.name) and path.exists():
            files = siblings(path)
            if len(files) < FRAMES:
                raise NotReadyError(incomplete(files))
        return parse(*(load(file, settings) for file in files.values()))
    except UnreadableError as error:
        raise type(error)(f"{path}: {error}") from error


def read_all(kind: type[Kind], path: Path | str, settings: ReadSettings | None = None) -> list[Kind]:
    """Like `read`, for a caller that can use only spectra, or only fields."""
    measurements = read(path, settings)
    if wanted := [one for one in measurements if isinstance(one, kind)]:
        return wanted
    raise UnreadableError(f"{path}: {wrong_kind(measurements)}")


def load(path: Path, settings: ReadSettings, folder: str = "") -> Document:
    """Open, read and close at once: some instruments refuse to measure while their last file is held."""
    try:
        if not path.is_file() and path.exists():
            raise UnreadableError("is a folder or a device, not a file")
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise UnreadableError(f"holds {size / 2**20:.0f} MiB, and the limit is {MAX_FILE_BYTES // 2**20} MiB")
        texts = path.name, folder or (path.parent.as_posix() if path.parent.name else path.absolute().parent.name)
        name, folder = (text.encode(errors="replace").decode() for text in texts)
        return Document(name, path.read_bytes(), settings, folder)
    except OSError as error:
        raise NotReadyError(f"cannot be opened: {error.strerror}") from error


def parse(*documents: Document) -> Sequence[Measurement]:
    """One file, or the four of a set in order."""
    document = documents[0]
    if len(documents) > 1 and (frame := frame_of(document.name)):
        document = replace(document, name=frame[0])
        measurements: Sequence[Measurement] = tiff.read_frames(document, documents)
    else:
        measurements = recognise(document).read(document)
    return [_with_settings(one, document) for one in measurements]


def _with_settings(one: Measurement, document: Document) -> Measurement:
    if isinstance(one, Field):
        return replace(one, specimen=_specimen(document))
    dilution, given = document.settings.dilution, document.settings.metadata
    if lacking := {name: text for name, text in given.items() if not cell(one.metadata, name)}:
        one = replace(one, metadata={name: text for name, text in one.metadata.items() if text} | lacking)
    return replace(one, dilution=dilution) if dilution else one


def _specimen(document: Document) -> str:
    return found_in(document.stem, document.settings.specimen) if document.settings.specimen else document.folder


def recognise(document: Document) -> Format:
    if not document.content.lstrip(b"\0"):
        raise NotReadyError("is empty, or holds only zero bytes")
    for candidate in FORMATS:
        if candidate.recognises(document):
            return candidate
    raise UnreadableError(f"unknown format; titerwatch reads {', '.join(known.NAME for known in FORMATS)}")
