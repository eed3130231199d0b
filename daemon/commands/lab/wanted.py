"""What a monitor wants from a lab's file, and what the file gives. Both travel between processes."""

from collections.abc import Mapping, Sequence

import msgspec

from titerwatch.core.text.names import column_key, sample_key
from titerwatch.daemon.commands.requests import LabRow
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.config.monitor import Monitor

SHOWN_VESSELS = 4


class Wanted(msgspec.Struct, frozen=True):
    """Which of a file's columns and rows to take."""

    units: dict[str, str]  # by analyte
    site_names: dict[str, list[str]]  # likewise
    samples: list[str]  # patterns for a sample's name or vessel; with none, every row is taken
    has_vessels: bool
    vessel_column: str | None

    def mixed_vessels(self, rows: Sequence[LabRow]) -> str:
        """Return the words for rows of several vessels that would all go to one monitor, or else an empty text."""
        vessels = list({sample_key(row.vessel): row.vessel for row in rows if row.vessel}.values())
        if self.has_vessels or self.samples or len(vessels) < 2:
            return ""
        return f"has samples of several vessels ({', '.join(vessels[:SHOWN_VESSELS])})"


class LabSheet(msgspec.Struct, frozen=True):
    """A row for each value of a file, and lines for people about the rest."""

    rows: list[LabRow] = []
    faults: list[str] = []  # a line for each result that cannot be used
    notes: list[str] = []  # what has been assumed, or passed over for a good reason
    is_whole: bool = True  # if not, a last line has been held back


def lab_units(monitor: Monitor, model_units: Mapping[str, str]) -> dict[str, str]:
    """Return the unit of each analyte that a monitor takes lab values of: its model's, and those it collects for."""
    modelled = {analyte.lower(): analyte for analyte in model_units}
    stated = {modelled.get(analyte.lower(), analyte): unit for analyte, unit in monitor.analytes.items()}
    return {**model_units, **stated}


def wanted_by(config: Config, monitor: Monitor, model_units: Mapping[str, str], samples: Sequence[str]) -> Wanted:
    """Return what a monitor wants from the files of its lab."""
    units = lab_units(monitor, model_units)
    names = {column_key(analyte): names for analyte, names in config.lab.names.items()}
    return Wanted(
        units=units,
        site_names={analyte: names.get(column_key(analyte), []) for analyte in units},
        samples=list(samples),
        has_vessels=monitor.vessel is not None,
        vessel_column=monitor.vessel_column,
    )
