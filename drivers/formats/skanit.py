"""Reports of Thermo's SkanIt: for each step of a protocol its wavelength, and a grid or a list for each plate."""

import math
import re

from titerwatch.core.errors import NotReadyError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import value_unit_in
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.plates.block import Block
from titerwatch.drivers.plates.finding import whole_blocks
from titerwatch.drivers.plates.reads import spectra_of
from titerwatch.drivers.plates.signals import Channel, Signal, plates_of, signal_of, wavelength_in
from titerwatch.drivers.tables.times import read_time

NAME = "Thermo SkanIt"
JOINS_PAGES = True  # each step and wavelength has a page of its own
_START = "measurement results"
_QUANTITIES = {"abs": "absorbance", "rfu": "fluorescence", "rlu": "luminescence"}
_WAVELENGTH_LINE = re.compile(r"(?:wavelength|ex(?:citation)?|em(?:ission)?)\b.*", re.I)
_MEASUREMENT = re.compile(r"absorbance|fluorescence|luminescence", re.I)
_CALCULATION = re.compile(r"blank|subtr|curve|dilution|average|ratio|normali|pathlength|formula|reduction", re.I)


def recognises(document: Document) -> bool:
    """Return whether the text starts as a page of SkanIt's results does."""
    table = document.table
    return _START in table.head and (".skax" in table.head or table.line(0).lower() == _START)


def proves_finished(document: Document) -> bool:
    """Return False: another step can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each well and cycle of each plate. The steps that calculate are left out."""
    signals: dict[str, list[Signal]] = {}  # by plate
    layouts: dict[str, dict[str, str]] = {}
    time_text = step = plate = ""
    wavelength = math.nan
    for block in whole_blocks(document.table, document.is_page):
        titles = [next(filter(None, block.table.row(row)), "") for row in block.above]  # tables can stand beside them
        lowered = [title.lower()[: len(_START)] for title in titles]
        if _START in lowered:
            _, started, step, *titles = [*titles[len(titles) - lowered[::-1].index(_START) :], "", "", ""]
            time_text, wavelength = time_text or started, math.nan
        for title in filter(None, titles):
            if _WAVELENGTH_LINE.fullmatch(title):
                wavelength = wavelength_in(title.rpartition(",")[2])
            elif not title.lower().startswith("autoloading"):
                plate = title
        if block.corner.lower() == "sample":
            layouts.setdefault(plate, block.texts(0))
        elif _MEASUREMENT.match(step) or not _CALCULATION.search(step):
            signals.setdefault(plate, []).extend(_signals(block, step, wavelength))
    if not any(signals.values()):
        raise NotReadyError("has no reads, only calculated results; add the measurement steps to the report")
    moment = read_time(time_text, document.settings)
    plates = [plates_of(signals[name], moment, {"plate": name}, layouts.get(name)) for name in signals]
    return spectra_of(document.stem, [plate for of_name in plates for plate in of_name])


def _signals(block: Block, step: str, wavelength: float) -> list[Signal]:
    """Return a block's signal, if its corner or one of its headings names a quantity that is measured."""
    if block.is_scan_or_run:
        return [signal_of(block, Channel(step, value_unit_in(step), wavelength))]
    headings = [block.corner] if block.layout == "grid" else block.labels
    units = (_QUANTITIES.get(heading.lower()) or value_unit_in(heading) for heading in headings)
    return [signal_of(block, Channel(step, unit, wavelength), series) for series, unit in enumerate(units) if unit]
