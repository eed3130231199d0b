"""Turn changes of the batch, the phase and "sample drawn" into commands. This runs in the daemon's loop.

What each tag last showed is kept in the journal. So a change is acted on once, even if it was made while the link or
the daemon was down; and a value that is only shown again does not overrule what a person has set since.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from titerwatch.core.text.names import sample_key
from titerwatch.daemon.commands.inbox import Submit
from titerwatch.daemon.commands.lab.grab_samples import sampling_times
from titerwatch.daemon.commands.requests import Command, Sampled
from titerwatch.daemon.config.plant import BATCH, EVENTS, PHASE, SAMPLED, Input, Plant
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.plant.catalogue import Scalar
from titerwatch.daemon.plant.declarations import MAX_NAME, declaration, name_in
from titerwatch.daemon.plant.link.reports import TagReading
from titerwatch.daemon.times import SECOND, now, rfc3339

USER = "control system (OPC UA)"  # in the audit log
PROMPT = 2 * SECOND  # a change that is older when it comes was made while we were not listening
_RAISED_FLAG = "1"  # as a name


class _Seen(msgspec.Struct):
    """What a tag last showed, and from when."""

    name: str | None = None  # None if it has never been read
    since: int = 0


class _Change(NamedTuple):
    """A tag's new value."""

    time: int
    path: str
    name: str


class EventTags:
    """Acts on the tags of batches, phases and samples."""

    def __init__(self, plant: Plant, journal: Journal, carry_out: Submit) -> None:
        self._plant, self._journal, self._carry_out = plant, journal, carry_out
        self._started = now()
        self._seen = {
            path: journal.watching.recall("tag", self._plant.memory_key(path), _Seen)
            for path in plant.read
            if Input.at(path).name in EVENTS
        }
        self.problems: dict[str, str] = {}  # by path: why its last change could not be acted on

    def take(self, readings: Iterable[TagReading]) -> None:
        """Act on the readings that are changes, and then remember them. Call outside a transaction."""
        before = dict(self._seen)
        periods: dict[tuple[int | None, str], dict[str, _Change]] = {}  # by start and monitor, then by input
        for reading in readings:
            if reading.path not in self._seen or reading.value is None:
                continue
            monitor, input_name, _ = Input.at(reading.path)
            if input_name == SAMPLED:
                self._take_sample(reading, reading.value)
            elif change := self._change(reading, reading.value):
                start = change.time if now() - change.time > PROMPT else None
                periods.setdefault((start, monitor), {})[input_name] = change
        for start, monitor in sorted(periods, key=lambda key: key[0] or now()):
            self._declare(monitor, periods[start, monitor], start)
        if changed := [path for path, seen in self._seen.items() if seen != before[path]]:
            with self._journal.transaction():
                for path in changed:
                    self._journal.watching.remember("tag", self._plant.memory_key(path), self._seen[path])

    def _change(self, reading: TagReading, value: Scalar) -> _Change | None:
        """Note what a tag shows, and return the change if there is one that can be acted on."""
        path, seen = reading.path, self._seen[reading.path]
        name = name_in(value)
        if Input.at(path).name == PHASE and not isinstance(value, str):
            name = self._plant.phases.get(int(value), name)
        if name == seen.name:
            return None
        time = reading.time_after(self._started if seen.name is None else seen.since)
        self._seen[path] = _Seen(name, time)
        self.problems.pop(path, None)
        if len(name) > MAX_NAME:
            self.problems[path] = f"{self._plant.read[path]} holds a name of more than {MAX_NAME} characters"
            return None
        return _Change(time, path, name)

    def _declare(self, monitor: str, changes: dict[str, _Change], start: int | None) -> None:
        """Set a monitor's batch, its phase or both."""
        names = {input_name: change.name for input_name, change in changes.items()}
        command = declaration(
            self._journal,
            monitor,
            batch=names.get(BATCH),
            phase=names.get(PHASE),
            start=start,
            keeps_phase=f"{monitor}/{PHASE}" in self._seen,
        )
        if command:
            self._submit(command, changes.values())

    def _take_sample(self, reading: TagReading, value: Scalar) -> None:
        """Mark a sample as drawn, if the tag has a new name or number, or its flag has been raised."""
        before = self._seen[reading.path].name
        # A server that starts may show nothing for a moment. The name that comes back then is of the same sample.
        if not name_in(value) and before not in (None, _RAISED_FLAG):
            return
        change = self._change(reading, value)
        if change is None or not change.name:
            return
        is_flag = isinstance(value, bool)
        if before is None and not is_flag and now() - change.time <= PROMPT:
            return  # it was there at first sight, with no time to trust, and may be days old
        monitor, stamp = Input.at(change.path).monitor, rfc3339(change.time)[:23] + "Z"
        name = stamp if is_flag else change.name
        if sampling_times(self._journal, monitor).get(sample_key(name), change.time) != change.time:
            name = f"{name[: MAX_NAME - len(stamp) - 1]} {stamp}"  # a counter may begin again with each batch
        self._submit(Sampled(name, change.time, [monitor]), [change])

    def _submit(self, command: Command, changes: Iterable[_Change]) -> None:
        """Have a command carried out. If it is refused, that is a problem of the tags that led to it."""
        reply = self._carry_out(command, USER)
        if reply.is_refusal:
            for change in changes:
                self.problems[change.path] = f"{self._plant.read[change.path]} was not followed: {reply.lines[0]}"
