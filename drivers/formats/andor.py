"""The ASCII export of Andor's Solis: an axis and a column for each spectrum of a series, with no headings."""

import numpy as np
from fastnumbers import try_float

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import value_unit_in
from titerwatch.drivers.files.limits import check_axis
from titerwatch.drivers.files.positions import series_labels
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.tables.columns import at_moment, body_of, facts_around, with_facts
from titerwatch.drivers.tables.times import Moment

NAME = "Andor Solis ASCII, and other columns with no headings"
_MIN_COLUMNS, _MIN_POINTS = 3, 64
_MOST_STEP_CHANGE = 0.2  # from one point of an axis to the next, as a share of the step
_MOST_LEVELS_APART = 20  # the factor between the largest values of two spectra
_HIGHEST_POINT = 50_000  # above which a column holds dates or times
_MAX_CYCLE_SECONDS = 1e5


def recognises(document: Document) -> bool:
    """Return whether the text is columns of numbers with no headings, of which the first runs as an axis does."""
    table = document.table
    body = body_of(table, _MIN_COLUMNS)
    if body is None or len(body.rows) < _MIN_POINTS or len(body.columns) < _MIN_COLUMNS:
        return False
    start = int(body.rows[0])
    if start and table.filled[start - 1] >= table.filled[start]:
        return False
    if "exposure time (secs)" in facts_around(table, body.rows):
        return True
    rows, columns = np.broadcast_arrays(body.rows[:_MIN_POINTS, None], np.array(body.columns))
    return _are_spectra(table.numbers_at(rows, columns))


def proves_finished(document: Document) -> bool:
    """Return False: another row can always follow."""
    return False


def read(document: Document) -> list[Spectrum]:
    """Return a spectrum for each column but the first, with its own time if the settings give the cycle's."""
    table = document.table
    body = body_of(table, _MIN_COLUMNS)
    assert body is not None
    too_wide = body.rows[table.filled[body.rows] > table.filled[body.rows[0]]]
    if len(too_wide):
        raise UnreadableError(f"line {table.line_of(too_wide[0])} has more cells than the first")
    if body.rows[-1] == len(table) - 1 and table.filled[-1] < table.filled[-2]:
        raise NotReadyError(f"is cut short in line {table.line_of(len(table) - 1)}")
    labels, facts = series_labels(document.stem, len(body.columns) - 1), facts_around(table, body.rows)
    axis, *series = table.numbers(body.rows, body.columns).T.copy()
    check_axis(axis)
    unit = value_unit_in(facts.get("data type", ""))
    bare = [
        Spectrum(label.sample, axis, values, position=label.position, value_unit=unit)
        for label, values in zip(labels, series, strict=True)
    ]
    cycle = try_float(facts.get("kinetic cycle time (secs)", "").replace(",", "."), on_fail=0.0, nan=0.0)
    seconds = min(max(cycle, 0.0), _MAX_CYCLE_SECONDS)
    return [
        at_moment(spectrum, Moment(spectrum.acquired, spectrum.note, spectrum.time_text).after(number * seconds))
        for number, spectrum in enumerate(with_facts(bare, facts, document.settings))
    ]


def _are_spectra(top: Floats) -> bool:
    """Return whether the top of a table, (rows, columns), is an axis and values of one kind, and no log of a process.

    A log counts its rows or its time from near zero, and its columns are of different sizes.
    """
    axis, steps = top[:, 0], np.diff(top[:, 0])
    if not (np.all(steps > 0) or np.all(steps < 0)) or np.abs(axis).max() > _HIGHEST_POINT:
        return False
    is_smooth = np.all(np.abs(np.diff(steps)) <= _MOST_STEP_CHANGE * np.abs(steps[1:]))
    levels = np.abs(np.nan_to_num(top[:, 1:], posinf=0)).max(axis=0)
    return bool(is_smooth and abs(axis[0]) > 2 * abs(steps[0]) and levels.max() <= _MOST_LEVELS_APART * levels.min())
