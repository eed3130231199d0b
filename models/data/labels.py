"""Join a lab sheet or a plate map to spectra: by sample name, by well or by sampling time."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.names import cell, headings_for, name_and_unit, sample_key, split_well, without_repeat
from titerwatch.core.pairing import Identity, identify
from titerwatch.core.spectrum import Spectrum
from titerwatch.drivers.formats.times import date_order_in, read_time
from titerwatch.drivers.formats.wide_table import SAMPLE_COLUMNS
from titerwatch.drivers.sheets import Row, read_sheet
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.request import Data, Join
from titerwatch.models.data.retests import RETEST, Retests

MAPPED_NAME, SHEET_ROW = "sample on the plate map", "row of the lab sheet"  # columns that a join adds
_NAME_COLUMNS = (*SAMPLE_COLUMNS, "sample no", "file", "file name", "spectrum")
_TIME_COLUMNS = ("sampled", "sampled at", "sampling time", "sample time", "time sampled", "timestamp", "date time")
Matches = tuple[dict[Spectrum, list[int]], dict[int, str]]  # each spectrum's rows; why a row can match none
Instruments = Mapping[str, Sequence[Spectrum]]


def with_labels(spectra: Instruments, sheet: Path, data: Data, columns: Sequence[str], notes: Notes) -> Instruments:
    """Return the spectra, each with its row's cells added to its metadata."""
    rows = read_sheet(sheet, [*columns, *SAMPLE_COLUMNS], data.settings)
    if not any(cell(row.cells, *data.target) for row in rows) and len(data.labels) == 1:
        has = ", ".join(rows[0].cells)
        raise TiterwatchError(f"--target {data.target[0]}: no such column in {sheet.name}, which has {has}")
    join, (matched, faults) = _best_join(spectra, rows, data, sheet)
    notes.say(f"{sheet.name} is joined to the spectra by {join}")
    used = {number for numbers in matched.values() for number in numbers}
    lack = (
        f"no spectrum is within {data.tolerance_minutes:g} minutes" if join == "time" else f"no spectrum has its {join}"
    )
    for number, row in enumerate(rows):
        if number not in used:
            notes.leave_out(f"{row.place} ({name})" if (name := _name(row)) else row.place, faults.get(number, lack))
    retests = Retests(rows, data.target, notes)

    def labelled(one: Spectrum) -> Spectrum:
        if one not in matched:
            return one
        first = rows[matched[one][0]]
        mapped = {MAPPED_NAME: _name(first)} if join == "well" and _name(first) else {}
        added = retests.settle(tuple(matched[one])) | mapped | {SHEET_ROW: first.place}
        replaced = {heading for name in added for heading in headings_for(name_and_unit(name)[0], one.metadata)}
        return replace(
            one, metadata={name: text for name, text in one.metadata.items() if name not in replaced} | added
        )

    return {name: [labelled(one) for one in given] for name, given in spectra.items()}


def _best_join(spectra: Instruments, rows: Sequence[Row], data: Data, sheet: Path) -> tuple[Join, Matches]:
    """Names and wells are exact, so they come before times."""
    every = [one for given in spectra.values() for one in given]
    joins: dict[Join, Callable[[], Matches]] = {
        "well": lambda: _by_identity(every, [_well_of(row) for row in rows], _wells),
        "name": lambda: _by_identity(every, [_name_of(row) for row in rows], _names),
        "time": lambda: _by_time(spectra, rows, data),
    }
    attempts: list[list[Join]] = [[data.join]] if data.join else [["name", "well"], ["time"]]
    for attempt in attempts:
        join, matches = max(((one, joins[one]()) for one in attempt), key=lambda tried: len(tried[1][0]))
        if matches[0]:
            return join, matches
    first = ", ".join(f"{heading} = {text}" for heading, text in list(rows[0].cells.items())[:4])
    when = f", measured {every[0].acquired:%Y-%m-%d %H:%M} UTC" if every[0].acquired else ""
    raise TiterwatchError(
        f"no row of {sheet.name} matches a spectrum by {data.join or 'name, well or time'}. Its first row has {first}; "
        f"the first spectrum is {every[0].sample}{when}. For times, see --time-zone and --tolerance-minutes"
    )


