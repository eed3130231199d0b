"""A lab folder's thread. It has each finished file read, and gives the loop the file's values as commands.

A file is *settled* once it is renamed into place, or has long been unchanged. Until then its writer may be pausing:
a last line that is not ended is held back, and a file that cannot be read is no fault yet.
"""

import logging
import queue
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from titerwatch.daemon.commands.lab.wanted import LabSheet, Wanted
from titerwatch.daemon.commands.requests import Lab, LabRow, Reply
from titerwatch.daemon.config.lab import LabFolder
from titerwatch.daemon.pipeline.lab.reader import FileToRead, Reader, Reading
from titerwatch.daemon.worker.messages import Outcome
from titerwatch.drivers.files.bookmarks import Bookmark
from titerwatch.drivers.sources.folder.patterns import NameFilter
from titerwatch.drivers.sources.source import Arrival, Receipt

log = logging.getLogger(__name__)
SETTLING_QUIET_PERIODS = 30
FILES_AT_ONCE = 50  # for one run of the reader
ROWS_AT_ONCE = 100  # in one command, since the loop does nothing else meanwhile
REMEMBERED_ROWS = 50_000


class Listener(Protocol):
    """The loop's side of one folder. Any thread may call it, and no call blocks."""

    def note_file(self, arrival: Arrival, outcome: Outcome) -> None:
        """Enter in the ledger what became of a file."""

    def note_gone(self, names: Collection[str]) -> None:
        """Take files that no longer exist out of the ledger."""

    def note_problem(self, problem: str | None) -> None:
        """Say why the folder cannot be watched, or with None that it can."""

    def note_loss(self, count: int, cause: str) -> None:
        """Say that a version of a file was overwritten before it could be used."""


@dataclass
class _Unfinished:
    """A state of a file that has yet to give all of its values."""

    stamp: str
    since: float  # on the monotonic clock
    rest: LabSheet | None = None  # once it has been read whole: what is still to be stored


