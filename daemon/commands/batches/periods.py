"""Which batch and phase a monitor was in at any time, by the audit log. Times are in microseconds."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple, Self

from titerwatch.core.samples.pairing import BATCH_COLUMNS
from titerwatch.core.text.names import cell
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Change
from titerwatch.daemon.times import EVER


class Period(NamedTuple):
    """One declaration of a batch or a phase. Its fields are also keys of its entry in the audit log."""

    start: int
    until: int | None
    batch: str | None = None  # None leaves what an earlier declaration says, as it does for the phase
    phase: str | None = None
    corrects_until: int = 0  # when it was declared, if it is a correction
    replaces: str | None = None  # the one batch that it touches, where it ends, shortens or renames that

    @classmethod
    def of(cls, change: Change) -> Self:
        """Return the declaration that an entry of the audit log records."""
        return cls(**{key: change.detail[key] for key in cls._fields if key in change.detail})


class BatchAndPhase(NamedTuple):
    """What a result is marked with. Either is empty where none was declared."""

    batch: str
    phase: str


class Stretch(NamedTuple):
    """A span of time in which neither the batch nor the phase changes."""

    start: int
    until: int
    batch: str
    phase: str


class _Declared(NamedTuple):
    """What the declarations say about one moment."""

    batch: str = ""
    phase: str = ""
    corrects_until: int = 0


class Periods:
    """A monitor's declarations of batches and phases.

    A later declaration overrules an earlier one. A batch in a measurement's own file overrules all but a correction.
    """

    def __init__(self, journal: JournalReader, monitor: str, former_names: Sequence[str] = ()) -> None:
        """With the monitor's `former_names`, it also knows what was declared under those."""
        self.declarations: list[Period] = []  # oldest first
        self._replacements: list[Period] = []
        self._edges, self._declared = [0], [_Declared()]  # what holds from each edge up to the next
        for change in declarations_of(journal, monitor, former_names):
            self.add(Period.of(change))

    def add(self, period: Period) -> None:
        """Take one more declaration, which overrules the others."""
        self.declarations.append(period)
        if period.replaces is not None:
            self._replacements.append(period)
        first, last = self._split_at(period.start), self._split_at(period.until or EVER)
        self._declared[first:last] = [_overruled(declared, period) for declared in self._declared[first:last]]

    def at(self, time: int, metadata: Mapping[str, str] | None = None) -> BatchAndPhase:
        """Return the batch and phase of a measurement with this time and metadata."""
        batch, phase, corrects_until = self._declared[max(bisect_right(self._edges, time) - 1, 0)]
        if metadata and time >= corrects_until and (stated := cell(metadata, *BATCH_COLUMNS)):
            batch = stated
            for period in self._replacements:
                if batch == period.replaces and period.start <= time < min(period.until or EVER, period.corrects_until):
                    batch = period.batch or ""
        return BatchAndPhase(batch, phase)

    def stretches(self) -> Iterator[Stretch]:
        """Yield all of time, cut wherever the declared batch or phase changes."""
        starts = [next(alike) for _, alike in groupby(self._edges, key=self.at)]
        for start, until in pairwise([*starts, EVER]):
            yield Stretch(start, until, *self.at(start))

    def next_change(self, after: int) -> int | None:
        """Return when the batch or the phase next changes for good, if that is declared."""
        return next((start for start in self._open_starts(after) if self.at(start) != self.at(start - 1)), None)

    def next_batch(self, after: int) -> int | None:
        """Return when the batch next changes for good, if that is declared."""
        starts = self._open_starts(after)
        return next((start for start in starts if self.at(start).batch != self.at(start - 1).batch), None)

    def former_names(self, batch: str) -> set[str]:
        """Return the names that were changed into this one, which measurements' own files may still state."""
        names = {batch}
        for period in reversed(self._replacements):
            if period.replaces and period.batch in names:
                names.add(period.replaces)
        return names - {batch}

    def _open_starts(self, after: int) -> list[int]:
        """Return, in order, the later starts of declarations that have no end."""
        return sorted(period.start for period in self.declarations if period.start > after and not period.until)

    def _split_at(self, time: int) -> int:
        """Make sure that there is an edge at this time, and return its place."""
        place = bisect_left(self._edges, time)
        if self._edges[place : place + 1] != [time]:
            self._edges.insert(place, time)
            self._declared.insert(place, self._declared[place - 1])
        return place


def declared_at(journal: JournalReader, monitor: str, time: int) -> BatchAndPhase:
    """Return what `Periods.at` gives for one moment, reading back only as far as a declaration can still matter."""
    covering, has_batch, has_phase = [], False, False
    for period in map(Period.of, journal.changes.back_through("batch", monitor)):
        if period.start <= time < (period.until or EVER):
            covering.append(period)
            if period.replaces is None:
                has_batch |= period.batch is not None
                has_phase |= period.phase is not None
            if has_batch and has_phase:
                break
    batch, phase, _ = reduce(_overruled, reversed(covering), _Declared())
    return BatchAndPhase(batch, phase)


def declarations_of(journal: JournalReader, monitor: str, former_names: Sequence[str] = ()) -> list[Change]:
    """Return a monitor's entries about batches, oldest first. Those that a former name only echoes are left out."""
    former = [change for name in former_names for change in journal.changes.of_kind("batch", name)]
    own = journal.changes.of_kind("batch", monitor)
    return sorted([*(change for change in former if "echoes" not in change.detail), *own], key=attrgetter("id"))


def _overruled(declared: _Declared, period: Period) -> _Declared:
    """Return what holds at a moment within a new period."""
    if period.replaces is not None:
        return declared._replace(batch=period.batch or "") if declared.batch == period.replaces else declared
    if period.batch is not None:
        declared = declared._replace(batch=period.batch, corrects_until=period.corrects_until)
    return declared if period.phase is None else declared._replace(phase=period.phase)
