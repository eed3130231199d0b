"""Exports of Agilent BioTek's Gen5: grids, lists of wells, kinetic runs and scans, of one plate or several."""

import math
import re
from typing import NamedTuple

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import value_unit_in
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.plates.block import TIME_HEADING, Block
from titerwatch.drivers.plates.finding import blocks_in, whole_blocks
from titerwatch.drivers.plates.reads import NO_WELLS, Plate, seconds_in, spectra_of
from titerwatch.drivers.plates.signals import Channel, Signal, plates_of, signal_of
from titerwatch.drivers.plates.wells import marked_value
from titerwatch.drivers.tables.facts import facts_in, metadata_from, time_in
from titerwatch.drivers.tables.table import HEAD_ROWS, Table
from titerwatch.drivers.tables.times import read_time

NAME = "Agilent BioTek Gen5"
_SIGNS = "experiment file path:", "reader type:", "procedure details", "procedure summary"
_WITHOUT_HEADER = re.compile(r"^\W*(?:results|layout)\W*\n\W+1\W+2\W.*\n\W?a\W.*(?:well id|:\w)", re.M)
_RUN_HEADINGS = re.compile(r"time[\t,;]t[^a-z\s]{1,3} ")  # as `Time, T° 600`
_ROW_A = re.compile(r"\n[\t,;]?a[\t,;]")
_METADATA = {"plate number": "plate", "barcode": "barcode", "reader serial number": "serial"}
# As `450`, `UV:260`, `GFP:485/20,528/20[2]`, `Lum` or `Read 1:EM Spectrum`.
_READ_LABEL = re.compile(
    r"(?:(?P<step>.*):)?"
    r"(?:(?P<excitation>\d{3})(?:/\d+)?, ?|(?P<glued>\d{3})(?=\d{3}$))?"
    r"(?:(?P<wavelength>1?\d{3})(?P<band>/\d+)?|(?P<word>Lum|Alpha|(?:E[MX] ?|Lum ?)?Spectrum))"
    r"(?: ?\[(?:\d+|Parallel|Perpendicular)\])?",
    re.I,
)
_CORRECTED = re.compile(r"Blank (?P<blanked>.+)|Corrected \[(?P<scaled>.+)\]", re.I)
_STEP_KIND = re.compile(
    r"(?:Absorbance|Fluorescence|Luminescence|Alpha|Time Resolved).{0,30}(?:Endpoint|Spectrum|Scan)", re.I
)
_EMISSION = re.compile(r"(?<!fixed )emission: (?P<nm>\d{3})?", re.I)
_MEAN_OF_SPOTS = re.compile(r"Mean (?:OD|RFU|RLU) \[(.+)\]", re.I)
_CALCULATION = re.compile(r"\[|blank|conc|delta|mean|norm|ratio|dil|well id|name|count|std|cv|%|intensity|polari", re.I)
_CYCLE_TITLE = re.compile(r"(?P<label>.*) - Time \d+ \((?P<time>[\d:]+)\)")
_CYCLE_LABEL = re.compile(r" Read ?# ?\d+$", re.I)
_PLANNED_CYCLES = re.compile(r"(\d{1,6}) Reads", re.I)
_TEMPERATURE = re.compile(r"T\S{1,3}(?<![a-z]) .+")  # as `T° 600`, in any encoding
_LAYOUT = "well id"
_ONLY_CALCULATED = "has no reads, only a layout or calculated results; add the reads to the export"


class _Procedure(NamedTuple):
    """What the header says was to be read."""

    units: dict[str, str | None]  # by the name of each step; one with no name is under an empty text
    wavelengths: list[float]  # of absorbance
    emissions: list[Channel]  # one for each filter set
    cycles: int
    has_spots: bool  # as an area scan has, of which the mean is the well's read


def recognises(document: Document) -> bool:
    """Return whether the top of the text has a phrase of Gen5's header, or a grid whose lines end in its labels."""
    head = document.table.head
    has_a_title = "results" in head or "layout" in head  # quicker than the pattern
    if any(sign in head for sign in _SIGNS) or (has_a_title and _WITHOUT_HEADER.search(head)):
        return True
    return bool(_RUN_HEADINGS.search(head)) or (bool(_ROW_A.search(head)) and _starts_with_a_read(document.table))


