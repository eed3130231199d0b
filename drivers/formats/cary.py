"""The CSV of Agilent's Cary WinUV: a name and a pair of columns for each scan, and then the log of each."""

import re

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.columns import Body, at_moment, column_spectra
from titerwatch.drivers.tables.table import Table
from titerwatch.drivers.tables.times import read_times

NAME = "Agilent Cary WinUV CSV"
_HEADINGS = re.compile(r"^\W*wave(?:length|number) \((?:nm|cm-1)\)\W+(?:abs|%t|%r|f\(r\)|intensity)", re.M)
_COLLECTED = "collection time:"
_BASELINE = re.compile(r"baseline (?:100|0) ?%[tr]", re.I)


def recognises(document: Document) -> bool:
    """Return whether the text has names above pairs of columns, or WinUV's log below a single pair."""
    table = document.table
    header = _header(table) if "wave" in table.head and _HEADINGS.search(table.head) else None
    if not header:
        return False
    has_names = np.flatnonzero(table.row(header - 1)).tolist() == np.flatnonzero(table.row(header)).tolist()[::2]
    # WinUV ends each of these lines with a delimiter, which other programs' titles lack.
    return has_names and (table.filled[header] > 2 or table.lengths[header] > table.filled[header])


def proves_finished(document: Document) -> bool:
    """Return False: the log is left out of some exports."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return each scan under its name, with its time if the log is there. The baselines are left out."""
    table = document.table
    header = _header(table) or 0
    # The log starts with the first scan's name, alone in its line.
    alone = header + 1 + np.flatnonzero(table.filled[header + 1 :] == 1)
    stop = next(
        (row for row in alone.tolist() if not table.numeric[row] or table.line(row) == table.cell(header - 1, 0)),
        len(table),
    )
    body = Body(np.arange(header + 1, stop), np.flatnonzero(table.row(header)).tolist())
    if len(body.rows) < 2:
        raise NotReadyError("has its headings, but no spectrum")
    spectra = column_spectra(table, body, document.stem)
    lines = [table.line(row) for row in range(stop, len(table))]
    times = [line[len(_COLLECTED) :] for line in lines if line.lower().startswith(_COLLECTED)]
    if not times and (table.numeric[stop:] >= table.numeric[stop - 1]).any():
        raise UnreadableError(f"line {table.line_of(stop)} is neither data nor the start of the log")
    if 0 < len(times) < len(spectra):
        raise NotReadyError(f"is cut short: its log has {len(times)} of its {len(spectra)} scans")
    if len(times) == len(spectra):
        spectra = list(map(at_moment, spectra, read_times(times, document.settings), strict=True))
    return [spectrum for spectrum in spectra if not _BASELINE.fullmatch(spectrum.sample)] or spectra


def _header(table: Table) -> int | None:
    """Return the row of headings, which stands near the top."""
    return next((row for row in range(min(len(table), 10)) if _HEADINGS.match(table.line(row).lower())), None)
