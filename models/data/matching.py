"""Which rows of a lab sheet are for which of one instrument's spectra."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.samples.pairing import BATCH_COLUMNS, Identity, identify, keys_of
from titerwatch.core.spectrum import Spectrum
from titerwatch.core.text.names import cell, sample_key, without_repeat
from titerwatch.drivers.sheets.sheet import PAGE, Row, name_in, plates_of, time_in, well_of
from titerwatch.drivers.tables.times import read_times
from titerwatch.models.data.request import Data
from titerwatch.models.data.retests import RETEST

MAPPED_NAME = "sample on the plate map"  # a column that a join by well adds
RUN_COLUMNS = (*BATCH_COLUMNS, "reactor", "vessel", "run")


class Matches(NamedTuple):
    """The outcome of a join. Rows are known by their number in the sheet."""

    rows: dict[Spectrum, list[int]]  # of each spectrum that has any
    faults: dict[int, str]  # why a row matches none


def by_name(spectra: Sequence[Spectrum], rows: Sequence[Row], data: Data) -> Matches:
    """Return the rows that name each spectrum's sample or file; or, if none does, the folder that it is in."""
    keys = list(map(_name_of_row, rows))
    matches = _by_identity(spectra, keys, _names_of_spectrum)
    # A name that recurs under the same columns is a vessel's, not a sample's.
    is_each_name_once = len({(key, *row.cells) for key, row in zip(keys, rows, strict=True)}) == len(rows)
    if not (matches.rows or matches.faults) and is_each_name_once:
        matches = _by_identity(spectra, keys, _name_of_folder)
    if matches.rows:
        matches.faults.update({number: "it names no sample" for number, row in enumerate(rows) if not name_in(row)})
    return matches


def by_well(spectra: Sequence[Spectrum], rows: Sequence[Row], data: Data) -> Matches:
    """Return the rows that are for each spectrum's well, on its plate."""
    return _by_identity(
        spectra,
        list(map(_well_of_row, rows)),
        lambda spectrum: [identify(spectrum.sample, spectrum.metadata, spectrum.folder)],
    )


def by_time(spectra: Sequence[Spectrum], rows: Sequence[Row], data: Data) -> Matches:
    """Return the matches in which each row takes the nearest spectrum of its batch, within the tolerance."""
    texts = list(map(time_in, rows))
    moments = read_times(texts, data.settings)
    for moment in moments:
        if moment.note and "date_order" in moment.note:
            raise TiterwatchError(moment.note)
    timed = [spectrum for spectrum in spectra if spectrum.acquired and not spectrum.note]
    seconds = np.array([spectrum.acquired.timestamp() for spectrum in timed if spectrum.acquired])
    batches, row_batches = list(map(_batches_of, timed)), list(map(_batch_in, rows))
    share_batches = not frozenset[str]().union(*batches).isdisjoint(frozenset[str]().union(*row_batches))

    matches = Matches({}, {number: moment.note for number, moment in enumerate(moments) if moment.note})
    for number, moment in enumerate(moments):
        if moment.time is None:
            if any(texts) and not moment.note:
                matches.faults[number] = "it has no time"
            continue
        gaps = np.abs(seconds - moment.time.timestamp())
        near = sorted(np.flatnonzero(gaps <= 60 * data.tolerance_minutes).tolist(), key=gaps.item)
        if share_batches and row_batches[number]:
            near = [index for index in near if batches[index] & row_batches[number]]
        if len({batches[index] for index in near}) > 1:
            matches.faults[number] = "several batches have a spectrum at its time, and it names none of them"
        elif len(near) > 1 and seconds[near[0]] == seconds[near[1]]:
            matches.faults[number] = "several spectra share the nearest time"
        elif near:
            matches.rows.setdefault(timed[near[0]], []).append(number)
    for spectrum, numbers in list(matches.rows.items()):
        if len({row_batches[number] for number in numbers}) > 1:
            del matches.rows[spectrum]
            matches.faults.update(dict.fromkeys(numbers, "a row of another batch has the same spectrum"))
    return matches


def _name_of_row(row: Row) -> Identity | None:
    """Return the sample that a row names, without a file's folders or the mark of a retest; None if it names none."""
    name = name_in(row)
    if cell(row.cells, "file", "file name"):
        name = re.split(r"[/\\]", name)[-1]
    return Identity(sample_key(RETEST.sub("", name)), _batch_in(row)) if name else None


def _well_of_row(row: Row) -> Identity | None:
    """Return the well that a row is for, or None if it names none."""
    well = well_of(row)
    return Identity(well, _batch_in(row), plates_of(row)) if well else None


def _names_of_spectrum(spectrum: Spectrum) -> list[Identity]:
    """Return what a sheet may call a spectrum, the most exact first."""
    name, batches = spectrum.metadata.get(MAPPED_NAME) or spectrum.sample, _batches_of(spectrum)
    spellings = name, without_repeat(name), spectrum.metadata.get("content")
    return [Identity(sample_key(spelling), batches) for spelling in spellings if spelling]


def _name_of_folder(spectrum: Spectrum) -> list[Identity]:
    """Return the spectrum's folder as its name, with the folders above as its batch."""
    above, _, folder = spectrum.folder.rpartition("/")
    return [Identity(sample_key(folder), keys_of(above))]


def _batch_in(row: Row) -> frozenset[str]:
    """Return the keys of a row's batch: from its column, or else from its page unless that is one of retests."""
    page = row.cells.get(PAGE, "")
    if RETEST.search(page):
        page = ""
    return keys_of(cell(row.cells, *RUN_COLUMNS) or page)


def _batches_of(spectrum: Spectrum) -> frozenset[str]:
    """Return the keys of a spectrum's batch: from its column, or else from any of its folders."""
    stated = cell(spectrum.metadata, *RUN_COLUMNS)
    return keys_of(stated) if stated else keys_of(spectrum.folder, *spectrum.folder.split("/"))


def _by_identity(
    spectra: Sequence[Spectrum], keys: Sequence[Identity | None], spellings: Callable[[Spectrum], Sequence[Identity]]
) -> Matches:
    """Return the rows whose key has the name of each spectrum, in the first of its spellings that the sheet has.

    A row's batch or plate must be the spectrum's too, once any row's is, or once the spectra have its name in several.
    """
    rows_by_name: dict[str, dict[int, Identity]] = {}
    for number, key in enumerate(keys):
        if key:
            rows_by_name.setdefault(key.name, {})[number] = key
    identities = {}
    for spectrum in spectra:
        if in_sheet := [identity for identity in spellings(spectrum) if identity.name in rows_by_name]:
            identities[spectrum] = in_sheet[0]
    sheet_scopes = {scope for key in keys if key for scope in key.scopes}
    share_scopes = any(identity.scopes & sheet_scopes for identity in identities.values())
    places = Counter(identity.name for identity in set(identities.values()))

    matches = Matches({}, {})
    for spectrum, identity in identities.items():
        namesakes = rows_by_name[identity.name]
        must_agree = share_scopes or places[identity.name] > 1
        fitting = {number: key for number, key in namesakes.items() if identity.agrees(key) or not must_agree}
        if len({key.scopes for key in fitting.values() if key.scopes}) > 1:
            why = "its name recurs in other batches or plates, and the spectra's are not among them"
            matches.faults.update(dict.fromkeys(fitting, why))
        elif fitting:
            matches.rows[spectrum] = list(fitting)
        else:
            why = "no spectrum of its name is in its batch or plate: name a folder or file as the sheet does"
            matches.faults.update(dict.fromkeys(namesakes, why))
    return matches
