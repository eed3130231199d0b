"""The reference values and groups that a training table gives for its spectra."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import fastnumbers
import numpy as np

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.formats.numbers import MISSING
from titerwatch.drivers.formats.wide_table import column_key

NO_UNIT = "a.u."
_NAME_AND_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]]+)[)\]]")


class Target(NamedTuple):
    name: str
    unit: str
    values: Floats  # NaN where a spectrum has no reference


def read_target(spectra: Sequence[Spectrum], name: str, unit: str | None, notes: list[str]) -> Target:
    """`name` finds a column headed `Name`, `name (g/L)` or `name [g/L]`."""
    headings = _headings(spectra, name, "--target")
    units = {stated for heading in headings if (stated := _split(heading)[1])} | ({unit} if unit else set())
    if len({stated.casefold() for stated in units}) > 1:
        raise TiterwatchError(f"{name} has more than one unit ({', '.join(sorted(units))}); convert the values to one")
    cells = _cells(spectra, headings)
    values = np.array([fastnumbers.try_float(cell, on_fail=math.nan, inf=math.nan) for cell in cells])
    if np.isnan(values).all():
        raise TiterwatchError(f"the column {name} holds no numbers, and a concentration needs a numeric target")
    for spectrum, cell, value in zip(spectra, cells, values, strict=True):
        if math.isnan(value) and cell.lower() not in MISSING:
            notes.append(f"{spectrum.sample} is left out for {name}: {cell!r} is not a number")
    if blank := sum(cell.lower() in MISSING for cell in cells):
        notes.append(f"{blank} of {len(cells)} spectra have no value for {name}, and are left out for it")
    if not units:
        notes.append(f"{name} has no unit, so results say {NO_UNIT}; give --unit to name it")
    return Target(_split(" ".join(name.split()))[0], unit or next(iter(units), NO_UNIT), values)


def read_groups(
    spectra: Sequence[Spectrum], column: str | None, targets: Sequence[Target], notes: list[str]
) -> Integers:
    """Number the sets of rows that validation must keep together."""
    if column is None and any(column_key(heading) == "group" for heading in spectra[0].metadata):
        notes.append("no --group was given, so the column `group` says which rows stay together")
        column = "group"
    if column is None:
        notes.append("no --group was given, so rows with the same reference values count as replicates")
        keys = [repr(row) for row in zip(*(target.values.tolist() for target in targets), strict=True)]
    else:
        keys = _cells(spectra, _headings(spectra, column, "--group"))
        if "" in keys:
            raise TiterwatchError(f"{spectra[keys.index('')].sample} has nothing in the group column {column}")
    return np.unique([key.casefold() for key in keys], return_inverse=True)[1]


def _headings(spectra: Sequence[Spectrum], name: str, option: str) -> list[str]:
    """Each table's own spelling of the column."""
    found: dict[str, None] = {}
    for headings in dict.fromkeys(tuple(spectrum.metadata) for spectrum in spectra):
        loose = [one for one in headings if column_key(name) in (column_key(one), column_key(_split(one)[0]))]
        matches = [name] if name in headings else loose
        if len(matches) > 1:
            raise TiterwatchError(f"{option} {name} could mean {' or '.join(matches)}; give the whole heading")
        if not matches:
            has = f"the table has {', '.join(headings)}" if headings else "training needs a wide table with that column"
            raise TiterwatchError(f"{option} {name}: no such column; {has}")
        found[matches[0]] = None
    return list(found)


def _cells(spectra: Sequence[Spectrum], headings: Sequence[str]) -> list[str]:
    return [next(one.metadata[heading] for heading in headings if heading in one.metadata) for one in spectra]


def _split(heading: str) -> tuple[str, str | None]:
    return (found[1], found[2].strip()) if (found := _NAME_AND_UNIT.fullmatch(heading)) else (heading, None)
