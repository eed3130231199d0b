"""Join a lab sheet or a plate map to spectra: by sample name, by well or by sampling time."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import cell, headings_for, name_and_unit
from titerwatch.drivers.sheets.amounts import amount, unit_of
from titerwatch.drivers.sheets.lab_table import Analyte, read_lab_table
from titerwatch.drivers.sheets.sheet import Row, name_in, time_in
from titerwatch.drivers.tables.headings import SAMPLE_COLUMNS
from titerwatch.models.data.matching import MAPPED_NAME, Matches, by_name, by_time, by_well
from titerwatch.models.data.notes import Notes, listed
from titerwatch.models.data.request import BY_TIME, Data, Join
from titerwatch.models.data.retests import Retests

SHEET_ROW = "row of the lab sheet"  # a column that a join adds
REPEATS_IN_A_NOTE = 20
CELLS_IN_A_MESSAGE = 4
Instruments = Mapping[str, Sequence[Spectrum]]  # each one's spectra, by its name
_JOINS: dict[Join, Callable[[Sequence[Spectrum], Sequence[Row], Data], Matches]] = {
    "name": by_name,
    "well": by_well,
    "time": by_time,
}


def with_labels(spectra: Instruments, sheet: Path, data: Data, columns: Sequence[str], notes: Notes) -> Instruments:
    """Return the spectra, each with its row's cells added to its metadata. `columns` help to find the header."""
    analytes = [Analyte(target, unit) for target, unit in zip(data.target, cycle(data.unit or [""]), strict=False)]
    rows, assumptions, _ = read_lab_table(sheet, analytes, data.settings, also=[*columns, *SAMPLE_COLUMNS])
    for assumption in assumptions:
        notes.say(f"{sheet.name}: {assumption}")
    if not any(cell(row.cells, *data.target) for row in rows) and len(data.labels) == 1:
        headings = ", ".join(rows[0].cells)
        raise TiterwatchError(f"--target {data.target[0]}: no such column in {sheet.name}, which has {headings}")
    join, matches = _best_join(spectra, rows, data, sheet)
    notes.say(f"{sheet.name} is joined to the spectra by {join}")
    _note_unused_rows(rows, join, matches, data, notes)
    _note_shared_rows(spectra, matches, notes)
    retests = Retests(rows, data.target, notes)

    def labelled(spectrum: Spectrum) -> Spectrum:
        """Return the spectrum with the cells of its rows, if it has any."""
        if spectrum not in matches.rows:
            return spectrum
        numbers = matches.rows[spectrum]
        first, cells = rows[numbers[0]], dict(retests.settle(tuple(numbers)))
        if join == "well" and name_in(first):
            cells[MAPPED_NAME] = name_in(first)
        if join == "time":
            cells[BY_TIME] = "yes"
        cells[SHEET_ROW] = first.place
        return _with_cells(spectrum, cells, data.target)

    return {name: list(map(labelled, of_instrument)) for name, of_instrument in spectra.items()}


def _with_cells(spectrum: Spectrum, cells: dict[str, str], targets: Sequence[str]) -> Spectrum:
    """Return the spectrum with a sheet's cells. They overrule its own table's, but not those of an earlier sheet."""
    metadata, has_earlier_sheet = spectrum.metadata, SHEET_ROW in spectrum.metadata
    if has_earlier_sheet:
        _check_sheets_agree(spectrum, cells, targets)
    added, replaced = {}, set()
    for name, text in cells.items():
        existing = headings_for(name_and_unit(name)[0], metadata)
        if text or not (existing and has_earlier_sheet):  # an empty cell erases nothing of an earlier sheet
            added[name] = text
            replaced.update(existing)
    return replace(spectrum, metadata={name: text for name, text in metadata.items() if name not in replaced} | added)


def _check_sheets_agree(spectrum: Spectrum, cells: dict[str, str], targets: Sequence[str]) -> None:
    """Refuse a second sheet that gives the spectrum another value or unit than the first did."""
    for target in targets:
        old, new = cell(spectrum.metadata, target), cell(cells, target)
        if old and new and old.casefold() != new.casefold() and amount(old)[0] != amount(new)[0]:
            places = f"{old} in {spectrum.metadata[SHEET_ROW]}, and {new} in {cells[SHEET_ROW]}"
            raise TiterwatchError(
                f"{spectrum.full_name} has {target} {places}; keep one, or put a retest in the same sheet"
            )
        unit_of(target, (spectrum.metadata, cells), len(targets))


