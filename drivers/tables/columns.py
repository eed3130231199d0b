"""Spectra that run down a table: which columns are axes, which are measurements, and what each is called."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.errors import NotReadyError, UnreadableError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.units import unit_in, value_unit_in
from titerwatch.drivers.files.limits import check_axis, check_count
from titerwatch.drivers.files.positions import distinct_positions, series_labels
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.tables.facts import exposure_in, facts_in, time_in, unit_in_titles
from titerwatch.drivers.tables.headings import is_axis_heading
from titerwatch.drivers.tables.table import HEAD_ROWS, Table, check_cells
from titerwatch.drivers.tables.times import Moment, read_time

_HEADING_ROWS = 3  # at most: names, quantities and units
_TRIED_ROWS = 5  # that look like data, among which the data starts
_PREFERRED_AXES = "cm-1", "nm"
_OCEAN_HEADINGS = {"W": "Wavelength (nm)", "D": "Dark", "R": "Reference", "S": "Sample", "P": "Processed"}
_UNIT = r"(?: ?[(\[][^\d()\[\]]{0,24}[)\]])?"
_DARK = re.compile(rf"dark(?: spectrum| counts)?{_UNIT}", re.I)
_REFERENCE = re.compile(rf"(?:ref\.?|(?:white )?reference(?: spectrum)?){_UNIT}", re.I)
_RAW = re.compile(rf"(?:sample|scope|raw ?(?:data)?){_UNIT}", re.I)
_QUANTITY = re.compile(
    r"(?:(?:ccd |10 ?mm )?(?:abs\.?|absorbance|od|m?a\.? ?u\.?|% ?[tr]|[tr] ?%"
    r"|%? ?transmi\w+|%? ?reflect\w+|counts?|cts|intensity"
    rf"|(?:absolute )?irradiance|photon counts|scope corrected for dark"
    rf"|processed|dark[- ](?:subtracted|corrected)|cps)|[-%]?){_UNIT}",
    re.I,
)


class Body(NamedTuple):
    """Where a table has its rows of numbers."""

    rows: Integers
    columns: list[int]  # that hold numbers


class _Column(NamedTuple):
    """A column of values, and the column of its axis."""

    place: int
    axis: int
    name: str  # its heading, which may only be that of a quantity
    unit: str | None


def body_of(table: Table, least_columns: int) -> Body | None:
    """Return the rows from the first of three that start with a number, to the last that does."""
    is_wide = (table.numeric[:HEAD_ROWS] > 0) & (table.filled[:HEAD_ROWS] >= least_columns)
    candidates = np.flatnonzero(is_wide[:-2] & is_wide[1:-1] & is_wide[2:])[:_TRIED_ROWS].tolist()
    start = next((row for row in candidates if _starts_with_number(table, row)), None)
    if start is None:
        return None
    last = next(row for row in np.flatnonzero(table.numeric)[::-1] if _starts_with_number(table, row))
    if is_damaged_first_row(table, start - 1):
        start -= 1
    rows = np.arange(start, last + 1)
    # A column of remarks has no number at either end or in the middle.
    columns = {int(column) for row in rows[[0, len(rows) // 2, -1]] for column in table.numeric_columns(row)}
    return Body(rows, sorted(columns))


def is_damaged_first_row(table: Table, row: int) -> bool:
    """Return whether a row between an axis's heading and the data has values, and so is data too."""
    if row < 1 or not 0 < table.numeric[row] >= table.numeric[row + 1] - 1:
        return False
    first, above = (next(filter(None, table.row(line))) for line in (row, row - 1))
    is_below_headings = not table.numeric[row - 1] and table.filled[row - 1] == table.filled[row + 1]
    return is_below_headings and is_axis_heading(above) and not is_axis_heading(first)


def has_axis_heading(table: Table, body: Body) -> bool:
    """Return whether the first column is headed as an axis. Nothing else tells it from one of samples' numbers."""
    if len(body.columns) < 2 or not any(map(is_axis_heading, _headings(table, body, body.columns[:1])[0])):
        return False
    # `Wavelength,400,402` may also head a table with one spectrum a row, whose samples are numbered.
    is_numbered = table.column(body.rows[:3], body.columns[0]) in (["0", "1", "2"], ["1", "2", "3"])
    return not (is_numbered and table.numeric[body.rows[0] - 1] > 2)


