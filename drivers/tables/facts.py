"""The settings that instruments write above or below their tables."""

import re
from collections.abc import Iterable, Mapping

from titerwatch.core.text.units import value_unit_in
from titerwatch.drivers.tables.table import Table

_IN_ONE_CELL = re.compile(r"#?([A-Za-z](?:[^:=]*[^:=\s])?)\s*[:=]\s*(.*)", re.S)
_FACT_CELLS = 8  # at the start of a row, in which settings are looked for
_TITLE_ROWS, _TITLE_WORDS = 3, 3  # at most, of a title that gives the unit
_DATE_KEYS = (
    "start time",
    "startzeit",
    "measurement started",
    "date of measurement",
    "collection time",
    "date and time",
    "date/time",
    "acquired",
    "timestamp",
    "date",
    "datum",
)
_CLOCK_KEYS = "time", "time of measurement", "zeit"
_EXPOSURE = re.compile(
    r"(?:integration|exposure) ?(?:time)? ?(?:[(\[](?P<before>[mu\u00b5]?)s(?:ecs?)?[)\]])?: "
    r"(?P<number>\d{1,20}(?:[.,]\d{1,20})?(?:e[-+]?\d)?)(?: ?(?P<after>[mu\u00b5]?)s(?:ecs?)?\b)?"
)
_MILLISECONDS = {"": 1000.0, "m": 1.0, "u": 0.001, "\u00b5": 0.001}
_UNSTATED = ("", "0", "0.0", "unknown")


def facts_in(table: Table, rows: Iterable[int]) -> dict[str, str]:
    """Return the settings in these rows: `Key: value` in one cell, or a key and its value in two.

    Keys are in lower case, and the first of two equal ones counts.
    """
    facts: dict[str, str] = {}
    for row in rows:
        cells = [cell.replace("\u00a0", " ") for cell in table.row(row, _FACT_CELLS) if cell]
        pairs = [_IN_ONE_CELL.fullmatch(cell) for cell in cells]
        if len(cells) > 1 and _is_key_and_value(pairs[0], pairs[1]):
            facts.setdefault(cells[0].strip("#:= ").lower(), table.notation_of_labels.plain(" ".join(cells[1:])))
        else:
            for pair in filter(None, pairs):
                facts.setdefault(pair[1].lower(), pair[2])
    return facts


def unit_in_titles(table: Table, header: int) -> str | None:
    """Return the values' unit, if a title just above the header is little more than `Absorbance` or `%T`."""
    units = (unit_in_title(table, row) for row in range(max(0, header - _TITLE_ROWS), header))
    return next(filter(None, units), None)


def unit_in_title(table: Table, row: int) -> str | None:
    """Return the values' unit, if a row is little more than its name."""
    title = table.line(row)
    return value_unit_in(title) if table.filled[row] <= 2 and len(title.split()) <= _TITLE_WORDS else None


def metadata_from(facts: Mapping[str, str], names: Mapping[str, str]) -> dict[str, str]:
    """Return the stated facts whose keys are in `names`, each under the name that it has there."""
    return {name: facts[key] for key, name in names.items() if facts.get(key, "").lower() not in _UNSTATED}


def _is_key_and_value(first: re.Match[str] | None, second: re.Match[str] | None) -> bool:
    """Return whether a row's first two cells are one setting, given how each reads as `Key: value`."""
    if first is None:
        return True
    is_second_a_key = second is not None and not second[2]
    return not first[2] and not is_second_a_key


def time_in(facts: Mapping[str, str]) -> str:
    """Return when the settings say that a measurement started: in one of them, or in a date and a time of day."""
    date = next((facts[key] for key in _DATE_KEYS if facts.get(key)), "").lstrip("'").removesuffix("T00:00:00")
    if ":" in date or not date:
        return date.replace("/Time of measurement:", "")
    clock = next((facts[key] for key in _CLOCK_KEYS if facts.get(key)), "").lstrip("'")
    return f"{date} {clock}"


def exposure_in(facts: Mapping[str, str]) -> dict[str, str]:
    """Return the column `exposure (ms)`, if a setting states the exposure with its unit."""
    for key, text in facts.items():
        if stated := _EXPOSURE.match(f"{key}: {text}".lower()):
            prefix = stated["before"] if stated["before"] is not None else stated["after"]
            if prefix is not None:
                return {"exposure (ms)": f"{float(stated['number'].replace(',', '.')) * _MILLISECONDS[prefix]:g}"}
    return {}
