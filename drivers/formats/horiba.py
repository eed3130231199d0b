"""Horiba's LabSpec text: settings after `#`, then two columns, or the axis and a row for each time or place."""

from dataclasses import replace

import numpy as np

from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import unit_in
from titerwatch.drivers.files.limits import check_axis
from titerwatch.drivers.files.positions import series_labels
from titerwatch.drivers.formats import two_column
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.columns import at_moment
from titerwatch.drivers.tables.facts import facts_in, metadata_from
from titerwatch.drivers.tables.table import Table
from titerwatch.drivers.tables.times import read_time

NAME = "Horiba LabSpec text"
_METADATA = {"acq. time (s)": "exposure (s)", "laser (nm)": "laser (nm)", "laser": "laser", "instrument": "instrument"}
_MAX_COORDINATES = 4
_MAX_RUN_SECONDS = 1e8


def recognises(document: Document) -> bool:
    """Return whether the text has LabSpec's settings, or starts as one of its series does."""
    table = document.table
    if "#acq. time" in table.head or "#axistype" in table.head:
        return True
    # LabSpec 5 writes no settings. Other programs' tables with a bare index are not split by tabs.
    return table.head.startswith("\t") and len(table) > 1 and _is_axis_of_series(table, 0)


def proves_finished(document: Document) -> bool:
    """Return False: another row can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return the one spectrum of two columns, or those of a series or a map."""
    table = document.table
    data_rows = (row for row in range(len(table)) if not table.line(row).startswith("#") and table.numeric[row] > 1)
    start = next(data_rows, None)
    if start is None or start + 1 == len(table):
        raise NotReadyError("has its settings, but no spectrum")
    facts = facts_in(table, range(start))
    if two_column.recognises(document) and table.numeric[start] == 2:
        return [_single_spectrum(document, facts)]
    if not _is_axis_of_series(table, start):
        raise NotReadyError(f"is cut short or damaged at line {table.line_of(start + 1)}")
    return _series(document, start, facts)


def _single_spectrum(document: Document, facts: dict[str, str]) -> Spectrum:
    """Return the spectrum in two columns, with what the settings above them say."""
    spectrum, _ = two_column.bare_spectrum(document)
    axis_unit = _axis_unit(facts) or spectrum.axis_unit
    described = replace(spectrum, axis_unit=axis_unit, metadata=metadata_from(facts, _METADATA))
    return at_moment(described, read_time(_time_text(facts), document.settings))


def _series(document: Document, axis_row: int, facts: dict[str, str]) -> list[Spectrum]:
    """Return a spectrum for each row below the axis. Its time or place is in its metadata, as `at`."""
    table = document.table
    channels, rows = table.numeric_columns(axis_row), table.rows_above_footer(axis_row + 1)
    axis = table.numbers([axis_row], channels)[0]
    check_axis(axis)
    too_wide = rows[table.numeric[rows] > channels[-1] + 1]
    if len(too_wide):
        raise UnreadableError(f"line {table.line_of(too_wide[0])} has more values than the axis has points")
    labels, values = series_labels(document.stem, len(rows)), table.numbers(rows, channels)
    last_coordinates = table.numbers(rows, [channels[0] - 1])[:, 0]
    is_timed = facts.get("axistype[2]", "").lower() == "time" and facts.get("axisunit[2]") == "s"
    seconds = np.nan_to_num(last_coordinates).clip(0, _MAX_RUN_SECONDS) if is_timed else np.zeros(len(rows))
    started = read_time(_time_text(facts), document.settings)
    axis_unit, metadata = _axis_unit(facts), metadata_from(facts, _METADATA)
    return [
        Spectrum(
            label.sample,
            axis,
            row_values,
            position=label.position,
            axis_unit=axis_unit,
            metadata=metadata | {"at": " ".join(table.row(row, channels[0])).strip()},
            acquired=started.after(elapsed).time,
            note=started.note,
            time_text=started.text,
        )
        for label, row, row_values, elapsed in zip(labels, rows.tolist(), values, seconds.tolist(), strict=True)
    ]


def _time_text(facts: dict[str, str]) -> str:
    """Return when the settings say that the measurement started."""
    return facts.get("acquired") or facts.get("date", "")


def _axis_unit(facts: dict[str, str]) -> str | None:
    """Return the unit that the settings state for the axis, or have in the name of its range."""
    text = facts.get("axisunit[1]") or next((key for key in facts if key.startswith(("spectro (", "range ("))), "")
    return "cm-1" if "cm-" in text else unit_in(text)


def _is_axis_of_series(table: Table, row: int) -> bool:
    """Return whether a row is only numbers, with room on their left for the time or coordinates of each row below."""
    if not table.numeric[row] == table.filled[row] > 2:
        return False
    left = table.is_numeric(row).argmax()
    return bool(0 < left <= _MAX_COORDINATES and table.is_numeric(row + 1)[left - 1 : left].any())
