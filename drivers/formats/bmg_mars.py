"""Spectral scans from BMG LABTECH's MARS software (CLARIOstar), in table view: one spectrum a well."""

import math
import re

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.units import unit_in
from titerwatch.drivers.formats.document import Document, check_axis, check_count, distinct
from titerwatch.drivers.formats.table import Table
from titerwatch.drivers.formats.times import read_time

NAME = "BMG MARS scans"
RAW_LIMIT_OD = 3.5  # some firmware writes this in place of `overflow`
_FACT = re.compile(r"([A-Za-z][\w .]*):\s*(.*)")
_WELL = re.compile(r"([A-Z]{1,2})0*(\d{1,2})")
_LABEL_COLUMNS = 8


def recognises(document: Document) -> bool:
    table = document.table
    titles = table.column(np.arange(min(table.first_row_with(2) or 0, 12)), 0)
    return _axis_row(table) is not None or any(re.match(r"test ?name:", title, re.I) for title in titles)


def proves_finished(document: Document) -> bool:
    return False  # nothing says how many wells were read


def read(document: Document) -> list[Spectrum]:
    table = document.table
    axis_row = _axis_row(table)
    if axis_row is None:
        raise UnreadableError("is a BMG export, but not a spectral scan in table view with one well a row")
    titles = table.row(axis_row - 1)
    channels = _raw_stage(table, axis_row, titles)
    axis = table.numbers([axis_row], channels)[0]
    check_axis(axis)
    labels = [title.lower() for title in titles[: channels[0]]]
    wells = _wells(table, axis_row + 1, labels)
    rows = list(wells)
    values = table.numbers(rows, channels)
    contents = table.column(rows, labels.index("content")) if "content" in labels else [""] * len(rows)

    heading = [cell for row in range(axis_row - 1) for cell in table.row(row, _LABEL_COLUMNS)]
    facts = {found[1].lower(): found[2] for found in map(_FACT.fullmatch, heading) if found}
    acquired, note = read_time(f"{facts.get('date', '')} {facts.get('time', '')}", document.settings)
    value_unit = unit_in(" ".join(cell for cell in [*heading, titles[channels[0]]] if not _FACT.fullmatch(cell)))
    # A corrected export can pass the limit; then a value of exactly 3.5 is chance.
    is_limited = value_unit == "absorbance" and not np.any(np.isfinite(values) & (values > RAW_LIMIT_OD))
    ceiling = RAW_LIMIT_OD if is_limited else math.inf
    spectra = []
    for well, position, content, row in zip(wells.values(), distinct(wells.values()), contents, values, strict=True):
        sample, metadata = f"{document.stem}:{position}", facts | {"well": well, "content": content}
        spectra.append(Spectrum(sample, axis, row, position, "nm", value_unit, acquired, ceiling, metadata, note))
    return spectra


def _axis_row(table: Table) -> int | None:
    """The row of wavelengths, below the one that starts with `Well`."""
    row = table.first_row_with(2)
    if not row or not any("wavelength" in cell.lower() for cell in table.row(row, _LABEL_COLUMNS)):
        return None
    return row if any(cell.lower() in ("well", "well row") for cell in table.row(row - 1, 2)) else None


def _raw_stage(table: Table, axis_row: int, titles: list[str]) -> list[int]:
    """MARS can put several processing stages side by side; take the raw read, or else the first."""
    stages: dict[str, list[int]] = {}
    title = ""
    for column in np.flatnonzero(table.is_numeric(axis_row)[: len(titles)]).tolist():
        title = titles[column] or title
        stages.setdefault(title, []).append(column)
    if not stages:
        raise UnreadableError("has no titles above its wavelengths")
    return stages[max(stages, key=lambda title: title.lower().startswith("raw"))]


def _wells(table: Table, first: int, labels: list[str]) -> dict[int, str]:
    """Each data row's well. It stands in one column, or in two."""
    rows = np.arange(first, len(table))
    check_count(len(rows))
    parts = [table.column(rows, column) for column, label in enumerate(labels) if label.startswith("well")]
    wells = {}
    for row, *name in zip(rows.tolist(), *parts, strict=True):
        if found := _WELL.fullmatch("".join(name).upper()):
            wells[row] = f"{found[1]}{int(found[2]):02}"
        elif table.numeric[row] > 1:
            raise UnreadableError(f"line {table.line_of(row)} has values, but names no well")
    if not wells:
        raise NotReadyError("has a header, but no wells")
    return wells