def column_spectra(table: Table, body: Body, stem: str) -> list[Spectrum]:
    """Return a spectrum for each measurement, on the axis that is nearest on its left.

    The dark, the reference and the other stages of a result are left out.
    """
    check_count(len(body.columns) - 1)
    headings = dict(zip(body.columns, _headings(table, body, body.columns), strict=True))
    if unheaded := [column for column, texts in headings.items() if not any(texts)]:
        row = next(row for row in body.rows.tolist() if table.cell(row, unheaded[0]))
        raise UnreadableError(f"line {table.line_of(row)} has more cells than the header has columns")
    columns = _measurements(_columns(headings))
    if not columns:
        raise UnreadableError("has an axis, but no column of measured values")
    axes = list(dict.fromkeys(column.axis for column in columns))
    numbers = _numbers(table, body, is_ragged=len(axes) > 1)
    if all(_is_no_name(column.name) for column in columns):
        names, positions = zip(*series_labels(stem, len(columns)), strict=True)
    else:
        names = tuple(column.name or stem for column in columns)
        positions = tuple(distinct_positions(names))
    points = {axis: _without_padding(numbers[axis]) for axis in axes}
    titled_unit = unit_in_titles(table, min(_heading_rows(table, body)))
    return [
        Spectrum(
            name,
            points[column.axis],
            numbers[column.place][: len(points[column.axis])],
            position=position,
            axis_unit=_axis_unit(headings[column.axis]),
            value_unit=column.unit or titled_unit,
        )
        for column, name, position in zip(columns, names, positions, strict=True)
    ]


def facts_around(table: Table, rows: Integers) -> dict[str, str]:
    """Return the settings above and below these rows of data."""
    below = range(rows[-1] + 1, min(len(table), rows[-1] + HEAD_ROWS))
    return facts_in(table, [*range(rows[0]), *below])


def with_facts(spectra: Sequence[Spectrum], facts: dict[str, str], settings: ReadSettings) -> list[Spectrum]:
    """Return the spectra with the time and the exposure that their file's settings state."""
    time_text, exposure = time_in(facts), exposure_in(facts)
    if ":" not in time_text and not exposure:
        return list(spectra)
    moment = read_time(time_text, settings) if ":" in time_text else Moment()
    return [at_moment(replace(spectrum, metadata={**spectrum.metadata, **exposure}), moment) for spectrum in spectra]


def at_moment(spectrum: Spectrum, moment: Moment) -> Spectrum:
    """Return a spectrum with this as its time."""
    return replace(spectrum, acquired=moment.time, note=moment.note, time_text=moment.text)


def _starts_with_number(table: Table, row: int) -> bool:
    """Return whether the first cell of a row that holds anything is a number."""
    first = int(table.is_numeric(row).argmax())
    return bool(table.numeric[row]) and not any(table.row(row, first))


def _heading_rows(table: Table, body: Body) -> list[int]:
    """Return the rows just above the numbers that head their columns, and are no title or setting."""
    start = int(body.rows[0])
    rows: list[int] = []
    for row in range(max(0, start - _HEADING_ROWS), start):
        cells = table.row(row)
        headed = sum(bool(cells[column]) for column in body.columns if column < len(cells))
        is_setting = any(cell.endswith((":", "=")) for cell in cells[:1]) or (
            row < start - 1 and table.numeric[row] > 0
        )
        has_axis = any(map(is_axis_heading, cells[body.columns[0] : body.columns[0] + 1]))
        if has_axis or (not is_setting and (rows or headed == len(body.columns))):
            rows.append(row)
    # Names can stand above the first of each pair of columns.
    if rows and rows[0] and _is_pairs(table.row(rows[0]), body):
        named = np.flatnonzero(table.row(rows[0] - 1)).tolist()
        if named == body.columns[::2]:
            rows.insert(0, rows[0] - 1)
    return rows


def _is_pairs(headings: list[str], body: Body) -> bool:
    """Return whether every other column is headed as an axis."""
    return all(column < len(headings) and is_axis_heading(headings[column]) for column in body.columns[::2])


def _headings(table: Table, body: Body, columns: list[int]) -> list[list[str]]:
    """Return the headings of each of these columns, from the top down."""
    rows = [_spelled_out(table.row(row)) for row in _heading_rows(table, body)]
    return [[row[column] if column < len(row) else "" for row in rows] for column in columns]


