"""File formats: bytes to measurements. A format is recognised by its content, never by its name.

To add one, write a module here that fits `document.Format`, and give its name a line in one of the two lists below.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.measurement import Measurement, wrong_kind
from titerwatch.core.slim.field import FRAMES, Field
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.describing.absorbance import mean_of_counts
from titerwatch.drivers.describing.describer import Describer
from titerwatch.drivers.files.frame_sets import frame_of, incomplete, siblings
from titerwatch.drivers.formats import tiff
from titerwatch.drivers.formats.document import Document, EmptyError, Format, load
from titerwatch.drivers.formats.spreadsheet import Workbooks
from titerwatch.drivers.plugins import plugins
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.tables.table import HEAD_ROWS

# The first format that recognises a file reads it, so the most particular come first.
_BINARY = [
    "packet",
    "renishaw_wdf",
    "tiff",
    "bruker_opus",
    "omnic_spa",
    "perkinelmer_sp",
    "galactic_spc",
]
_TEXT = [
    "shimadzu_ir",
    "jcamp",
    "softmax",
    "bmg_ascii",
    "bmg_mars",
    "bwtek",
    "wasatch",
    "gen5",
    "tecan",
    "magellan",
    "skanit",
    "envision",
    "lunatic",
    "nanodrop_one",
    "witec",
    "ocean_text",
    "cary",
    "horiba",
    "plate_tables",
    "wire_text",
    "column_table",
    "wide_table",
    "andor",
    "two_column",
]


@cache
def known_formats() -> list[Format]:
    """Return every format in the order in which they are asked: those of plug-ins, then the built-in ones."""
    return [*plugins("titerwatch.formats").values(), *BUILT_IN]


def _imported(names: Sequence[str]) -> list[Format]:
    """Return the modules of this folder that have these names."""
    return [import_module(f"{__name__}.{name}") for name in names]


BUILT_IN: list[Format] = [*_imported(_BINARY), Workbooks(known_formats), *_imported(_TEXT)]


def read(path: Path | str, settings: ReadSettings | None = None) -> Sequence[Measurement]:
    """Return all that a file holds; one frame of a set gives the set. Errors name the file and the cause."""
    path, settings = Path(path), settings or ReadSettings()
    try:
        documents = [load(file, settings) for file in _files_read_with(path)]
        return parse(*documents)
    except UnreadableError as error:
        raise type(error)(f"{path}: {error}") from error


def read_all[Kind: (Spectrum, Field)](
    kind: type[Kind], path: Path | str, settings: ReadSettings | None = None
) -> list[Kind]:
    """Return a file's spectra, or its fields, and refuse a file that has none of that kind."""
    measurements = read(path, settings)
    if wanted := [measurement for measurement in measurements if isinstance(measurement, kind)]:
        return wanted
    raise UnreadableError(f"{path}: {wrong_kind(measurements)}")


def mean_spectrum(path: Path, settings: ReadSettings) -> Spectrum:
    """Return the mean of the spectra in a file that the setting `dark` or `reference` names."""
    return mean_of_counts(read_all(Spectrum, path, settings), path)


def parse(*documents: Document, kind: Format | None = None) -> Sequence[Measurement]:
    """Return the measurements of one file, or of the four of a set in order, with what the settings add to them.

    `kind` is the file's format, if that is already recognised.
    """
    document = documents[0]
    if len(documents) > 1 and (frame := frame_of(document.name)):
        whole_set = replace(document, name=frame.set_name)
        return described(tiff.read_frames(whole_set, documents), whole_set)
    kind = kind or recognise(document)
    return described(kind.read(document), document)


def described(measurements: Sequence[Measurement], document: Document) -> list[Measurement]:
    """Return a document's measurements with what its settings add, such as a plate map's names or a dark spectrum."""
    describer = Describer(document.stem, document.folder, document.settings, read_counts=mean_spectrum)
    return [describer.describe(measurement) for measurement in measurements]


def recognise(document: Document) -> Format:
    """Return the first format that recognises a document, or raise UnreadableError."""
    if not document.content.lstrip(b"\0"):
        raise EmptyError("is empty, or holds only zero bytes")
    for candidate in known_formats():
        if candidate.recognises(document):
            return candidate
    has_two_numbers = document.table.numeric >= 2
    if has_two_numbers.any() and not has_two_numbers[: HEAD_ROWS - 2].any():  # three rows show a table
        raise UnreadableError(f"unknown format: no table starts within the limit of {HEAD_ROWS} rows from the top")
    if has_two_numbers.any():
        raise UnreadableError(
            "unknown format: it has numbers, but no axis of wavelengths or wavenumbers and no wells; "
            "`titerwatch formats` lists the formats that are read"
        )
    raise UnreadableError("unknown format; `titerwatch formats` lists those that are read")


def _files_read_with(path: Path) -> list[Path]:
    """Return the four files of the set that this one is a frame of, or else just this one."""
    if not frame_of(path.name) or not path.exists():
        return [path]
    frames = siblings(path)
    if len(frames) < FRAMES:
        raise NotReadyError(incomplete(frames))
    return list(frames.values())
