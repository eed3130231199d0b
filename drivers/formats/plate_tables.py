"""Plates from any other program: grids, lists of wells, scans and kinetic runs, with what their titles say."""

import math
import re

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import column_key
from titerwatch.core.text.units import value_unit_in
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.plates.block import TIME_HEADING, WAVELENGTH_HEADING, Block
from titerwatch.drivers.plates.finding import blocks_in, whole_blocks
from titerwatch.drivers.plates.long_lists import Part, parts_of
from titerwatch.drivers.plates.reads import NO_WELLS, Plate, spectra_of
from titerwatch.drivers.plates.signals import Channel, Signal, plates_of, seconds_under, signal_of, wavelength_in
from titerwatch.drivers.tables.facts import facts_in, metadata_from, time_in
from titerwatch.drivers.tables.headings import SAMPLE_COLUMNS
from titerwatch.drivers.tables.table import HEAD_ROWS, Table
from titerwatch.drivers.tables.times import read_time
from titerwatch.drivers.tables.wide_header import CHANNEL_HEADING, MIN_CHANNELS

NAME = "Plates as grids, lists of wells, scans or kinetic runs"
_DERIVED = re.compile(r"(?<![a-z])(?:blank|correct|normali|delta|ratio|differen)", re.I)
_NOT_MEASURED = re.compile(r"(?<![a-z])(?:layout|map|conc|dilut|titer|titre|samples?$|standards?$|batch)", re.I)
_FILE_NAME = re.compile(r"\\|path|file", re.I)
_METADATA = {"plate number": "plate", "barcode": "barcode", "reader serial number": "serial", "serial number": "serial"}
_FILTER = re.compile(r"[2-9]\d\d")  # a heading that is a wavelength in nm
_PLATE_HEADING = re.compile(r"plate[ _]?(?:id|name|number|no\.?)?|barcode", re.I)
_PART_HEADING = re.compile(f"{_PLATE_HEADING.pattern}|{WAVELENGTH_HEADING.pattern}", re.I)
_TELLING_WELLS = 24  # that make a plate with no title
_NEAR_TITLES = 3


def recognises(document: Document) -> bool:
    """Return whether a block of measured wells starts near the top of the text."""
    return any(map(_measured_series, blocks_in(document.table, HEAD_ROWS)))


def proves_finished(document: Document) -> bool:
    """Return False: another block can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each well of each measured block, or of the first derived one if there is no other."""
    table = document.table
    blocks = [block for block in whole_blocks(table, document.is_page) if _measured_series(block)]
    if not blocks:
        raise NotReadyError(NO_WELLS)
    blocks = [block for block in blocks if not _is_derived(block)] or blocks[:1]
    _check_titles(blocks)
    footer = range(blocks[-1].span.stop, min(len(table), blocks[-1].span.stop + HEAD_ROWS))
    facts, unit = facts_in(table, footer), _unit(table, list(footer))  # these hold for blocks that state none
    plates: list[tuple[dict[str, str], list[Signal]]] = []
    for block in blocks:
        facts = facts | facts_in(table, block.above)
        if block.title.lower().startswith("plate:"):
            facts["plate number"] = "".join(table.row(block.above[-1], 2)).partition(":")[2].strip()
        unit = value_unit_in(block.corner) or _unit(table, list(reversed(block.above))) or unit
        for name, signals in _signals_by_plate(block, unit).items():
            if name or not plates or not _adds_wavelengths(signals, plates[-1][1]):
                plates.append((facts | {"plate number": name} if name else facts, []))
            plates[-1][1].extend(signals)
    described: list[Plate] = []
    for facts, signals in plates:
        described += plates_of(signals, read_time(time_in(facts), document.settings), metadata_from(facts, _METADATA))
    return spectra_of(document.stem, described)


def _measured_series(block: Block) -> list[int]:
    """Return the series of a block that seem to be a reader's values; only the first of a scan or a run."""
    if not block.labels:
        return []
    if block.key(WAVELENGTH_HEADING):
        return [0]
    # A few names such as R1 or A may also be those of vessels or of samples.
    titles = [block.corner, *block.titles[-_NEAR_TITLES:]]
    is_plate = len(block.wells) >= _TELLING_WELLS or any(
        value_unit_in(text) or _wavelength(text) > 0 for text in titles
    )
    if block.is_scan_or_run:
        return [0] if is_plate else []
    if block.layout == "grid":
        letter = next(filter(None, block.table.row(block.span.start + 1)))
        is_plate = is_plate or (block.corner in ("", "<>") and letter.isupper())
        names_other = any(_NOT_MEASURED.search(text) for text in (block.title, block.corner))
        is_other = names_other or column_key(block.corner) in SAMPLE_COLUMNS
        return [0] if is_plate and not is_other and block.has_numbers(0) else []
    if sum(bool(CHANNEL_HEADING.fullmatch(label)) for label in block.labels) >= MIN_CHANNELS:
        return []  # a table with one spectrum a row, whose other columns describe each well
    named = [place for place, label in enumerate(block.labels) if value_unit_in(label) or _wavelength(label) > 0]
    return [place for place in named if not _DERIVED.search(block.labels[place]) and block.has_numbers(place)]