def _spelled_out(headings: list[str]) -> list[str]:
    """Return a row of headings with words for Ocean's letters, if it has those."""
    letters = [heading.upper() for heading in headings]
    if letters[0] != "W" or letters[1:2] not in (["D"], ["R"], ["S"]):
        return headings
    return [_OCEAN_HEADINGS.get(letter, heading) for letter, heading in zip(letters, headings, strict=True)]


def _columns(headings: dict[int, list[str]]) -> list[_Column]:
    """Return the columns of values. Of several axes side by side, such as pixels and wavelengths, one is chosen."""
    columns: list[_Column] = []
    axes: list[int] = []
    for place, texts in headings.items():
        if any(map(is_axis_heading, texts)):
            axes = [*axes, place] if not columns or columns[-1].place < axes[-1] else [place]
            continue
        units = {_axis_unit(headings[axis]): axis for axis in axes}
        axis = next((units[unit] for unit in _PREFERRED_AXES if unit in units), axes[-1])
        own_name = next((text for text in texts if not _QUANTITY.fullmatch(text)), "")
        name_of_pair = "" if texts[0] or is_axis_heading(headings[axis][0]) else headings[axis][0]
        name = own_name or name_of_pair or next(filter(None, texts))
        units_upward = (value_unit_in(text) for text in reversed(texts) if text != name_of_pair)
        columns.append(_Column(place, axis, name, next(filter(None, units_upward), None)))
    return columns


def _axis_unit(headings: list[str]) -> str | None:
    """Return an axis's unit. A bare `Wave` is cm-1 only to WiRE, which writes no such table."""
    return unit_in(" ".join(text for text in headings if is_axis_heading(text) and text.lower() != "wave"))


def _measurements(columns: list[_Column]) -> list[_Column]:
    """Return the columns that are measurements in their own right.

    A column `Reference` or `Sample` is one, unless a dark or a result beside it shows it to be a stage.
    """
    if any(_DARK.fullmatch(column.name) or _QUANTITY.fullmatch(column.name) for column in columns):
        kept = [
            column for column in columns if not _DARK.fullmatch(column.name) and not _REFERENCE.fullmatch(column.name)
        ]
        results = [column for column in kept if not _RAW.fullmatch(column.name)]
        are_stages = results and all(_QUANTITY.fullmatch(column.name) for column in results)
        columns = results if are_stages else kept
    return _preferred(columns) if all(_QUANTITY.fullmatch(column.name) for column in columns) else columns


def _preferred(stages: list[_Column]) -> list[_Column]:
    """Return the columns of absorbance; or else those of the first unit that is not counts, if there is one."""
    units = [column.unit for column in stages]
    unit = "absorbance" if "absorbance" in units else next((unit for unit in units if unit != "counts"), "counts")
    return [column for column in stages if column.unit == unit]


def _is_no_name(heading: str) -> bool:
    """Return whether a heading says only what kind of values its column has."""
    return bool(_QUANTITY.fullmatch(heading) or _RAW.fullmatch(heading))


def _numbers(table: Table, body: Body, is_ragged: bool) -> dict[int, Floats]:
    """Return the values of each column. Where each spectrum has its own axis, some can end before the others."""
    too_wide = body.rows[table.numeric[body.rows] > len(body.columns)]
    if len(too_wide) and table.numeric_columns(too_wide[0])[-1] > body.columns[-1]:
        raise UnreadableError(f"line {table.line_of(too_wide[0])} has more cells than the header has columns")
    if not is_ragged:
        return dict(zip(body.columns, table.numbers(body.rows, body.columns).T.copy(), strict=True))
    check_cells(len(body.rows) * len(body.columns))
    if body.rows[-1] == len(table) - 1 and not table.ends_line and table.lengths[-1] < table.lengths[-2]:
        raise NotReadyError(f"is cut short in line {table.line_of(len(table) - 1)}")
    columns, rows = np.broadcast_arrays(np.array(body.columns)[:, None], body.rows)
    return dict(zip(body.columns, table.numbers_at(rows, columns), strict=True))


def _without_padding(axis: Floats) -> Floats:
    """Return an axis up to its last point, once it is checked."""
    axis = axis[: np.flatnonzero(~np.isnan(axis)).max(initial=0) + 1]
    check_axis(axis)
    return axis
