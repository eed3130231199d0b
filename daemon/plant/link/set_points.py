"""Declare a planned step when a set point's tag changes. This runs in the daemon's loop."""

from collections.abc import Iterable

import msgspec

from titerwatch.daemon.commands.inbox import Submit
from titerwatch.daemon.commands.requests import SetPoint
from titerwatch.daemon.config.plant import SET_POINT, Input, Plant
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.plant.link.events import USER
from titerwatch.daemon.plant.link.reports import TagReading
from titerwatch.daemon.times import MINUTE, now

LEAST_STEP = 0.005  # of the level; a set point that only jitters must not keep the drift chart resting
PAUSE = MINUTE  # between two steps of one tag, so that a ramp does not flood the audit log


class _Level(msgspec.Struct):
    """The set point that a tag was last taken to hold, and from when."""

    value: float | None = None  # None if it has never held one
    since: int = 0


class SetPointTags:
    """Follows the tags that hold set points. Their levels are kept in the journal, so an outage hides no step."""

    def __init__(self, plant: Plant, journal: Journal, carry_out: Submit) -> None:
        self._node_ids = {path: tag for path, tag in plant.read.items() if Input.at(path).name == SET_POINT}
        self._journal, self._carry_out = journal, carry_out
        self._keys = {path: plant.memory_key(path) for path in self._node_ids}
        self._levels = {path: journal.watching.recall("tag", key, _Level) for path, key in self._keys.items()}
        self._waiting: dict[str, _Level] = {}  # by path: a change that is not yet declared
        self._declared: dict[str, int] = {}  # by path: when its last step was
        self.problems: dict[str, str] = {}  # by path: why its last step was refused

    @property
    def due(self) -> list[str]:
        """The paths whose change has waited for long enough."""
        return [path for path in self._waiting if abs(now() - self._declared.get(path, 0)) >= PAUSE]

    def take(self, readings: Iterable[TagReading]) -> None:
        """Note the readings that are changes, and declare those that are due. Call outside a transaction."""
        for reading in readings:
            # A loop that is off, and a server that is starting, show zero.
            if reading.path in self._levels and reading.value:
                self._note(reading, float(reading.value))
        for path in self.due:
            level = self._waiting.pop(path)
            if self._levels[path].value is None or self._declare(path, level):  # a first sight is no step
                self._levels[path] = level
                with self._journal.transaction():
                    self._journal.watching.remember("tag", self._keys[path], level)

    def _note(self, reading: TagReading, value: float) -> None:
        """Have a tag's value wait as a change, if it is far enough from the last level."""
        last = self._levels[reading.path]
        if last.value is not None and abs(value - last.value) < LEAST_STEP * abs(last.value):
            self._waiting.pop(reading.path, None)
            self.problems.pop(reading.path, None)
        else:
            self._waiting[reading.path] = _Level(value, reading.time_after(last.since))

    def _declare(self, path: str, level: _Level) -> bool:
        """Declare a step, and return whether it was taken."""
        monitor, _, analyte = Input.at(path)
        reason = f"{self._node_ids[path]} has changed"
        reply = self._carry_out(SetPoint(analyte, reason, level.value, time=level.since, monitors=[monitor]), USER)
        self._declared[path] = now()
        self.problems.pop(path, None)
        if reply.is_refusal:
            self.problems[path] = f"{self._node_ids[path]} was not followed: {reply.lines[0]}"
        return not reply.is_refusal
