"""Exports of Tecan's i-control and SparkControl, in English or German: the settings of each read, and its wells."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.plates.block import TIME_HEADING, Block, Key
from titerwatch.drivers.plates.finding import rows_outside, whole_blocks
from titerwatch.drivers.plates.reads import NO_WELLS, spectra_of
from titerwatch.drivers.plates.signals import Channel, Signal, plates_of, signal_of
from titerwatch.drivers.plates.wells import well_in
from titerwatch.drivers.tables.facts import facts_in, metadata_from, time_in
from titerwatch.drivers.tables.table import Table
from titerwatch.drivers.tables.times import read_time

NAME = "Tecan i-control and SparkControl"
_SIGN = re.compile(r"(?:application|programm):\W{0,9}(?:tecan i-control|sparkcontrol)")
_METADATA = {"serial number": "serial", "seriennummer": "serial", "plate-id (stacker)": "barcode"}
_MODE = re.compile(r"(?:mode|modus)\W+(?P<mode>absor|fluor|lumin|alpha).*", re.I)
_ACTION = re.compile(r"absorbance|fluorescence|luminescence", re.I)
_UNITS = {"absor": "absorbance", "fluor": "fluorescence", "lumin": "luminescence"}
_WAVELENGTH = re.compile(
    r"(?:measurement |emission |reference |mess|emissions|referenz)?(?:wavelength|wellenlänge) (?P<nm>\d{3,4})\b.*",
    re.I,
)
_REFERENCE = re.compile(r"referen[cz]", re.I)
_DIFFERENCE = re.compile(r"differen[cz]", re.I)
_VALUE_LABELS = "", "value", "mean", "mittelwert"  # the others are times, spreads and single spots of a well


class _Step(NamedTuple):
    """A read of the method."""

    row: int  # of its mode
    channel: Channel
    reference: float  # the second wavelength, or NaN


def recognises(document: Document) -> bool:
    """Return whether the top of the text names one of these programs."""
    head = document.table.head
    return "control" in head and bool(_SIGN.search(head))


def proves_finished(document: Document) -> bool:
    """Return False: another read can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each well, cycle and kind of signal."""
    table = document.table
    blocks = whole_blocks(table, document.is_page)
    other_rows = rows_outside(table, blocks)
    blocks = sorted([*blocks, *_runs_of_single_wells(table, other_rows)], key=lambda block: block.span.start)
    steps = _steps(table, other_rows)
    if unclaimed := [
        block for block in blocks if _has_values(block) and not (steps and steps[0].row < block.span.start)
    ]:
        raise UnreadableError(f"line {table.line_of(unclaimed[0].span.start)} has wells, but no known Mode above them")
    pairs = list(_with_steps([block for block in blocks if _has_values(block)], steps))
    if not pairs:
        raise NotReadyError(NO_WELLS)
    if not document.is_page:
        _check_all_written(table, steps, pairs)
    signals = [signal for block, step in pairs for signal in _signals(block, step)]
    facts = facts_in(table, range(pairs[0][0].span.start))
    moment = read_time(time_in(facts), document.settings)
    return spectra_of(document.stem, plates_of(signals, moment, metadata_from(facts, _METADATA)))


def _steps(table: Table, rows: list[int]) -> list[_Step]:
    """Return each read, with its label from the line above its mode or from the line below."""
    steps: list[_Step] = []
    for row in rows:
        line = table.line(row)
        if mode := _MODE.fullmatch(line):
            above, below = (table.line(min(max(0, near), len(table) - 1)) for near in (row - 1, row + 1))
            label = re.match(r"label: (.*)", above, re.I) or re.match(r"name (.*)", below, re.I)
            channel = Channel(label[1] if label else f"Label{len(steps) + 1}", _UNITS.get(mode["mode"].lower()))
            steps.append(_Step(row, channel, reference=math.nan))
        elif steps and (stated := _WAVELENGTH.fullmatch(line)):
            step, wavelength = steps[-1], float(stated["nm"])
            if _REFERENCE.match(line):
                steps[-1] = step._replace(reference=wavelength)
            else:
                steps[-1] = step._replace(channel=step.channel._replace(wavelength=wavelength))
    return steps


def _runs_of_single_wells(table: Table, rows: list[int]) -> Iterator[Block]:
    """Yield the mean of each well of a kinetic run that was read at several spots, and so has a block for each well."""
    for row in rows:
        well = well_in(table.cell(row, 0))
        if not well or row + 1 == len(table) or not TIME_HEADING.fullmatch(table.cell(row + 1, 0)):
            continue
        below = range(row + 2, min(row + 5, len(table)))
        if mean := next((line for line in below if table.cell(line, 0).lower() in _VALUE_LABELS), None):
            heading, *times = table.row(row + 1)
            columns = np.arange(1, len(times) + 1)[:, None]
            above = range(
                max(0, row - 2), max(0, row - 1)
            )  # `Cycles / Well` stands between the label and the first well
            span, keys = range(row, mean + 1), [Key(heading, times)]
            yield Block(table, "wells as rows", span, [well], keys, np.full_like(columns, mean), columns, above)


def _has_values(block: Block) -> bool:
    """Return whether a block holds values, and not the plate's layout or the difference of two reads."""
    is_difference = any(_DIFFERENCE.search(text) for text in (block.title, block.corner))
    return not is_difference and bool(block.labels) and (block.layout != "grid" or block.has_numbers(0))


