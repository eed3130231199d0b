"""The ASCII export of BMG LABTECH's reader software: a header, then blocks of wells for each channel and cycle."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import value_unit_in
from titerwatch.drivers.files.limits import MAX_CHANNELS
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.plates.reads import NO_WELLS, Plate, Read, joined_channels, spectra_of
from titerwatch.drivers.plates.wells import ROWS_OF_COLUMNS, marked_value, row_name, well_in
from titerwatch.drivers.tables.table import HEAD_ROWS, Table
from titerwatch.drivers.tables.times import read_time

NAME = "BMG ASCII export"
_FACT = re.compile(
    r"(testname|date|time|id[123]|configuration|multichromatics|cycles):(.*?)(?= time:| id[23]:|$)", re.I | re.M
)
_FIRST_BLOCK = re.compile(r"(?i:chromatic:|time \[s\]:)|[A-P]\d\d\b")
_SETTING = re.compile(r"(?P<key>chromatic|cycle|interval|time \[s\]|t ?\[.*\]):(?P<value>.*)", re.I)
_SCAN_RANGE = re.compile(r"(?<!\d)(\d+) ?(?:nm)? ?\.\.\. ?(\d+) ?nm")
_FILTER = re.compile(r"^\d+: +(\d+) ?nm", re.M)


@dataclass
class _Block:
    """The wells between one run of settings and the next, with each one's values as text."""

    channel: int  # from zero
    seconds: list[float] = field(default_factory=list)
    wells: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)

    def add_plate_row(self, values: list[str]) -> None:
        """Add the wells of the plate's next row, where the file gives their values with no names."""
        row = row_name(len(self.wells) // len(values))
        self.wells += [f"{row}{column:02}" for column in range(1, len(values) + 1)]
        self.rows += [[value] for value in values]


def recognises(document: Document) -> bool:
    """Return whether the top of the text gives its number of channels in BMG's words."""
    return "multichromatics:" in document.table.head


def proves_finished(document: Document) -> bool:
    """Return False: nothing says how many wells were read."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each well and cycle."""
    table = document.table
    lines = [table.line(row) for row in range(min(len(table), HEAD_ROWS))]
    start = next((row for row, line in enumerate(lines) if _FIRST_BLOCK.match(line)), None)
    if start is None:
        raise NotReadyError(NO_WELLS)
    header = "\n".join(lines[:start])
    facts = {key.lower(): text.strip() for key, text in _FACT.findall(header)}
    channels = facts.pop("multichromatics", "")
    if not channels.isdecimal() or not 0 < int(channels) <= MAX_CHANNELS:
        raise UnreadableError("does not say how many channels it has")
    value_unit = value_unit_in(facts.get("configuration", ""))
    wavelengths = _wavelengths(header if value_unit == "absorbance" else "", int(channels))
    reads = joined_channels([read for block in _blocks(table, start) for read in _reads(block, wavelengths, table)])
    if any(len(read.wavelengths) != len(wavelengths) or read.wells != reads[0].wells for read in reads):
        raise NotReadyError("is cut short: some of its channels or wells are missing")
    moment = read_time(f"{facts.get('date', '')} {facts.get('time', '')}", document.settings)
    return spectra_of(document.stem, [Plate(reads, value_unit, moment, metadata=facts)])


def _wavelengths(header: str, channels: int) -> list[float]:
    """Return each channel's wavelength in nm, from the header's range or its list of filters; or NaN for each."""
    if scan := _SCAN_RANGE.search(header):
        return list(np.linspace(int(scan[1]), int(scan[2]), channels))
    filters = _FILTER.findall(header)
    return list(map(float, filters)) if len(filters) == channels else [math.nan] * channels


def _blocks(table: Table, start: int) -> Iterator[_Block]:
    """Yield each block of wells from the row `start` on."""
    block = _Block(channel=0)
    awaited = ""  # the key of a setting whose values follow on the next line
    for row in range(start, len(table)):
        if setting := _SETTING.match(table.line(row)):
            key, value = setting["key"].lower(), setting["value"].strip()
            if block.rows:
                yield block
                block = _Block(block.channel)
            if key == "chromatic" and value.isdecimal():
                block.channel = int(value) - 1
            elif key == "time [s]":
                block.seconds = table.notation.numbers(value.split()).tolist()
            awaited = "" if value else key
            continue
        words = " ".join(table.row(row)).partition("T[")[0].split()  # a temperature can end the line
        if awaited == "time [s]":
            block.seconds = table.notation.numbers(words).tolist()
        elif words and (well := well_in(words[0])):
            block.wells.append(well)
            block.rows.append(words[1:])
        elif not awaited and len(words) in ROWS_OF_COLUMNS:
            block.add_plate_row(words)
        elif not awaited:
            error_type = NotReadyError if row == len(table) - 1 else UnreadableError
            raise error_type(f"line {table.line_of(row)} is neither a setting nor a well")
        awaited = ""
    yield block


def _reads(block: _Block, wavelengths: list[float], table: Table) -> list[Read]:
    """Return a block's reads. A well's line holds one value, one for each cycle, or one for each channel."""
    widths = set(map(len, block.rows))
    if len(widths) != 1 or not 0 <= block.channel < len(wavelengths):
        raise NotReadyError("is cut short or damaged: its wells do not all have the same number of values")
    cells = [cell for row in block.rows for cell in row]
    values = table.notation.numbers(cells, words=marked_value).reshape(len(block.rows), -1)
    times = block.seconds or [0.0]
    if values.shape[1] == len(times):
        channel = [wavelengths[block.channel]]
        return [Read(block.wells, channel, cycle[:, None], time) for cycle, time in zip(values.T, times, strict=True)]
    if values.shape[1] != len(wavelengths):
        raise NotReadyError(f"is cut short: a well has {values.shape[1]} of {len(wavelengths)} values")
    return [Read(block.wells, wavelengths, values, times[0])]
