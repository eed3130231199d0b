"""Exports of Tecan's Magellan: a list of wells or a grid, with the settings of the measurement below it."""

import math
import re
from collections.abc import Iterator

from titerwatch.core.errors import NotReadyError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import value_unit_in
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.plates.block import Block
from titerwatch.drivers.plates.finding import rows_outside, whole_blocks
from titerwatch.drivers.plates.reads import NO_WELLS, seconds_in, spectra_of
from titerwatch.drivers.plates.signals import Channel, Signal, plates_of, signal_of
from titerwatch.drivers.tables.facts import facts_in, metadata_from, time_in
from titerwatch.drivers.tables.times import read_time

NAME = "Tecan Magellan"
_METADATA = {"instrument serial number": "serial"}
_MODE = re.compile(r"(?:measurement )?mode: (.*)", re.I)
_WAVELENGTH = re.compile(r"(?P<role>measurement|emission|reference) wavelength: (?P<nm>\d{3,4}) ?nm.*", re.I)
_LABEL = re.compile(r"label: (.*)|meas\. temperature: (.*):.*", re.I)
_RAW = re.compile(r"raw data|label ?\d+|(?:measurement|reference) data", re.I)
_SECONDS = re.compile(r"\d+ ?s")


def recognises(document: Document) -> bool:
    """Return whether the top of the text has Magellan's heading, or its settings beside a grid."""
    head = document.table.head
    return "well positions" in head or ("<>" in head and "date of measurement" in head)


def proves_finished(document: Document) -> bool:
    """Return False: more settings can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each well and cycle, from the raw data."""
    table = document.table
    blocks = whole_blocks(table, document.is_page)
    if not blocks:
        raise NotReadyError(NO_WELLS)
    rows = rows_outside(table, blocks)
    lines = [table.line(row) for row in rows]
    channels = _channels(lines)
    labels = {label[1] or label[2] for label in map(_LABEL.fullmatch, lines) if label}
    signals = list(_signals(blocks, channels, labels))
    if not document.is_page and (not channels or any(not signal.channel.unit for signal in signals)):
        raise NotReadyError("is cut short, or lacks its settings; export the measurement parameters too")
    facts = facts_in(table, rows)
    moment = read_time(time_in(facts), document.settings)
    return spectra_of(document.stem, plates_of(signals, moment, metadata_from(facts, _METADATA), _layout(blocks)))


def _channels(lines: list[str]) -> list[Channel]:
    """Return each measurement of the settings, and after it any that it has at a reference wavelength."""
    channels: list[Channel] = []
    unit = None
    for line in lines:
        if mode := _MODE.fullmatch(line):
            unit = value_unit_in(mode[1])
            channels.append(Channel("", unit))
        elif stated := _WAVELENGTH.fullmatch(line):
            if channels and math.isnan(channels[-1].wavelength):
                channels.pop()
            is_absorbance = stated["role"].lower() != "emission"
            channels.append(Channel("", unit or ("absorbance" if is_absorbance else None), float(stated["nm"])))
    return channels


def _signals(blocks: list[Block], channels: list[Channel], labels: set[str]) -> Iterator[Signal]:
    """Yield each series that was measured: one with a temperature, or with the label of a measurement."""
    names: list[str] = []  # of the measurements, in the order of the settings
    is_only_series = sum(block.has_numbers(series) for block in blocks for series in range(len(block.labels))) == 1
    for block in blocks:
        name = block.title if block.layout == "grid" else ""
        for series, label in enumerate(block.labels):
            name = label or name  # only the first cycle of a run need have it
            below = [key.texts[series] for key in block.keys[1:]] if block.layout != "grid" else block.titles[-2:]
            is_measured = name in labels or _RAW.fullmatch(name) or any(text.endswith("°C") for text in below)
            if not (is_measured or (is_only_series and block.has_numbers(series))) or "difference" in name.lower():
                continue
            if name not in names:
                names.append(name)
            place = names.index(name)
            channel = channels[place] if place < len(channels) else Channel("", None)
            seconds = [seconds_in(text) for text in below if _SECONDS.fullmatch(text)] or [0.0]
            yield signal_of(block, channel._replace(label=name), series)._replace(seconds=seconds[:1])


def _layout(blocks: list[Block]) -> dict[str, str]:
    """Return what the column `Layout` calls each well, if there is one."""
    layouts = (block.texts(block.labels.index("Layout")) for block in blocks if "Layout" in block.labels)
    return next(layouts, {})