def _name(row: Row) -> str:
    return cell(row.cells, *_NAME_COLUMNS)


def _name_of(row: Row) -> Identity | None:
    batch = cell(row.cells, "batch", "batch id", "lot")
    name = RETEST.sub("", re.split(r"[/\\]", _name(row))[-1] if cell(row.cells, "file", "file name") else _name(row))
    return Identity(sample_key(name), frozenset([sample_key(batch)] if batch else [])) if name else None


def _well_of(row: Row) -> Identity | None:
    well = cell(row.cells, "well", "well id", "position") or cell(row.cells, "row") + cell(row.cells, "column", "col")
    return identify("", {"well": well, "plate": cell(row.cells, "plate", "plate id")}) if split_well(well) else None


def _names(one: Spectrum) -> Iterator[Identity]:
    """What a sheet may call the spectrum, the most exact first."""
    batch = cell(one.metadata, "batch", "batch id", "lot") or one.folder
    name = one.metadata.get(MAPPED_NAME) or one.sample
    for spelling in filter(None, (name, without_repeat(name), one.metadata.get("content"))):
        yield Identity(sample_key(spelling), frozenset([sample_key(batch)] if batch else []))


def _wells(one: Spectrum) -> Iterator[Identity]:
    yield identify(one.sample, one.metadata, one.folder)


def _by_identity(
    spectra: Sequence[Spectrum], keys: Sequence[Identity | None], spellings: Callable[[Spectrum], Iterator[Identity]]
) -> Matches:
    """A batch or plate counts once the sheet names several for one name, or any that a spectrum also has."""
    by_name: dict[str, list[tuple[int, Identity]]] = {}
    for number, key in enumerate(keys):
        if key:
            by_name.setdefault(key.name, []).append((number, key))
    own = {one: next((key for key in spellings(one) if key.name in by_name), None) for one in spectra}
    in_sheet = {scope for key in keys if key for scope in key.scopes}
    is_scoped = any(key and key.scopes & in_sheet for key in own.values())
    matched, faults = {}, {number: "it names no sample" for number, key in enumerate(keys) if not key}
    for one, key in own.items():
        if key:
            found = [(number, other) for number, other in by_name[key.name] if not is_scoped or key.agrees(other)]
            if len({other.scopes for _, other in found}) > 1:
                faults |= {
                    number: "its name recurs in other batches, and the spectra state none" for number, _ in found
                }
            elif found:
                matched[one] = [number for number, _ in found]
    return matched, faults


def _by_time(spectra: Instruments, rows: Sequence[Row], data: Data) -> Matches:
    """Each row takes each instrument's nearest spectrum."""
    texts = [cell(row.cells, *_TIME_COLUMNS) or f"{cell(row.cells, 'date')} {cell(row.cells, 'time')}" for row in rows]
    settings = data.settings.model_copy(update={"date_order": data.settings.date_order or date_order_in(texts)})
    moments = [read_time(text, settings) for text in texts]
    if unsettled := next((one.note for one in moments if one.note and "date_order" in one.note), None):
        raise TiterwatchError(unsettled)
    matched: dict[Spectrum, list[int]] = {}
    faults = {number: one.note or "it has no time" for number, one in enumerate(moments) if not one.time}
    for given in spectra.values():
        timed = [(one.acquired.timestamp(), one) for one in given if one.acquired]
        seconds = np.array([time for time, _ in timed])
        for number, moment in enumerate(moments if timed else []):
            if moment.time:
                gaps = np.abs(seconds - moment.time.timestamp())
                nearest = int(gaps.argmin())
                if gaps[nearest] > 60 * data.tolerance_minutes:
                    continue
                if np.count_nonzero(seconds == seconds[nearest]) > 1:
                    faults[number] = "several spectra share the nearest time"
                else:
                    matched.setdefault(timed[nearest][1], []).append(number)
    return matched, faults
