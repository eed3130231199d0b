"""Nova BioProfile FLEX2: a table with a sample a row, and in most exports a row of units below its header."""

from titerwatch.core.text.names import cell
from titerwatch.drivers.sheets.analysers.export import Export, Known, header_with, known_columns, rows_below, sample_row
from titerwatch.drivers.sheets.analytes import TOTAL_COUNTED, TOTAL_DENSITY, VIABLE_COUNTED, VIABLE_DENSITY
from titerwatch.drivers.sheets.layouts import Row
from titerwatch.drivers.sheets.pages import Page

_EITHER_POWER = "10^5 or 10^6 cells/mL"  # sites use both, so a density with no stated unit cannot be converted
_COLUMNS = {
    "gluc": Known("glucose", usual_unit="g/L"),
    "lac": Known("lactate", usual_unit="g/L"),
    "gln": Known("glutamine", usual_unit="mmol/L"),
    "glu": Known("glutamate", usual_unit="mmol/L"),
    "nh4": Known("ammonium", usual_unit="mmol/L"),
    "na": Known("sodium", usual_unit="mmol/L"),
    "k": Known("potassium", usual_unit="mmol/L"),
    "ca": Known("calcium", usual_unit="mmol/L"),
    "hco3": Known("bicarbonate", "mmol/L"),
    "po2": Known("pO2", usual_unit="mmHg"),
    "pco2": Known("pCO2", usual_unit="mmHg"),
    "osm": Known("osmolality", "mOsm/kg"),
    "viabledensity": Known(VIABLE_DENSITY, usual_unit=_EITHER_POWER),
    "totaldensity": Known(TOTAL_DENSITY, usual_unit=_EITHER_POWER),
    "totallivecount": Known(VIABLE_COUNTED, "cells"),
    "totalcellcount": Known(TOTAL_COUNTED, "cells"),
    "viability": Known("viability", "%"),
    "avglivediameter": Known("viable cell diameter", "\u00b5m"),
}


def read(page: Page) -> Export | None:
    """Return the results on a page, or None if it is no FLEX2 export."""
    top = header_with(page.lines, "Date & Time", "Sample ID", "Sample Type")
    if top is None:
        return None
    rows = rows_below(page.lines[top], page.lines[top + 1 :], page)
    known = known_columns(rows, _COLUMNS)
    return Export("FLEX2", list(map(_sample, rows)), known)


def _sample(row: Row) -> Row:
    """Return a row with its sample's facts. Where no sampling time was typed in, the export repeats the analysis's."""
    analysed, sampled = cell(row.cells, "Date & Time"), cell(row.cells, "Sample Time")
    is_repeat = _parts(sampled) == _parts(analysed)
    return sample_row(
        row,
        cell(row.cells, "Sample ID"),
        sampled="" if is_repeat else sampled,
        analysed=analysed,
        vessel=cell(row.cells, "Vessel ID"),
        batch=cell(row.cells, "Batch ID"),
    )


def _parts(time: str) -> tuple[list[str], list[str]]:
    """Return what two spellings of one time share. An export can order day and month differently in each column."""
    day, _, clock = time.partition(" ")
    return sorted(day.replace("/", "-").split("-")), clock.split()
