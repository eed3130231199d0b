"""Roche Cedex Bio and Bio HT, whose archive has a result a line, and Cedex HiRes, whose table has a sample a row."""

import re
from collections import defaultdict
from datetime import datetime, timedelta
from typing import NamedTuple

from titerwatch.core.errors import UnreadableError
from titerwatch.core.text.names import cell
from titerwatch.drivers.sheets.analysers.export import (
    SAMPLED,
    Export,
    Known,
    check_whole,
    header_with,
    known_columns,
    rows_below,
    sample_row,
)
from titerwatch.drivers.sheets.analytes import TOTAL_COUNTED, TOTAL_DENSITY, VIABLE_COUNTED, VIABLE_DENSITY
from titerwatch.drivers.sheets.layouts import Line, Row
from titerwatch.drivers.sheets.pages import Page, cell_at

# A test's code is its analyte's, and then its version and its range, as in GLC3B and NH3LB.
_TESTS = {
    "AC": "acetate",
    "AQ": "alanyl-glutamine",
    "ARA": "arabinose",
    "ASN": "asparagine",
    "ASP": "aspartate",
    "CA": "calcium",
    "CHO": "cholesterol",
    "ETOH": "ethanol",
    "FAB": "Fab",
    "FE": "iron",
    "FOR": "formate",
    "GAL": "galactose",
    "GLC": "glucose",
    "GLN": "glutamine",
    "GLU": "glutamate",
    "GLY": "glycerol",
    "IGG": "IgG",
    "K": "potassium",
    "LAC": "lactate",
    "LDH": "LDH",
    "MG": "magnesium",
    "MIG": "mouse IgG",
    "NA": "sodium",
    "NH3": "ammonia",
    "NO3": "nitrate",
    "OD": "optical density",
    "OSM": "osmolality",
    "PHO": "phosphate",
    "PYR": "pyruvate",
    "SUC": "sucrose",
    "TP": "total protein",
}
_TEST_CODE = re.compile(rf"({'|'.join(_TESTS)})\d?[LH]?[ABDEL]", re.I)
_RESULT_LINE, _SAMPLE_ROLE = "40", "SAM"
_RERUN = timedelta(hours=1)  # within which a sample that is out of one test's range is measured with another
_HIRES_COLUMNS = {
    "viablecellconc": Known(VIABLE_DENSITY, usual_unit="cells/mL"),
    "totalcellconc": Known(TOTAL_DENSITY, usual_unit="cells/mL"),
    "viablecellcount": Known(VIABLE_COUNTED, "cells"),
    "totalcellcount": Known(TOTAL_COUNTED, "cells"),
    "viability": Known("viability", "%"),
    "avgdiameter": Known("cell diameter", "\u00b5m"),
}


class _Columns(NamedTuple):
    """Where an archive's line has each fact. The unit is followed by a flag and the value."""

    role: int
    sample: int
    batch: int
    test: int
    unit: int


_SINCE_VERSION_6 = _Columns(role=4, sample=2, batch=3, test=6, unit=8)
_VERSION_5 = _Columns(role=6, sample=5, batch=3, test=2, unit=7)


class _Result(NamedTuple):
    """One line of an archive."""

    test: str
    row: Row

    @property
    def is_out_of_range(self) -> bool:
        """Whether the line has a limit in place of a value."""
        return self.row.cells[self.test].startswith(("<", ">"))

    @property
    def subject(self) -> tuple[str, str]:
        """The sample and the analyte."""
        return self.row.cells["sample id"], _analyte_of(self.test)


def read_bio(page: Page) -> Export | None:
    """Return the results of samples on a page, less those of controls; or None if it is no Cedex Bio archive."""
    if header_with(page.lines, "#ARC-FILE#") is None:
        return None
    check_whole(page, _SINCE_VERSION_6.unit + 4)
    results = [result for line in page.lines if cell_at(line, 0) == _RESULT_LINE and (result := _result_in(line))]
    known = {result.test: Known(_analyte_of(result.test)) for result in results}
    return Export("Cedex Bio", [result.row for result in _without_superseded_limits(results)], known)


def read_hires(page: Page) -> Export | None:
    """Return the results on a page, or None if it is no export of a Cedex HiRes."""
    top = header_with(page.lines, "Data set name", "Viable Cell Conc.")
    if top is None:
        return None
    rows = rows_below(page.lines[top], page.lines[top + 1 :], page)
    known = known_columns(rows, _HIRES_COLUMNS)
    samples = [
        sample_row(
            row,
            cell(row.cells, "Sample identifer", "Sample identifier"),  # the first is how most exports spell it
            sampled=cell(row.cells, "Sample draw Time"),
            analysed=cell(row.cells, "Date finished"),
            vessel=cell(row.cells, "Reactor identifer", "Reactor identifier"),
        )
        for row in rows
    ]
    return Export("Cedex HiRes", samples, known)


def _analyte_of(test: str) -> str:
    """Return the analyte of a test's code, or the code itself if it is not known."""
    code = _TEST_CODE.fullmatch(test)
    return _TESTS[code[1].upper()] if code else test


def _result_in(line: Line) -> _Result | None:
    """Return a line's result, or None unless it is a sample's. A flag of one letter is a remark, and no fault."""
    columns = next(
        (at for at in (_SINCE_VERSION_6, _VERSION_5) if cell_at(line, at.role).upper() == _SAMPLE_ROLE), None
    )
    if columns is None:
        return None
    if len(line.cells) < columns.unit + 3:
        raise UnreadableError(f"{line.place} ends before its result")
    test, (unit, flag, value) = line.cells[columns.test], line.cells[columns.unit : columns.unit + 3]
    if re.fullmatch("[<>] ?TEST RNG", flag, re.I):
        value = value if value.startswith(flag[0]) else flag[0]
    elif len(flag) > 1:
        value = f"flagged {flag}: {value}"
    row = Row(line.place, {test: value, f"{test} unit": unit})
    name, batch = line.cells[columns.sample], line.cells[columns.batch]
    return _Result(test, sample_row(row, name, analysed=line.cells[1], batch=batch))


def _without_superseded_limits(results: list[_Result]) -> list[_Result]:
    """Return the results, less each limit for which a test of another range has given the sample a value."""
    measured = defaultdict[tuple[str, str], list[str]](list)
    for result in results:
        if not result.is_out_of_range:
            measured[result.subject].append(result.row.cells[SAMPLED])
    return [
        result
        for result in results
        if not (result.is_out_of_range and _is_rerun(result.row.cells[SAMPLED], measured[result.subject]))
    ]


def _is_rerun(time: str, others: list[str]) -> bool:
    """Return whether any of the other times is close to this one. Times that a spreadsheet has respelled are not."""
    try:
        return any(abs(datetime.fromisoformat(other) - datetime.fromisoformat(time)) <= _RERUN for other in others)
    except ValueError, TypeError:
        return False
