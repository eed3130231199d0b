"""A lab's cells as numbers with units."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import fastnumbers

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.text.names import cell, headings_for, name_and_unit
from titerwatch.core.text.units import unit_key
from titerwatch.drivers.tables.numbers import with_exponent

CENSORED = re.compile(r"[<>\u2264\u2265].*|b?(?:l?loq|lod|lq|dl)|n\.?d\.?|tntc|(?:below|above) .*", re.I)
_WITH_UNIT = re.compile(r"([-+]?[\d.]+(?:e[-+]?\d+)?)\s*(%|[mµμun]?M|[^\W\d]+\s*/\s*\w+)", re.I)
_SIGNS = {"<": "<", "\u2264": "<", ">": ">", "\u2265": ">"}
_DECIMALS = re.compile(r"[-+]?\d*\.(\d+)")
_LIKE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")


class Amount(NamedTuple):
    """What one cell says."""

    value: float  # NaN if it holds no number
    unit: str | None


def amount(text: str) -> Amount:
    """Return the value and any unit of a cell such as `1.5`, `1.5 g/L` or `1.2 x 10^5`."""
    number, unit = _number_and_unit(text)
    return Amount(fastnumbers.try_float(number, on_fail=math.nan, inf=math.nan), unit)


def split_sign(text: str) -> tuple[str, str]:
    """Return the `<` or `>` that makes a cell a limit, which is empty if it has none, and the rest of the cell."""
    rest = text.lstrip("<>\u2264\u2265= ")
    sign = _SIGNS.get(text[:1], "")
    return (sign, rest) if sign else ("", text)


def bound_in(text: str) -> str:
    """Return a cell that is out of range as `<0.5`, `>100`, `<range` or `>range`. Any other gives an empty text."""
    if not CENSORED.fullmatch(text):
        return ""
    sign, rest = split_sign(text)
    limit = amount(rest).value
    sign = sign or (">" if text.casefold().startswith(("tntc", "above")) else "<")
    return f"{sign}{limit:g}" if math.isfinite(limit) else f"{sign}range"


def doubtful_points(cells: Sequence[str]) -> list[int]:
    """Return the indexes of a column's cells, such as `510.000`, whose point may mark thousands and not decimals.

    A cell such as `0.512` shows that the column has three decimals, and clears them all. One such as `12.5` clears
    `4.619`, but not `510.000`, whose zeros it would not have written.
    """
    numbers = [_number_and_unit(text)[0] for text in cells]
    doubtful = [index for index, number in enumerate(numbers) if _LIKE_THOUSANDS.fullmatch(number)]
    proofs = [_DECIMALS.fullmatch(number) for number in numbers if not _LIKE_THOUSANDS.fullmatch(number)]
    decimals = {len(proof[1]) for proof in proofs if proof}
    if 3 in decimals:
        return []
    return [index for index in doubtful if not decimals or numbers[index].endswith(".000")]


def unit_of(name: str, rows: Iterable[Mapping[str, str]], targets: int, user_unit: str = "") -> str | None:
    """Return the one unit that the rows state for a target, and refuse several.

    `targets` is how many targets the rows have, and `user_unit` is the one that the user has stated, if any.
    """
    stated = [user_unit, *(unit for row in rows for unit in _stated_units(name, row, targets))]
    units = {unit_key(unit): unit for unit in reversed(stated) if unit}  # of two spellings, the first stays
    if len(units) > 1:
        listed = ", ".join(sorted(units.values()))
        raise TiterwatchError(f"{name} has more than one unit ({listed}); convert the values to one")
    return next(iter(units.values()), None)


def _number_and_unit(text: str) -> tuple[str, str | None]:
    """Return the text of a cell's number, and its unit if it has one."""
    number = with_exponent(text)
    match = _WITH_UNIT.fullmatch(number)
    return (match[1], match[2]) if match else (number, None)


def _stated_units(name: str, row: Mapping[str, str], targets: int) -> Iterator[str | None]:
    """Yield what a row says of a target's unit: in its heading, in its cell, and in a column of units.

    Of several targets, a column `unit` is for those that state none of their own.
    """
    for heading in headings_for(name, row):
        value, unit_in_cell = amount(split_sign(row[heading])[1])
        units = [name_and_unit(heading)[1], unit_in_cell, cell(row, f"{name_and_unit(name)[0]} unit")]
        yield from units
        if math.isfinite(value) and (targets == 1 or not any(units)):
            yield cell(row, "unit", "units")
