"""Read a lab sheet into the rows of a `Lab` command."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from titerwatch.core.text.names import cell, sample_key
from titerwatch.daemon.commands.lab.joining import NO_UNIT
from titerwatch.daemon.commands.requests import LabRow
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.times import microseconds
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sheets.amounts import amount
from titerwatch.drivers.sheets.lab_table import Analyte, read_lab_table
from titerwatch.drivers.sheets.sheet import name_in, time_in
from titerwatch.drivers.tables.times import read_times
from titerwatch.workflows.deployment import live_facts

_WITHDRAWN = re.compile("withdrawn|void|invalid", re.IGNORECASE)  # in place of a value, to take back an earlier one


class LabSheet(NamedTuple):
    """A row for each value of a sheet, and a line for each cell that is left out."""

    rows: list[LabRow]
    notes: list[str]


def lab_units(config: Config, monitor: str) -> dict[str, str]:
    """Return the unit of each analyte that a monitor takes lab values of: its model's, and those it collects for."""
    units = live_facts(config, monitor).units
    modelled = {analyte.lower(): analyte for analyte in units}
    stated = config.monitors[monitor].analytes
    return units | {modelled.get(analyte.lower(), analyte): unit for analyte, unit in stated.items()}


def lab_rows(path: Path, units: Mapping[str, str], settings: ReadSettings) -> LabSheet:
    """Return a sheet's values of the analytes in `units`. Of a sample's several rows, the last counts.

    A sheet whose unit cannot be converted is refused.
    """
    analytes = [Analyte(name, "" if unit in NO_UNIT else unit) for name, unit in units.items()]
    rows, notes, _ = read_lab_table(path, analytes, settings)
    moments = read_times([time_in(row) for row in rows], settings)
    values: dict[tuple[str, str, int | None], LabRow] = {}  # by analyte, sample and time
    for analyte, unit in units.items():
        rows_by_name = Counter(sample_key(name_in(row)) for row in rows if cell(row.cells, analyte))
        for row, moment in zip(rows, moments, strict=True):
            text, sample = cell(row.cells, analyte), name_in(row)
            if not text:
                continue
            value, _ = amount(text)
            is_number = math.isfinite(value)
            if not (is_number or _WITHDRAWN.fullmatch(text)):
                notes.append(f"{row.place}: left out, as {analyte} {text!r} is no number")
                continue
            # Where the time cannot be used, as with a date alone, a name can still say which sample it is.
            if moment.note and (not sample or rows_by_name[sample_key(sample)] > 1):
                notes.append(f"{row.place}: left out, as {moment.note}")
                continue
            time = microseconds(moment.time) if moment.time and not moment.note else None
            key = analyte, sample.lower(), time
            if earlier := values.get(key):
                notes.append(f"{earlier.place}: left out, as {row.place} is of the same sample")
            values[key] = LabRow(row.place, analyte, sample, time, value if is_number else None, unit, moment.note)
    return LabSheet(list(values.values()), notes)