def _with_steps(blocks: list[Block], steps: list[_Step]) -> Iterator[tuple[Block, _Step]]:
    """Yield each block with its read: the one that its title names, or else the first that has no block yet."""
    unused, last = list(steps), None
    for block in blocks:
        above = [step for step in steps if step.row < block.span.start]
        named = [step for step in above if step.channel.label == block.title.partition(":")[0]]
        goes_on = last is not None and (_is_reference(block, last) or _is_next_well(block))
        step = named[-1] if named else last if goes_on else next((step for step in unused if step in above), last)
        if step is not None:
            unused = [other for other in unused if other.row != step.row]
            yield block, (last := step)


def _is_next_well(block: Block) -> bool:
    """Return whether a block is of one well, and has no label of a new read above it."""
    return len(block.wells) == 1 and bool(block.key(TIME_HEADING)) and bool(block.table.numeric[block.above].any())


def _is_reference(block: Block, step: _Step) -> bool:
    """Return whether a block's title says that it was read at the step's second wavelength."""
    title = f"{block.title} {block.corner}"
    return not math.isnan(step.reference) and bool(_REFERENCE.search(title)) and not _WAVELENGTH.fullmatch(block.title)


def _signals(block: Block, step: _Step) -> list[Signal]:
    """Return what a block has measured."""
    at_reference = Channel(f"{step.channel.label} reference", step.channel.unit, step.reference)
    channel = at_reference if _is_reference(block, step) else step.channel
    if block.is_scan_or_run:
        return [signal_of(block, channel)]
    labels = [label.lower() for label in block.labels]
    series = next((place for place, label in enumerate(labels) if label in _VALUE_LABELS), 0)
    return [signal_of(block, channel, series)] + [
        signal_of(block, at_reference, place) for place, label in enumerate(labels) if _REFERENCE.match(label)
    ]


def _check_all_written(table: Table, steps: list[_Step], pairs: list[tuple[Block, _Step]]) -> None:
    """Raise NotReadyError unless each read that the file announces has its wells, and the last its end."""
    lines = [table.line(row) for row in range(steps[0].row)]
    start = next((row for row, line in enumerate(lines) if line.lower().startswith("list of actions")), len(lines))
    planned = max(len(steps), sum(bool(_ACTION.match(line)) for line in lines[start:]))
    written = len({step.row for _, step in pairs})
    if written < planned:
        raise NotReadyError(f"is cut short: it has {written} of its {planned} reads")
    if not any(table.line(row).lower().startswith("end") for row in range(pairs[-1][0].span.stop, len(table))):
        raise NotReadyError("is cut short: its last read has no End Time")
