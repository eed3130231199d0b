"""A plate map, which gives each well its sample, batch, region, role, dilution or known concentration."""

import re
from collections.abc import Sequence
from pathlib import Path

from titerwatch.core.assay.wells import CONCENTRATION, CONCENTRATION_UNIT
from titerwatch.core.concentration.dilution import read_factor
from titerwatch.core.errors import UnreadableError
from titerwatch.core.samples.pairing import keys_of
from titerwatch.core.text.names import cell, headings_for, name_and_unit
from titerwatch.core.text.roles import role_in
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sheets.amounts import amount
from titerwatch.drivers.sheets.sheet import PAGE, Row, plates_of, read_sheet, well_of
from titerwatch.drivers.tables.headings import SAMPLE_COLUMNS

_CONCENTRATIONS = (
    *(
        f"{kind}{word}"
        for kind in ("", "nominal ", "standard ", "std ", "expected ", "known ")
        for word in (CONCENTRATION, "conc", "concentrations")
    ),
    "nominal",
)
_DILUTIONS = (
    *("dilution", "dilutions", "dilution factor", "dil", "dil factor", "df"),
    *("fold dilution", "sample dilution", "verdünnung"),
)
_MASKS = "exclude", "excluded", "mask", "masked", "omit"
_COLUMNS = ("sample", "role", "batch", "region", *_DILUTIONS, *_CONCENTRATIONS, "well", *SAMPLE_COLUMNS, *_MASKS)
_LIKE_A_DILUTION = re.compile(r"dilut|(?<![a-z])dil(?![a-z])|verd(?:ü|ue)nn", re.I)
_UNMASKED = frozenset({"0", "n", "no", "false"})
_ROLE_WORDS = {"unk": "sample", "background": "blank", **dict.fromkeys(_MASKS, "empty")}
_NOTHING = frozenset({"-", "--", "\u2013", "\u2014", "na", "n/a", "n.a.", "#n/a", "nan"})  # in a cell of numbers
_POWER_OF_TEN = re.compile(r"(?:10\s*\^\s*|1(?:\.0+)?e)[-+\u2212]?(\d{1,2})", re.I)
_RATIO_OF_THOUSANDS = re.compile(r"[:/]\s*\d+\.\d{3}$")  # `1:1.000` may be a thousand


def read_map(path: Path, settings: ReadSettings) -> dict[str, list[Row]]:
    """Return the rows of a plate map by well. A well has several where the map covers several plates or tables."""
    wells: dict[str, list[Row]] = {}
    for row in read_sheet(path, _COLUMNS, settings):
        well = well_of(row)
        if not well:
            raise UnreadableError(f"{row.place} names no well")
        _name_columns_alike(row)
        earlier_rows = wells.setdefault(well, [])
        if any(_repeats(row, earlier) for earlier in earlier_rows):
            raise UnreadableError(f"{row.place} lists the well {well} a second time")
        earlier_rows.append(row)
    for row in (row for rows in wells.values() for row in rows):
        _respell_role(row)
        _check_dilution_and_role(row)
    return wells


def mapped_plates(row: Row) -> frozenset[str]:
    """Return the keys of the plate that a row is for, from its column or its page. With none, it is for any plate."""
    return plates_of(row) or keys_of(row.cells.get(PAGE, ""))


def _name_columns_alike(row: Row) -> None:
    """Put a row's dilution and concentration under their usual headings, and that concentration's unit beside it."""
    heading, text = _take_column(row, _DILUTIONS)
    if heading:
        row.cells["dilution"] = _as_factor(text)
    for other, text in row.cells.items():  # to pass over such a column would leave every sample undiluted
        if other != "dilution" and _LIKE_A_DILUTION.search(other) and (read_factor(_as_factor(text)) or 1) > 1:
            fix = "give the whole factor under `dilution`, and rename any column that is not to be applied"
            raise UnreadableError(f"{row.place} has {text!r} under {other!r}, which may be a dilution; {fix}")
    heading, text = _take_column(row, _CONCENTRATIONS)
    if heading:
        _, unit = amount(text)
        row.cells[CONCENTRATION] = text.removesuffix(unit or "").strip()
        unit = unit or name_and_unit(heading)[1] or cell(row.cells, CONCENTRATION_UNIT, "unit", "units")
        row.cells[CONCENTRATION_UNIT] = unit if text else ""


def _respell_role(row: Row) -> None:
    """Give a row's role its usual word. A well that is masked, by its role or in a column for that, is empty."""
    _, mask = _take_column(row, _MASKS)
    heading, role = _take_column(row, ["role"])
    if mask and mask.lower() not in _UNMASKED:
        row.cells["role"] = "empty"
    elif heading:
        row.cells["role"] = _ROLE_WORDS.get(role.lower(), role)


def _as_factor(dilution: str) -> str:
    """Return a dilution with `neat`, and a power of ten such as `10^-5` or `1e-5`, respelled as a factor."""
    if power := _POWER_OF_TEN.fullmatch(dilution):
        return f"1e{int(power[1])}"
    return "1" if dilution.lower() in ("neat", "undiluted") else dilution


def _take_column(row: Row, names: Sequence[str]) -> tuple[str, str]:
    """Remove from a row the column that has one of these names, and return its heading and its text."""
    headings = list(dict.fromkeys(heading for name in names for heading in headings_for(name, row.cells)))
    texts = {heading: row.cells.pop(heading) for heading in headings}
    filled = [(heading, text) for heading, text in texts.items() if text and text.lower() not in _NOTHING]
    if len(filled) > 1:
        raise UnreadableError(f"{row.place} has both {filled[0][0]!r} and {filled[1][0]!r}; keep one of the two")
    return filled[0] if filled else (next(iter(headings), ""), "")


def _check_dilution_and_role(row: Row) -> None:
    """Raise UnreadableError if a row's dilution or role cannot be understood."""
    dilution, role = cell(row.cells, "dilution"), cell(row.cells, "role")
    if dilution and (not read_factor(dilution) or _RATIO_OF_THOUSANDS.search(dilution)):
        raise UnreadableError(f"{row.place} has the dilution {dilution!r}; write a factor of 1 or more, as 10 or 1:10")
    if role and not role_in(role) and not role.lower().startswith(("sample", "unknown")):
        raise UnreadableError(f"{row.place} has the role {role!r}; use sample, blank, standard, control or empty")


def _repeats(row: Row, earlier: Row) -> bool:
    """Return whether two rows of one well give the same columns for the same plate."""
    return mapped_plates(row) == mapped_plates(earlier) and row.cells.keys() == earlier.cells.keys()