def proves_finished(document: Document) -> bool:
    """Return False: another block can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each well, cycle and kind of signal. What Gen5 has calculated is left out."""
    table = document.table
    blocks = whole_blocks(table, document.is_page, is_labelled=True)
    if not blocks:
        raise NotReadyError(NO_WELLS)
    plates: list[Plate] = []
    facts: dict[str, str] = {}
    procedure = _Procedure({}, [], [], cycles=0, has_spots=False)
    for blocks_of_plate in _by_plate(blocks):
        header = blocks_of_plate[0].above
        facts = facts | facts_in(table, header)
        if (stated := _procedure(table, header)).units:
            procedure = stated
        signals = _signals(blocks_of_plate, procedure, is_raw=True) or _signals(
            blocks_of_plate, procedure, is_raw=False
        )
        _check_no_lost_label(blocks_of_plate, signals, procedure)
        if blocks_of_plate[-1].span.stop >= len(table) - 1 and not document.is_page:
            _check_all_written(blocks_of_plate[-1], signals, procedure)
        moment = read_time(time_in(facts), document.settings)
        plates += plates_of(signals, moment, metadata_from(facts, _METADATA), _layout(blocks_of_plate))
    if not plates:
        raise NotReadyError(_ONLY_CALCULATED)
    return spectra_of(document.stem, plates)


def _starts_with_a_read(table: Table) -> bool:
    """Return whether the first block of a table is a grid of which every row ends in the same read's label."""
    grid = next(blocks_in(table, HEAD_ROWS, is_labelled=True), None)
    if grid is None or grid.layout != "grid" or len(np.unique(grid.rows[0])) < 2:
        return False
    return bool(_READ_LABEL.fullmatch(grid.labels[0]) and (grid.rows[0] >= 0).all())


def _by_plate(blocks: list[Block]) -> list[list[Block]]:
    """Return the blocks of each plate, which starts with a header of its own."""
    plates: list[list[Block]] = []
    for block in blocks:
        if not plates or any(title.lower().startswith(("plate number", "software version")) for title in block.titles):
            plates.append([])
        plates[-1].append(block)
    return plates


def _procedure(table: Table, header: range) -> _Procedure:
    """Return the read steps in a plate's header. A step has its kind beside `Read`, or its name and then its kind."""
    units: dict[str, str | None] = {}
    wavelengths: list[float] = []
    emissions: list[Channel] = []
    name, unit, cycles, has_spots = "", None, 0, False
    for line in map(table.line, header):
        if line.lower().startswith("read ") and not line.lower().startswith(("read speed", "read height")):
            name = line[len("read ") :]
        if kind := _STEP_KIND.search(line):
            unit = units[name.removesuffix(kind[0]).strip()] = value_unit_in(kind[0])
            has_spots = has_spots or kind[0].lower().endswith("scan")
        elif emission := _EMISSION.search(line):
            emissions.append(Channel(name, unit, float(emission["nm"] or math.nan)))
        elif line.lower().startswith("wavelengths:"):
            wavelengths += map(float, re.findall(r"\b1?\d{3}\b", line))
        elif line.lower().startswith("start kinetic") and (planned := _PLANNED_CYCLES.search(line)):
            cycles = int(planned[1])
    return _Procedure(units, wavelengths, emissions, cycles, has_spots)


def _signals(blocks: list[Block], procedure: _Procedure, is_raw: bool) -> list[Signal]:
    """Return the reads in these blocks; or, unless `is_raw`, those that are corrected for a blank or a path length."""
    signals: list[Signal] = []
    for block in blocks:
        cycle = _CYCLE_TITLE.fullmatch(block.title)
        _check_labels(block)
        for series, label in enumerate(_labels(block)):
            corrected = _CORRECTED.fullmatch(label) if label.partition(":")[0] not in procedure.units else None
            if bool(corrected) == is_raw:
                continue
            channel = _channel(corrected["blanked"] or corrected["scaled"] if corrected else label, procedure)
            if channel is None:
                continue
            signal = signal_of(block, channel, series)
            if cycle:
                signal = signal._replace(seconds=[seconds_in(cycle["time"])])
            elif _CYCLE_LABEL.search(label):
                raise UnreadableError("has the cycles of a run as grids with no times; export the run as a table")
            if not any(_repeats(signal, earlier) for earlier in signals):
                signals.append(signal)
    return signals


def _check_labels(block: Block) -> None:
    """Refuse a list with values whose label is lost, since they may be a read."""
    if block.layout == "grid" or block.is_scan_or_run:
        return
    for series, label in enumerate(block.labels):
        if (not label or label.startswith("#") or marked_value(label)) and block.has_numbers(series):
            raise UnreadableError(f"the list at line {block.table.line_of(block.span.start)} has values with no label")