def _is_derived(block: Block) -> bool:
    """Return whether a block's title says that it was calculated. A plate's own name says nothing of the kind."""
    return not block.title.lower().startswith("plate:") and bool(_DERIVED.search(f"{block.title} {block.corner}"))


def _check_titles(blocks: list[Block]) -> None:
    """Refuse a grid whose title does not say what it is, beside others that name their wavelengths."""
    grids = [block for block in blocks if block.layout == "grid"]
    unnamed = [grid for grid in grids if math.isnan(_first_wavelength([grid.corner, *grid.titles]))]
    for grid in unnamed if len(unnamed) < len(grids) else []:
        titles = " ".join(grid.titles[-_NEAR_TITLES:])
        if titles and "plate" not in titles.lower() and not value_unit_in(f"{titles} {grid.corner}"):
            raise UnreadableError(
                f"the grid under {grid.title[:40]!r} at line {grid.table.line_of(grid.span.start)} may be a read or a "
                "calculation; put its wavelength in its title, or a word such as `plate`, `layout` or `concentration`"
            )


def _signals_by_plate(block: Block, unit: str | None) -> dict[str, list[Signal]]:
    """Return a block's signals under the name of each plate that it lists, or else under an empty text."""
    plates: dict[str, list[Signal]] = {}
    measured = _measured_series(block)
    for part in parts_of(block, _PART_HEADING):
        name = " ".join(text for heading, text in part.texts.items() if _PLATE_HEADING.fullmatch(heading))
        # Where each well comes once, a time is only that of its read.
        is_run = len(set(part.block.wells)) < len(part.block.wells)
        for cycle in parts_of(part.block, TIME_HEADING) if is_run else [part]:
            lines = Part(cycle.block, part.texts | cycle.texts)
            plates.setdefault(name, []).extend(_signal(lines, series, unit) for series in measured)
    return plates


def _signal(part: Part, series: int, unit: str | None) -> Signal:
    """Return a measured series, with the wavelength that a column, its label or a title names, and any time."""
    block = part.block
    label = block.labels[series] if block.layout != "grid" and not block.is_scan_or_run else block.corner
    listed = [text for heading, text in part.texts.items() if WAVELENGTH_HEADING.fullmatch(heading)]
    wavelength = _first_wavelength([*listed, label, *reversed(block.titles)])
    is_absorbance = re.match(r"(?:a|od)_?\d{3}\b", label, re.I)
    own_unit = value_unit_in(label) or ("absorbance" if is_absorbance else unit)
    signal = signal_of(block, Channel(" ".join([label or block.title, *listed]), own_unit, wavelength), series)
    heading = next(filter(TIME_HEADING.fullmatch, part.texts), None)
    return signal._replace(seconds=seconds_under(heading, [part.texts[heading]], block)) if heading else signal


def _first_wavelength(texts: list[str]) -> float:
    """Return the first wavelength that any of these headings or titles names, or NaN."""
    return next((wavelength for wavelength in map(_wavelength, texts) if wavelength > 0), math.nan)


def _wavelength(text: str) -> float:
    """Return the wavelength that a heading or a title names, or NaN."""
    return float(text) if _FILTER.fullmatch(text) else wavelength_in(text)


def _adds_wavelengths(signals: list[Signal], earlier: list[Signal]) -> bool:
    """Return whether signals are at other wavelengths than those before, and so of the same plate."""
    wavelengths = [signal.channel.wavelength for signal in (*earlier, *signals)]
    is_scan = any(signal.scanned is not None for signal in (*earlier, *signals))
    return not is_scan and not any(map(math.isnan, wavelengths)) and len(set(wavelengths)) == len(wavelengths)


def _unit(table: Table, rows: list[int]) -> str | None:
    """Return the values' unit from the first of these rows that names one, and is no file's name."""
    units = (value_unit_in(line) for line in map(table.line, rows) if not _FILE_NAME.search(line))
    return next(filter(None, units), None)
