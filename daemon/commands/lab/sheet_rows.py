"""Read a lab's file into the rows of a `Lab` command. It takes numba, so the daemon's own process never does this."""

import math
import re
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

from titerwatch.core.text.names import cell, sample_key
from titerwatch.core.text.roles import role_in
from titerwatch.daemon.commands.lab.joining import NO_UNIT
from titerwatch.daemon.commands.lab.wanted import LabSheet, Wanted
from titerwatch.daemon.commands.requests import LabRow
from titerwatch.daemon.times import microseconds
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sheets.amounts import amount, bound_in
from titerwatch.drivers.sheets.analysers.export import ANALYSED
from titerwatch.drivers.sheets.lab_table import Analyte, read_lab_table
from titerwatch.drivers.sheets.sheet import Row, name_in, time_in, vessel_in
from titerwatch.drivers.tables.numbers import MISSING
from titerwatch.drivers.tables.times import Moment, read_times

_WITHDRAWN = re.compile("withdrawn|void|invalid", re.IGNORECASE)  # in place of a value, to take back an earlier one
_NOT_MEASURED = re.compile("-+|pending", re.IGNORECASE)


def lab_rows(path: Path, wanted: Wanted, settings: ReadSettings, may_grow: bool = False) -> LabSheet:
    """Return a file's values of the wanted analytes, in their units. Of a sample's several rows, the last counts."""
    analytes = [
        Analyte(name, "" if unit in NO_UNIT else unit, wanted.site_names[name]) for name, unit in wanted.units.items()
    ]
    table = read_lab_table(path, analytes, settings, may_grow=may_grow)
    sheet = LabSheet(notes=[f"{path.name}: {note}" for note in table.notes], is_whole=table.is_whole)
    moments = read_times([time_in(row) for row in table.rows], settings)
    taken = [(row, moment) for row, moment in zip(table.rows, moments, strict=True) if _is_wanted(row, wanted)]
    for analyte in wanted.units:
        if not any(analyte in row.cells for row in table.rows):
            sheet.notes.append(f"{path.name} has no {analyte}")
        _add_values(sheet, analyte, [(row, moment) for row, moment in taken if row.cells.get(analyte)], wanted)
    return sheet


def _vessel_of(row: Row, wanted: Wanted) -> str:
    """Return the vessel that a row states, in the monitor's own column or in a usual one."""
    return (cell(row.cells, wanted.vessel_column) if wanted.vessel_column else "") or vessel_in(row)


def _is_wanted(row: Row, wanted: Wanted) -> bool:
    """Return whether a row's sample or vessel fits a pattern, or else is wanted because there is none."""
    names = name_in(row).casefold(), _vessel_of(row, wanted).casefold()
    return not wanted.samples or any(fnmatchcase(name, each.casefold()) for each in wanted.samples for name in names)


def _add_values(sheet: LabSheet, analyte: str, rows: list[tuple[Row, Moment]], wanted: Wanted) -> None:
    """Add one analyte's values to the sheet, and a line for each row that is left out."""
    rows_by_name = Counter((sample_key(name_in(row)), _vessel_of(row, wanted)) for row, _ in rows)
    values: dict[tuple[str, str, int | None], LabRow] = {}  # by sample, vessel and time
    for row, moment in rows:
        text, sample, vessel = row.cells[analyte], name_in(row), _vessel_of(row, wanted)
        value, bound, is_analysis = amount(text).value, bound_in(text), bool(row.cells.get(ANALYSED))
        if is_analysis and (role := role_in(sample)):  # by its time, it would be held against the process
            sheet.notes.append(f"{row.place}: left out, as {sample} is a {role}")
        elif not (math.isfinite(value) or bound or _WITHDRAWN.fullmatch(text)):
            is_missing = text.lower() in MISSING or _NOT_MEASURED.fullmatch(text)
            lines = sheet.notes if is_missing else sheet.faults
            lines.append(f"{row.place}: left out, as {analyte} {text[:60]!r} is no number")
        # Where the time cannot be used, as with a date alone, a name can still say which sample it is.
        elif moment.note and (not sample or rows_by_name[sample_key(sample), vessel] > 1):
            sheet.faults.append(f"{row.place}: left out, as {moment.note}")
        else:
            time = microseconds(moment.time) if moment.time and not moment.note else None
            key = sample.lower(), vessel, time
            if earlier := values.get(key):
                sheet.notes.append(f"{earlier.place}: left out, as {row.place} is of the same sample")
            values[key] = LabRow(
                row.place,
                analyte,
                sample,
                time,
                value=value if math.isfinite(value) else None,
                unit=wanted.units[analyte],
                time_note=moment.note,
                bound=bound,
                is_analysis_time=is_analysis and time is not None,
                vessel=vessel,
            )
    sheet.rows.extend(values.values())
