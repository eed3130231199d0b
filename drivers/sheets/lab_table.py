"""A lab's sheet or an analyser's export as rows that have each analyte under its own name, and in its own unit."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from titerwatch.core.errors import UnreadableError
from titerwatch.core.text.names import name_and_unit
from titerwatch.drivers.settings import ReadSettings
from titerwatch.drivers.sheets.analysers import export_in
from titerwatch.drivers.sheets.analysers.export import Export, with_settled_dates
from titerwatch.drivers.sheets.analyte_columns import Analyte, AnalyteColumn, Cell
from titerwatch.drivers.sheets.layouts import Row, wanted_headings
from titerwatch.drivers.sheets.pages import Page, read_pages
from titerwatch.drivers.sheets.sheet import respell_numbers, rows_in

__all__ = ["Analyte", "LabTable", "read_lab_table"]


class LabTable(NamedTuple):
    """The rows of a file, and what has been assumed in reading them."""

    rows: list[Row]
    notes: list[str]
    is_whole: bool  # if not, a last line has been held back


def read_lab_table(
    path: Path, analytes: Sequence[Analyte], settings: ReadSettings, also: Sequence[str] = (), may_grow: bool = False
) -> LabTable:
    """Return a file's rows. Each has a column `NAME` for every analyte that it gives, and `NAME unit` if one is stated.

    `also` has further headings that show where a table starts. In a file that `may_grow`, a last line that is not
    ended is held back, unless its analyser's layout shows that it is whole.
    """
    wanted = [*(heading for analyte in analytes for heading in analyte.headings), *also]
    try:
        pages = read_pages(path, settings.decimal, path.name)
        if export := export_in(pages):
            return _exported_table(export, analytes, pages[0], settings, path.name)
        is_whole = not may_grow or all(page.ends_line for page in pages)
        if not is_whole:
            pages = [page._replace(lines=page.lines[:-1]) for page in pages]
        return _table(Export("", rows_in(pages, wanted), {}), analytes, is_whole)
    except UnreadableError as error:
        raise type(error)(f"{path}: {error}") from error


def _exported_table(
    export: Export, analytes: Sequence[Analyte], page: Page, settings: ReadSettings, file_name: str
) -> LabTable:
    """Return those rows of an analyser's export that have any of the analytes, or refuse it if none does."""
    headings = [*export.known, *(heading for analyte in analytes for heading in analyte.headings)]
    respell_numbers(export.rows, headings, page)
    if not settings.date_order:
        export = export._replace(rows=with_settled_dates(export.rows, file_name))
    table = _table(export, analytes, is_whole=True)
    rows = [row for row in table.rows if any(analyte.name in row.cells for analyte in analytes)]
    if not rows:
        names = " or ".join(analyte.name for analyte in analytes)
        found = ", ".join(dict.fromkeys(known.analyte for known in export.known.values()))
        fix = f"it has {found}; `lab.names` in the config can say which is meant" if found else "it has no results"
        raise UnreadableError(f"this {export.analyser} export has no {names}; {fix}")
    return table._replace(rows=rows)


def _table(export: Export, analytes: Sequence[Analyte], is_whole: bool) -> LabTable:
    """Return the table in which each analyte's column has been found and converted."""
    columns = [AnalyteColumn(analyte, export.rows, export.known, len(analytes)) for analyte in analytes]
    by_row = zip(export.rows, *(column.cells() for column in columns), strict=True)
    rows = [_with_cells(row, analytes, cells) for row, *cells in by_row]
    return LabTable(rows, sorted(note for column in columns for note in column.notes), is_whole)


def _with_cells(row: Row, analytes: Sequence[Analyte], cells: Sequence[Cell | None]) -> Row:
    """Return a row with the analytes' cells, in place of any others that could be taken for them or their units."""
    added = {}
    for analyte, found in zip(analytes, cells, strict=True):
        if found:
            added[analyte.name] = found.text
        if found and found.unit and not name_and_unit(analyte.name)[1]:  # such a name states its own
            added[_unit_heading(analyte)] = found.unit
    rivals = ["unit", "units", *(name for analyte in analytes for name in (analyte.name, _unit_heading(analyte)))]
    kept = {heading: text for heading, text in row.cells.items() if not _is_among(heading, tuple(rivals))}
    return Row(row.place, kept | added)


def _unit_heading(analyte: Analyte) -> str:
    """Return the heading of the column that has an analyte's unit."""
    return f"{name_and_unit(analyte.name)[0]} unit"


@lru_cache(maxsize=1024)
def _is_among(heading: str, names: tuple[str, ...]) -> bool:
    """Return whether a heading stands for one of the names."""
    return bool(wanted_headings(names, [heading]))
