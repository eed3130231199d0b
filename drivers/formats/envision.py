"""Exports of PerkinElmer's EnVision: for each read a line about its plate and its wells, and then the protocol."""

import math
import re
from itertools import dropwhile, takewhile

import numpy as np

from titerwatch.core.errors import NotReadyError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import value_unit_in
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.plates.block import Block
from titerwatch.drivers.plates.finding import whole_blocks
from titerwatch.drivers.plates.long_lists import parts_of
from titerwatch.drivers.plates.reads import spectra_of
from titerwatch.drivers.plates.signals import Channel, Signal, plates_of, signal_of, wavelength_in
from titerwatch.drivers.plates.unlettered import bare_grids
from titerwatch.drivers.tables.facts import facts_in, metadata_from
from titerwatch.drivers.tables.table import Table
from titerwatch.drivers.tables.times import read_time

NAME = "PerkinElmer EnVision"
_SIGN = re.compile(r"^\W*plate\W+repeat\W+barcode", re.M)
_RESULTS = re.compile(r"results for (?P<label>.*?)(?:\(\d+\))? [-\u2013] .*", re.I)
_CENTRE = re.compile(r"CWL=(\d{3,4}) ?nm")
_PART_HEADING = re.compile("plate|barcode|repeat|kinetics|label|measinfo|channel", re.I)
_METADATA = {"plate": "plate", "barcode": "barcode"}
PlateFacts = dict[str, str]  # a line of `Plate information`, by heading in lower case


def recognises(document: Document) -> bool:
    """Return whether the top of the text has EnVision's information about a plate."""
    head = document.table.head
    return "repeat" in head and bool(_SIGN.search(head))


def proves_finished(document: Document) -> bool:
    """Return False: another plate can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each well of each plate and repeat. Calculated results are left out."""
    table = document.table
    lines = {row: table.line(row) for row in np.flatnonzero(table.filled > table.numeric).tolist()}
    infos = {row: _plate_facts(table, row) for row, line in lines.items() if _SIGN.match(line.lower())}
    found = [
        block
        for block in whole_blocks(table, document.is_page)
        if _RESULTS.fullmatch(block.title) or _listed_series(block) is not None
    ]
    blocks = found or [grid for grid in bare_grids(table) if not grid.title.lower().startswith("calculated")]
    if not blocks or not infos:
        raise NotReadyError("has no whole plate of results; export the reads, and not only calculations")
    is_info_below = blocks[0].span.start < min(infos)
    awaited = {row for row, facts in infos.items() if "formula" not in facts}
    reads: dict[tuple[str, ...], tuple[PlateFacts, list[Signal]]] = {}
    for block in blocks:
        near = [row for row in infos if (row > block.span.start) == is_info_below]
        if not near:
            raise NotReadyError("is cut short: its last plate has no information")
        row = near[0] if is_info_below else near[-1]
        awaited.discard(row)
        if found or "formula" not in infos[row]:
            for part in parts_of(block, _PART_HEADING):
                facts = infos[row] | part.texts
                key = tuple(facts.get(name, "") for name in ("plate", "repeat", "kinetics"))
                signal = signal_of(part.block, _channel(block, facts, list(lines.values())), _listed_series(block) or 0)
                reads.setdefault(key, (facts, []))[1].append(signal)
    if awaited:
        raise NotReadyError(
            f"is cut short or damaged: the plate at line {table.line_of(min(awaited))} has no whole grid"
        )
    started = facts_in(table, lines).get("assay started", "")
    plates = []
    for facts, signals in reads.values():
        moment = read_time(facts.get("measurement date") or started, document.settings)
        plates += plates_of(signals, moment, metadata_from(facts, _METADATA))
    return spectra_of(document.stem, plates)


def _plate_facts(table: Table, header: int) -> PlateFacts:
    """Return the values below the headings of `Plate information`. A barcode is quoted as a formula."""
    if header + 1 >= len(table):
        raise NotReadyError("is cut short in the information about a plate")
    pairs = zip(table.row(header), table.row(header + 1), strict=False)
    return {heading.lower(): text.strip('="') for heading, text in pairs}


def _listed_series(block: Block) -> int | None:
    """Return the series that has the results, if a block is a list of wells with such a column."""
    labels = [label.lower() for label in block.labels] if block.layout == "wells as rows" else []
    return next((labels.index(name) for name in ("result", "signal") if name in labels), None)


def _channel(block: Block, facts: PlateFacts, lines: list[str]) -> Channel:
    """Return what a grid has measured. The paths of the light tell the kind, and the label's filter the wavelength."""
    title = _RESULTS.fullmatch(block.title)
    label = title["label"] if title else facts.get("label", "").partition("(")[0]
    optics = facts.get("measinfo", "").lower()
    unit: str | None
    if "de=abs" in optics or block.title.endswith("(A)") or ("em=n/a" in optics and "lum" not in optics):
        unit, role = "absorbance", "exc. filter"
    elif "lum" in optics or "ex=n/a" in optics:
        unit, role = "luminescence", "ems. filter"
    else:
        unit, role = "fluorescence", "2nd ems. filter" if "channel 2" in block.title else "ems. filter"
    if not optics and unit != "absorbance":
        unit = value_unit_in(block.title)
    settings = _section(lines, "labels:", label)
    name = next((line[len(role) :] for line in settings if line.lower().startswith(role)), "")
    dialled = f"{'excitation' if unit == 'absorbance' else 'emission'} wavelength"  # on a monochromator
    stated = next((wavelength_in(line) for line in settings if line.lower().startswith(dialled)), math.nan)
    if math.isnan(stated):
        centres = map(_CENTRE.search, _section(lines, "filters:", name.strip()))
        stated = next((float(centre[1]) for centre in centres if centre), math.nan)
    wavelength = wavelength_in(f"{optics} {label}") if math.isnan(stated) and unit == "absorbance" else stated
    return Channel(block.title.removeprefix("Results for ") if title else label, unit, wavelength)


def _section(lines: list[str], title: str, name: str) -> list[str]:
    """Return the lines about one named thing in a section of the protocol, up to those about the next."""

    def is_other(line: str) -> bool:
        """Return whether a line does not start the entry, as `NAME ID` or as `Label name NAME`."""
        return not name or name not in (line.rpartition(" ")[0], line.removeprefix("Label name "))

    section = dropwhile(lambda line: line.lower() != title, lines)
    return list(takewhile(lambda line: not line.lower().startswith("factory preset"), dropwhile(is_other, section)))
