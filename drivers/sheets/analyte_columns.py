"""Which column of a lab's sheet has an analyte, and its cells in the analyte's unit."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from titerwatch.core.errors import TiterwatchError, UnreadableError
from titerwatch.core.text.names import headings_for, name_and_unit
from titerwatch.core.text.units import unit_key
from titerwatch.drivers.sheets.amounts import amount, split_sign, unit_of
from titerwatch.drivers.sheets.analysers.export import Known
from titerwatch.drivers.sheets.analytes import meanings, molar_mass, spellings
from titerwatch.drivers.sheets.conversion import conversion_factor, parse_unit, takes_molar_mass
from titerwatch.drivers.sheets.layouts import Row, headings_of

_NAME_IT = "give the whole heading under `lab.names` in the config, or as --target"


class Analyte(NamedTuple):
    """What is looked for in a sheet."""

    name: str
    unit: str = ""  # with none, the sheet's first is kept
    site_names: Sequence[str] = ()  # which go before its own

    @property
    def headings(self) -> list[str]:
        """Every name under which a sheet may have it."""
        names = self.name, *(name_and_unit(name)[0] for name in self.site_names)
        return [spelling for name in names for spelling in spellings(name)]


class Cell(NamedTuple):
    """What one row says of an analyte."""

    text: str
    unit: str


class _Column(NamedTuple):
    """A column that has been chosen for an analyte."""

    heading: str
    site_name: str = ""  # by which it was found


class AnalyteColumn:
    """One analyte in the rows of one sheet. `known` has what an analyser means by its headings."""

    def __init__(self, analyte: Analyte, rows: Sequence[Row], known: Mapping[str, Known], analytes: int) -> None:
        """`analytes` is how many are looked for in all, which decides what a column `unit` is about."""
        self._analyte, self._rows, self._known, self._analytes = analyte, rows, known, analytes
        headings = headings_of(rows)
        self._site_names = [name for name in analyte.site_names if self._candidates(name, headings)]
        self._column_among = cache(self._choose)
        self.notes: set[str] = set()  # what has been assumed

    def cells(self) -> list[Cell | None]:
        """Return each row's cell, all in one unit; or None for a row that has no such column."""
        columns = [self._column_among(tuple(row.cells)) for row in self._rows]
        units = [self._stated_unit(row, at) if at else "" for row, at in zip(self._rows, columns, strict=True)]
        stated = list({unit_key(unit): unit for unit in reversed(units) if unit}.values())
        new_unit = name_and_unit(self._analyte.name)[1] or self._analyte.unit or next(filter(None, units), "")
        cells: list[Cell | None] = []
        for row, column, unit in zip(self._rows, columns, units, strict=True):
            cells.append(column and self._converted(row, column, [unit] if unit else stated, new_unit))
        return cells

    # Finding the column

    def _choose(self, headings: tuple[str, ...]) -> _Column | None:
        """Return the one column among these that has the analyte, if any. Refuse to choose between two."""
        name, unit = self._analyte.name, self._analyte.unit
        by_site = {heading: own for own in self._site_names for heading in self._candidates(own, headings)}
        columns = [_Column(*pair) for pair in by_site.items()]
        if not self._site_names:
            columns = [_Column(heading) for heading in self._candidates(name, headings)]
        if unit and len(columns) > 1:
            columns = [column for column in columns if self._may_fit(column, unit)] or columns
        if len(columns) > 1:
            raise UnreadableError(f"{name} could be {columns[0].heading!r} or {columns[1].heading!r}; {_NAME_IT}")
        for heading, site_name in columns:
            if len(self._meanings(heading)) > 1 and not site_name and not headings_for(name, [heading]):
                raise UnreadableError(f"{heading!r} could be a density or a count; state its unit, or {_NAME_IT}")
        return next(iter(columns), None)

    def _candidates(self, name: str, headings: Sequence[str]) -> list[str]:
        """Return the headings that a name could mean: its own if that leaves no doubt, or else all of its meaning."""
        bare_name, bracket = name_and_unit(name)
        if name != self._analyte.name and name in headings:
            return [name]
        if bracket:
            with_no_unit = [heading for heading in headings if not name_and_unit(heading)[1]]
            return headings_for(name, headings) or headings_for(bare_name, with_no_unit)
        wanted = meanings(name, self._analyte.unit)
        alike = [heading for heading in headings if self._meanings(heading) & wanted]
        own = headings_for(name, headings)
        is_plain = len(meanings(name)) == 1
        return own if own and is_plain else alike or own

    def _meanings(self, heading: str) -> frozenset[str]:
        """Return what a heading can stand for."""
        if heading in self._known:
            return meanings(self._known[heading].analyte)
        name, unit = name_and_unit(heading)
        return meanings(name, unit or "")

    def _may_fit(self, column: _Column, unit: str) -> bool:
        """Return whether a column's heading states no unit, or one that can be converted to this."""
        stated = self._known.get(column.heading, Known("")).unit or name_and_unit(column.heading)[1]
        return not stated or self._factor(column, stated, unit) is not None

    # Its unit

    def _stated_unit(self, row: Row, column: _Column) -> str:
        """Return the unit of a row's cell: by the analyser, the row, the site's name, or the analyser's usual one."""
        known, site_unit = self._known.get(column.heading, Known("")), name_and_unit(column.site_name)[1]
        if known.unit:
            return known.unit
        if site_unit and not parse_unit(site_unit):  # as in `Glucose (HPLC)`
            return amount(row.cells[column.heading]).unit or ""
        try:
            stated = unit_of(column.heading, [row.cells], self._analytes) or site_unit
        except TiterwatchError as error:
            raise UnreadableError(f"{row.place}: {error}") from error
        if not stated and parse_unit(known.usual_unit) and row.cells[column.heading]:
            self.notes.add(f"{column.heading} states no unit, and is taken to be in {known.usual_unit}")
        return stated or known.usual_unit

    def _converted(self, row: Row, column: _Column, units: Sequence[str], new_unit: str) -> Cell:
        """Return a row's cell in the new unit. `units` has its own or, if it states none, those of the other rows."""
        text = row.cells[column.heading]
        sign, number = split_sign(text)
        value, unit_in_cell = amount(number)
        if not (units and math.isfinite(value)):
            return Cell(text, new_unit if units else "")
        if len(units) > 1:
            raise UnreadableError(f"{row.place} states no unit, and {column.heading} has {' and '.join(units)}")
        factor = self._factor(column, units[0], new_unit)
        if factor is None and value:
            raise UnreadableError(self._inconvertible(column, units[0], new_unit))
        if factor is None or math.isclose(factor, 1):
            return Cell(text.removesuffix(unit_in_cell or "").strip(), new_unit)
        return Cell(f"{sign}{value * factor:.10g}", new_unit)

    def _factor(self, column: _Column, old_unit: str, new_unit: str) -> float | None:
        """Return the factor that converts a column's values, or None if there is none."""
        name, known = self._analyte.name, self._known.get(column.heading)
        substance = known.analyte if known else name_and_unit(column.heading)[0]
        if meanings(substance) == meanings(name):  # perhaps weighed in two ways, as ammonium and as ammonia
            return conversion_factor(old_unit, new_unit, molar_mass(substance), molar_mass(name))
        # An analyte that only shares a short heading, such as `Glu`, may be another substance than the column's.
        mass = molar_mass(name) or (molar_mass(substance) if column.site_name else None)
        return conversion_factor(old_unit, new_unit, mass, mass)

    def _inconvertible(self, column: _Column, old_unit: str, new_unit: str) -> str:
        """Return the message that a column cannot be converted, with the cause or the fix."""
        name, heading = self._analyte.name, column.heading
        if heading in self._known and old_unit == self._known[heading].usual_unit and not parse_unit(old_unit):
            fix = f"export it with units, or write it as '{heading} (UNIT)' under `lab.names` in the config"
            return f"{heading} states no unit, and may be in {old_unit}; {fix}"
        cause = f", as the molar mass of {name} is not known" if takes_molar_mass(old_unit, new_unit) else ""
        return f"{heading!r} is in {old_unit}, which cannot be converted to {name}'s {new_unit}{cause}"
