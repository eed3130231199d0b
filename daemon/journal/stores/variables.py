"""Process variables, such as a temperature, as the control system gave them. Times are in microseconds."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from titerwatch.daemon.journal.database import Database
from titerwatch.daemon.journal.stores.trends import MAX_POINTS, SPANS
from titerwatch.daemon.times import DAY, EVER, SECOND

# A steady value is stored again this often. So one that is much older is from before a kill, and no longer holds.
REPEAT_SECONDS = 30
HOLD = (REPEAT_SECONDS + 5) * SECOND
PRUNE_STEP = 5000  # rows
_OF_VARIABLE = "FROM variables WHERE monitor = ? AND name = ? AND time BETWEEN ? AND ?"


class VariablePoint(NamedTuple):
    """A variable's value from some time on."""

    time: int
    value: float | None  # None while it is unknown: its tag is not good, or the link is down


class VariableStore:
    """Each variable's history. It is outside the audit chain, which covers the copy that each result has."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, monitor: str, name: str, point: VariablePoint) -> None:
        """Store a variable's value."""
        self._db.insert("variables", monitor, name, *point)

    def as_of(self, monitor: str, names: Iterable[str], time: int) -> dict[str, float]:
        """Return the value that each of these variables had at that time, leaving out those that were unknown."""
        return {name: value for name in names if (value := self._value_at(monitor, name, time)) is not None}

    def between(self, monitor: str, name: str, start: int, end: int) -> list[VariablePoint]:
        """Return a variable's points in a span of time. Of many, it is the values at evenly spaced times."""
        span = monitor, name, start - HOLD, end  # with the point that holds at its start
        rows = self._db.execute(f"SELECT time, value {_OF_VARIABLE} ORDER BY time, rowid LIMIT {MAX_POINTS + 1}", span)
        points = list(map(VariablePoint._make, rows))
        if len(points) <= MAX_POINTS:
            return list(_with_lapses(points))
        first, last = points[0].time, self._db.value(f"SELECT max(time) {_OF_VARIABLE}", *span)
        times = (first + (last - first) * step // SPANS for step in range(SPANS + 1))
        return [VariablePoint(time, self._value_at(monitor, name, time)) for time in times]

    def last_time(self, monitor: str, name: str) -> int:
        """Return the time of a variable's latest point, or 0."""
        return int(self._db.value(f"SELECT max(time) {_OF_VARIABLE}", monitor, name, 0, EVER) or 0)

    def prune(self, before: int) -> None:
        """Remove some of the values from before the day on which this measurement was stored."""
        oldest = f"SELECT rowid FROM variables ORDER BY rowid LIMIT {PRUNE_STEP}"
        start = f"SELECT day * {DAY} FROM days WHERE measurement <= ? ORDER BY measurement DESC LIMIT 1"
        self._db.execute(f"DELETE FROM variables WHERE rowid IN ({oldest}) AND time < ({start})", [before])

    def _value_at(self, monitor: str, name: str, time: int) -> float | None:
        """Return one variable's value at that time, or None if it was unknown."""
        query = f"SELECT value {_OF_VARIABLE} ORDER BY time DESC, rowid DESC LIMIT 1"
        value: float | None = self._db.value(query, monitor, name, time - HOLD, time)
        return value


def _with_lapses(points: list[VariablePoint]) -> Iterator[VariablePoint]:
    """Yield the points, and one with no value wherever the last had lapsed before the next came."""
    for index, point in enumerate(points):
        if index and point.time - points[index - 1].time > HOLD:
            yield VariablePoint(points[index - 1].time + HOLD, None)
        yield point