def _check_no_lost_label(blocks: list[Block], signals: list[Signal], procedure: _Procedure) -> None:
    """Refuse a plate that lacks all or part of a read, and has values under words that are none of Gen5's."""
    planned = len(procedure.wavelengths) + len(procedure.emissions)
    lacks_a_read = len({signal.channel.label for signal in signals}) < planned
    for block in blocks:
        if not lacks_a_read and not (block.layout == "grid" and (block.rows < 0).any()):
            continue
        for series, label in enumerate(_labels(block)):
            is_known = _channel(label, procedure) or _CALCULATION.search(label)
            if not is_known and block.labels and block.has_numbers(series):
                raise UnreadableError(
                    f"lacks a read of its procedure, and has values under {label[:40]!r} below line "
                    f"{block.table.line_of(block.span.start)}; put the read's label back, or export all the reads"
                )


def _labels(block: Block) -> list[str]:
    """Return the label of each series of a block, or the one label of its scan or run."""
    cycle = _CYCLE_TITLE.fullmatch(block.title)
    title = cycle["label"] if cycle else _label_above(block)
    labels = [title] if block.is_scan_or_run else [label or title for label in block.labels]
    return list(map(_without_decimals, labels))


def _without_decimals(label: str) -> str:
    """Return a label that a spreadsheet has taken for a number, such as `450.0`, as Gen5 wrote it."""
    return f"{float(label):g}" if re.fullmatch(r"\d{1,3}\.\d{1,9}(?:[eE]\+?\d\d?)?", label) else label


def _label_above(block: Block) -> str:
    """Return the label of a block's one read: from a run's column of temperatures, or else from the line above."""
    temperatures = block.key(_TEMPERATURE)
    if temperatures and not _CORRECTED.match(block.title) and not _READ_LABEL.fullmatch(block.title):
        return temperatures.heading.partition(" ")[2]
    # Where commas part the cells, they have also split a label such as `485,528`.
    return ",".join(filter(None, block.table.row(block.above[-1]))) if block.above else ""


def _repeats(signal: Signal, earlier: Signal) -> bool:
    """Return whether a signal is a second view of an earlier one, as a list of wells can be of a grid."""
    if signal.channel.label != earlier.channel.label or signal.seconds != earlier.seconds:
        return False
    _, places, earlier_places = np.intersect1d(signal.wells, earlier.wells, return_indices=True)
    values, earlier_values = signal.values[:, places], earlier.values[:, earlier_places]
    return bool(len(places)) and np.array_equal(values, earlier_values, equal_nan=True)


def _channel(label: str, procedure: _Procedure) -> Channel | None:
    """Return what was measured under a label, or None if it is that of a calculation or of a path length's read."""
    label = _CYCLE_LABEL.sub("", label)
    if procedure.has_spots and (mean := _MEAN_OF_SPOTS.fullmatch(label)):
        label = mean[1]
    match = _READ_LABEL.fullmatch(label)
    if match is None:
        return None
    wavelength = float(match["wavelength"] or math.nan)
    emitted = next((channel for channel in procedure.emissions if channel.wavelength == wavelength), None)
    word = (match["word"] or "").lower()
    unit: str | None
    if match["excitation"] or match["glued"]:
        unit = "fluorescence"
    elif word.startswith("lum"):
        unit = "luminescence"
    elif match["step"] in procedure.units:
        unit = procedure.units[match["step"]]
    elif emitted and (match["band"] or wavelength not in procedure.wavelengths):
        unit = emitted.unit
    elif match["wavelength"] and not match["band"]:
        unit = "absorbance"
    else:
        unit = procedure.units.get("")
    return Channel(label, unit, wavelength)


def _layout(blocks: list[Block]) -> dict[str, str]:
    """Return what the plate's layout calls each well, such as `BLK` or `STD1`."""
    layouts = (
        block.texts(series) for block in blocks for series, label in enumerate(block.labels) if label.lower() == _LAYOUT
    )
    return next(layouts, {})


def _check_all_written(last: Block, signals: list[Signal], procedure: _Procedure) -> None:
    """Raise NotReadyError if a file that ends with this block lacks cycles or wavelengths that were to follow."""
    if last.key(TIME_HEADING) and last.span.stop == len(last.table) and len(last.labels) < procedure.cycles:
        raise NotReadyError(f"is cut short: it has {len(last.labels)} of its {procedure.cycles} cycles")
    if last.title.lower() == "results" or not any(_channel(label, procedure) for label in _labels(last)):
        return  # Gen5 writes the reads before these
    written = [signal.channel.wavelength for signal in signals if signal.channel.unit == "absorbance"]
    planned = procedure.wavelengths
    if 0 < len(written) < len(planned) and written == planned[: len(written)]:
        raise NotReadyError(f"is cut short: it has {len(written)} of its {len(planned)} wavelengths")