class LabIntake:
    """The `Intake` of a folder source that watches for a lab's files."""

    first_watched_ns = 0  # so that no file is set aside as old history
    spool = Path()  # which a folder never uses

    def __init__(
        self, folder: LabFolder, monitor: str, wanted: Wanted, submit: Callable[[Lab], Reply], listener: Listener
    ) -> None:
        self._folder, self._monitor, self._submit, self._listener = folder, monitor, submit, listener
        self.source = folder.source.open()
        self._reader = Reader(wanted, folder.reading)
        self._offers: queue.SimpleQueue[Arrival | None] = queue.SimpleQueue()  # None only wakes the thread
        self._unfinished: dict[str, _Unfinished] = {}  # by name
        self._known_rows: set[LabRow] = set()  # so that a long export costs the loop only its new rows

    def offer(self, arrival: Arrival) -> None:
        """Queue a file. One with no sign of being finished is handed back, since no export can prove that it is."""
        if arrival.evidence == "none":
            self.source.done(arrival, Receipt(final=False))
        else:
            self._offers.put(arrival)

    def report(self, problem: str | None) -> None:
        """Say why the folder cannot be watched, or that it can."""
        self._listener.note_problem(problem)

    def lose(self, count: int, cause: str) -> None:
        """Say that a version of a file will never be read."""
        self._listener.note_loss(count, cause)

    def forget(self, names: Collection[str]) -> None:
        """Say that these taken files no longer exist."""
        self._listener.note_gone(list(names))

    def stop(self) -> None:
        """Have `run` return."""
        self._reader.stop()
        self._offers.put(None)

    def run(self, faulty: Iterable[str]) -> None:
        """Import the offered files until stopped. `faulty` has the names that the ledger lists with a fault."""
        self._unfinished = {name: _Unfinished("", time.monotonic()) for name in faulty}
        while not self._reader.is_stopped:
            files = [FileToRead(arrival, may_grow=not self._is_settled(arrival)) for arrival in self._next_offers()]
            rests = [self._rest_of(file.arrival) for file in files]
            readings = iter(self._reader.read([file for file, rest in zip(files, rests, strict=True) if not rest]))
            for file, rest in zip(files, rests, strict=True):
                reading = Reading("read", sheet=rest) if rest else next(readings)
                self.source.done(file.arrival, self._take(file, reading))
            self._forget_gone()

    def _next_offers(self) -> list[Arrival]:
        """Return the first few files that wait, or that come within a quiet period."""
        offers = []
        with suppress(queue.Empty):
            offers.append(self._offers.get(timeout=self._folder.quiet_seconds))
            while len(offers) < FILES_AT_ONCE:
                offers.append(self._offers.get_nowait())
        return [arrival for arrival in offers if arrival]

    def _is_settled(self, arrival: Arrival) -> bool:
        """Return whether a file is settled, and start the clock for a state of it that is new."""
        if arrival.content:  # an overwritten version
            return arrival.evidence == "renamed"
        state = self._unfinished.get(arrival.name)
        if state is None or state.stamp != arrival.stamp:
            state = self._unfinished[arrival.name] = _Unfinished(arrival.stamp, time.monotonic())
        has_rested = time.monotonic() - state.since >= SETTLING_QUIET_PERIODS * self._folder.quiet_seconds
        return arrival.evidence == "renamed" or has_rested

    def _rest_of(self, arrival: Arrival) -> LabSheet | None:
        """Return what is still to be stored of a file that has been read whole as it stands."""
        state = self._unfinished.get(arrival.name)
        return state.rest if state and state.stamp == arrival.stamp else None

    def _take(self, file: FileToRead, reading: Reading) -> Receipt:
        """Store what a file has given, and return its receipt. The source offers it again unless that is final."""
        arrival, sheet = file.arrival, reading.sheet
        if reading.status != "read":
            is_fault = reading.status != "later" and not file.may_grow and not arrival.content
            if is_fault:
                self._listener.note_file(arrival, Outcome(reading.status, reading.cause))
            return Receipt(final=is_fault and reading.status == "unreadable", cause=reading.cause)
        for note in sheet.notes:
            log.debug("%s", note)
        unstored, left_out = self._store(arrival.name, sheet.rows)
        cause = _in_one_line([*sheet.faults, *left_out])
        if arrival.content:
            return Receipt(final=True, cause=cause, bookmark=Bookmark() if sheet.is_whole and not cause else None)
        is_whole = sheet.is_whole and arrival.evidence != "growing"
        if cause or is_whole:
            self._listener.note_file(arrival, Outcome("unreadable" if cause else "read", cause))
        state = self._unfinished.get(arrival.name)
        if is_whole and state and state.stamp == arrival.stamp:
            # A mark or a correction may yet make the rest usable, so that is tried again without another read.
            state.rest = LabSheet(unstored, sheet.faults)
            if not cause:
                del self._unfinished[arrival.name]
        return Receipt(final=is_whole and not unstored, cause=cause)

    def _store(self, name: str, rows: list[LabRow]) -> tuple[list[LabRow], list[str]]:
        """Give the loop a file's rows, oldest first. Return those to try again, and a line for each one left out."""
        unstored: list[LabRow] = []
        left_out: list[str] = []
        if len(self._known_rows) > REMEMBERED_ROWS:
            self._known_rows.clear()
        new_rows = [row for row in rows if _without_place(row) not in self._known_rows]
        for some in batched(sorted(new_rows, key=lambda row: row.time or 0), ROWS_AT_ONCE, strict=False):
            command = Lab(self._monitor, name, list(some), self._folder.tolerance_minutes, is_unattended=True)
            reply = (
                Reply(["the daemon has stopped"], is_refusal=True) if self._reader.is_stopped else self._submit(command)
            )
            if lines := reply.lines if reply.is_refusal else reply.left_out:
                unstored += some
                left_out += lines
            else:
                self._known_rows.update(map(_without_place, some))
        return unstored, left_out

    def _forget_gone(self) -> None:
        """Give up on the unfinished files that have left the folder, or that its patterns now leave out."""
        folder, names = self._folder.path, NameFilter(self._folder.pattern, self._folder.exclude)
        with suppress(OSError):  # the source reports a folder that cannot be reached
            gone = [name for name in self._unfinished if not (names.accepts(name) and (folder / name).exists())]
            if gone and folder.is_dir():
                self._listener.note_gone(gone)
                self._unfinished = {name: state for name, state in self._unfinished.items() if name not in gone}


def _without_place(row: LabRow) -> LabRow:
    """Return a row as it is in whichever file and line it stands."""
    return replace(row, place="")


def _in_one_line(faults: list[str]) -> str | None:
    """Return the last of a file's faults, and how many more there are; or None if it has none."""
    if len(faults) > 1:
        return f"{faults[-1]} (and {len(faults) - 1} more)"
    return next(iter(faults), None)
