"""Find the stored spectrum that each of a monitor's lab samples belongs to. Times are in microseconds."""

from collections.abc import Mapping, Sequence
from itertools import groupby, product
from typing import NamedTuple

from titerwatch.core.text.names import sample_key, without_repeat
from titerwatch.daemon.commands.lab.joining import units_differ
from titerwatch.daemon.journal.records import Held, LabResult
from titerwatch.daemon.monitoring.readings import replicate_key
from titerwatch.daemon.times import MINUTE, readable_time
from titerwatch.drivers.sheets.layouts import Row
from titerwatch.models.data.notes import Notes
from titerwatch.models.data.request import TOLERANCE_MINUTES
from titerwatch.models.data.retests import Retests
from titerwatch.workflows.collected.archive import Archive, Reading


class LabSample(NamedTuple):
    """What the lab has found in one sample, and the reading that is nearest to it, or its replicates."""

    name: str  # may be empty
    values: dict[str, str]  # by analyte, as cells of a table
    readings: list[Reading]


class _Drawn(NamedTuple):
    """A sample as the lab knows it."""

    time: int
    name: str

    def __str__(self) -> str:
        return f"{self.name or 'the lab sample'} of {readable_time(self.time)}"


class _NoMatchError(Exception):
    """No reading can be said to be of a lab sample. The message completes the words `left out, as`."""


def lab_samples(archive: Archive, units: Mapping[str, str], minutes: float | None, notes: Notes) -> list[LabSample]:
    """Return the selected lab samples that have a reading within so many minutes, and note those that have none.

    `units` has each analyte's. With no `minutes`, a sample has the tolerance that it was imported with, if that is
    wider than the usual one. Lab samples that have the same reading are one, as a lab sheet's rows would be.
    """
    rows: list[Row] = []
    matched: dict[int, tuple[LabSample, list[int]]] = {}  # with the numbers of its rows, by its first measurement
    for drawn, results in _standing(archive, units, notes).items():
        imported_minutes = max(TOLERANCE_MINUTES, *(lab.tolerance / MINUTE for lab in results.values()))
        try:
            readings = _readings_of(drawn, archive, imported_minutes if minutes is None else minutes)
        except _NoMatchError as error:
            notes.leave_out(str(drawn), str(error))
            continue
        if readings:
            _, numbers = matched.setdefault(readings[0].held.measurement, (LabSample(drawn.name, {}, readings), []))
            numbers.append(len(rows))
            rows.append(Row(place=str(drawn), cells={analyte: repr(lab.value) for analyte, lab in results.items()}))
    retests = Retests(rows, list(units), notes)
    return [sample._replace(values=retests.settle(tuple(numbers))) for sample, numbers in matched.values()]


def _standing(archive: Archive, units: Mapping[str, str], notes: Notes) -> dict[_Drawn, dict[str, LabResult]]:
    """Return each sample's values, in order of sampling. What was stored under a monitor's later name counts."""
    values: dict[_Drawn, dict[str, LabResult]] = {}
    for monitor, (analyte, unit) in product(archive.selection.names, units.items()):
        for lab in archive.journal.lab.standing(monitor, analyte):
            drawn = _Drawn(lab.time, lab.sample)
            if not (lab.bound or units_differ(lab.unit, unit)):
                values.setdefault(drawn, {})[analyte] = lab
            elif lab.bound and archive.selection.covers(lab.time):
                notes.leave_out(str(drawn), f"its {analyte} {lab.bound} is a limit, not a value")
            elif archive.selection.covers(lab.time):
                notes.leave_out(str(drawn), f"its {analyte} is in {lab.unit}, and the monitor's is now in {unit}")
    return dict(sorted(values.items()))


def _readings_of(drawn: _Drawn, archive: Archive, minutes: float) -> list[Reading]:
    """Return the reading that is nearest to a lab sample, or its replicates; none if the sample is not selected.

    Where any measurement has the sample's name, only those count.
    """
    selection = archive.selection
    if not selection.wanted.start <= drawn.time <= selection.wanted.end:
        return []
    declared = selection.marks_at(drawn.time)
    near = list(archive.listed(selection.around(drawn.time, round(minutes * MINUTE))))
    named = [held for held in near if has_name(held, drawn.name)]
    candidates = named or [held for held in near if _is_of_batch_at(drawn.time, held, archive)]
    candidates.sort(key=lambda held: abs(held.acquired - drawn.time))
    if not selection.has_batch(selection.marks(candidates[0]).batch if candidates else declared.batch):
        return []
    archive.named.update(held.measurement for held in named)
    if selection.monitor.is_quiet(declared.phase):
        raise _NoMatchError("it was drawn in a quiet phase")
    if not named and _has_rival_batches(candidates, archive):
        raise _NoMatchError("the sources are in different batches at its time, and it names no spectrum")
    for _, of_one_time in groupby(candidates, key=lambda held: held.acquired):
        at_once = list(of_one_time)
        if not named and _are_of_several_samples(at_once):
            raise _NoMatchError("several samples were measured at its time, and it names none of them")
        if readings := list(archive.readings(at_once)):
            return readings
    raise _NoMatchError(f"the journal has no usable spectrum within {minutes:g} minutes of it")


def has_name(held: Held, name: str) -> bool:
    """Return whether a measurement is called as a lab sample is, or as a repeat of it."""
    spellings = held.sample, without_repeat(held.sample), held.metadata.get("content", "")
    return bool(name) and sample_key(name) in map(sample_key, spellings)


def _is_of_batch_at(time: int, held: Held, archive: Archive) -> bool:
    """Return whether a measurement is of a sample, and of the batch that its source was in at that time."""
    selection = archive.selection
    return held.is_sample and selection.marks(held).batch == selection.marks_at(time, held.metadata).batch


def _has_rival_batches(nearest_first: Sequence[Held], archive: Archive) -> bool:
    """Return whether the nearest measurements of the monitor's sources are of different batches."""
    nearest = {held.source: held for held in reversed(nearest_first)}
    return len({archive.selection.marks(held).batch for held in nearest.values()}) > 1


def _are_of_several_samples(at_once: Sequence[Held]) -> bool:
    """Return whether one source's measurements of one time are more than replicates, as a plate's wells are."""
    samples = {(held.source, replicate_key(held.sample, held.metadata)) for held in at_once}
    return len(samples) > len({held.source for held in at_once})
