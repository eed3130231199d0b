"""The spectra of Thermo's NanoDrop One, one below the other: each has a name, a time, headings and two columns."""

import re

import numpy as np

from titerwatch.core.arrays import Integers
from titerwatch.core.errors import NotReadyError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.files.limits import check_axis, check_count
from titerwatch.drivers.files.positions import distinct_positions
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.columns import at_moment
from titerwatch.drivers.tables.table import Table
from titerwatch.drivers.tables.times import read_times

NAME = "Thermo NanoDrop One spectra"
_HEADINGS = re.compile(r"wavelength \(nm\) 10? ?mm absorbance", re.I)
_NAME_ROWS = 2  # above the headings: the sample's name, and its time
_CLOCK = re.compile(r"\d:\d\d")
_REMARK = re.compile(r"//|A\d{3}")  # below the headings: the calibration, or a result


def recognises(document: Document) -> bool:
    """Return whether the top of the text has a name, a time and the NanoDrop's headings."""
    table = document.table
    if "mm absorbance" not in table.head:
        return False
    return any(_CLOCK.search(table.line(row - 1)) for row in _headers(table)[:1])


def proves_finished(document: Document) -> bool:
    """Return False: another spectrum can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return each spectrum under its sample's name, with its time."""
    table = document.table
    headers = _headers(table)
    check_count(len(headers))
    stops = [*(row - _NAME_ROWS for row in headers[1:]), len(table)]
    bodies = [_body(table, range(header + 1, stop)) for header, stop in zip(headers, stops, strict=True)]
    if min(map(len, bodies)) < 2 or len(bodies[-1]) < min(map(len, bodies[:-1]), default=0):
        raise NotReadyError("is cut short: a spectrum is not whole")
    names = [table.line(row - _NAME_ROWS) for row in headers]
    moments = read_times([table.line(row - 1) for row in headers], document.settings)
    spectra = []
    for name, position, rows, moment in zip(names, distinct_positions(names), bodies, moments, strict=True):
        axis, values = table.numbers(rows, [0, 1]).T.copy()
        check_axis(axis)
        spectrum = Spectrum(name, axis, values, position=position, axis_unit="nm", value_unit="absorbance")
        spectra.append(at_moment(spectrum, moment))
    return spectra


def _headers(table: Table) -> list[int]:
    """Return the rows that head a spectrum's two columns."""
    rows = np.flatnonzero(table.numeric == 0).tolist()
    return [row for row in rows if row >= _NAME_ROWS and _HEADINGS.fullmatch(table.line(row))]


def _body(table: Table, span: range) -> Integers:
    """Return these rows from the first that is no remark."""
    return np.arange(next((row for row in span if not _REMARK.match(table.cell(row, 0))), span.stop), span.stop)