def _note_unused_rows(rows: Sequence[Row], join: Join, matches: Matches, data: Data, notes: Notes) -> None:
    """Note each row of the sheet that is for no spectrum, with the reason."""
    used = {number for numbers in matches.rows.values() for number in numbers}
    usual_reason = f"no spectrum has its {join}"
    if join == "time":
        usual_reason = f"no spectrum is within {data.tolerance_minutes:g} minutes"
    for number, row in enumerate(rows):
        if number not in used:
            name = name_in(row)
            notes.leave_out(f"{row.place} ({name})" if name else row.place, matches.faults.get(number, usual_reason))


def _note_shared_rows(spectra: Instruments, matches: Matches, notes: Notes) -> None:
    """Note the spectra of one instrument that have the same row, and so count as repeats."""
    for of_instrument in spectra.values():
        names_by_row: dict[int, list[str]] = {}
        for spectrum in of_instrument:
            if spectrum in matches.rows:
                names_by_row.setdefault(matches.rows[spectrum][0], []).append(spectrum.full_name)
        if repeats := [" = ".join(names) for names in names_by_row.values() if len(names) > 1]:
            notes.say(f"these spectra share a row of the sheet, as repeats: {listed(repeats, REPEATS_IN_A_NOTE)}")


def _best_join(spectra: Instruments, rows: Sequence[Row], data: Data, sheet: Path) -> tuple[Join, Matches]:
    """Return the join that matches most spectra, and its matches. Names and wells are exact, so times come last."""
    attempts: list[list[Join]] = [[data.join]] if data.join else [["name", "well"], ["time"]]
    faults: dict[int, str] = {}
    for attempt in attempts:
        tried = {join: _matches(join, spectra, rows, data) for join in attempt}
        best = max(tried, key=lambda join: len(tried[join].rows))
        if tried[best].rows:
            if best == "name" and not data.join and _times_contradict(tried[best], spectra, rows, data):
                raise TiterwatchError(
                    f"{sheet.name}'s numbers and its times point to different spectra; give --join name or --join time"
                )
            return best, tried[best]
        faults = dict(ChainMap(faults, *(matches.faults for matches in tried.values())))
    first_row = ", ".join(map(" = ".join, list(rows[0].cells.items())[:CELLS_IN_A_MESSAGE]))
    cause = f", and {faults[0]}" if 0 in faults else _first_spectrum(spectra, rows[0])
    raise TiterwatchError(
        f"no row of {sheet.name} matches a spectrum by {data.join or 'name, well or time'}. "
        f"Its first row has {first_row}{cause}"
    )


def _matches(join: Join, spectra: Instruments, rows: Sequence[Row], data: Data) -> Matches:
    """Return what one join matches, over all instruments."""
    by_instrument = [_JOINS[join](of_instrument, rows, data) for of_instrument in spectra.values()]
    return Matches(
        rows=dict(ChainMap(*(matches.rows for matches in by_instrument))),
        faults=dict(ChainMap(*(matches.faults for matches in by_instrument))),
    )


def _times_contradict(named: Matches, spectra: Instruments, rows: Sequence[Row], data: Data) -> bool:
    """Return whether the rows' names may be only a running number, since their times point to other spectra."""
    if not all(name_in(row).isdigit() and time_in(row) for row in rows):
        return False
    timed = _matches("time", spectra, rows, data)
    return any(named.rows.get(spectrum, numbers) != numbers for spectrum, numbers in timed.rows.items())


def _first_spectrum(spectra: Instruments, row: Row) -> str:
    """Return the end of the message that no row matches: what the first spectrum is called, and when it is from."""
    first = next(iter(spectra.values()))[0]
    when = f", measured {first.acquired:%Y-%m-%d %H:%M} UTC" if first.acquired else ""
    hint = ". For times, see --time-zone and --tolerance-minutes" if time_in(row) else ""
    return f"; the first spectrum is {first.full_name}{when}{hint}"
