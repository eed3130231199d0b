"""Store the process variables that the link reads. This runs in the daemon's loop."""

from collections.abc import Iterable

from titerwatch.daemon.config.plant import Input
from titerwatch.daemon.journal.stores.variables import REPEAT_SECONDS, VariablePoint, VariableStore
from titerwatch.daemon.plant.link.reports import TagReading
from titerwatch.daemon.times import SECOND, now

_REPEAT = REPEAT_SECONDS * SECOND


class VariableLog:
    """Stores each change of a variable, and a steady value now and then. Call it within a transaction."""

    def __init__(self, store: VariableStore, paths: Iterable[str]) -> None:
        self._store = store
        # Each variable's last point. What an earlier run knew does not hold any more.
        self._latest = {path: VariablePoint(store.last_time(*Input.at(path)[:2]), None) for path in paths}

    def is_news(self, reading: TagReading) -> bool:
        """Return whether a reading is of a variable, and changes it."""
        return reading.path in self._latest and reading.value != self._latest[reading.path].value

    def add(self, reading: TagReading) -> None:
        """Store a change at the time that the server gives for it, as far as that is plausible."""
        earliest = max(self._latest[reading.path].time, now() - _REPEAT)
        time = min(max(reading.stamp or now(), earliest), now())
        self._put(reading.path, VariablePoint(time, None if reading.value is None else float(reading.value)))

    def repeat_steady(self) -> None:
        """Store again each known value that has not changed for a while."""
        for path, point in self._latest.items():
            if point.value is not None and abs(now() - point.time) >= _REPEAT:
                self._put(path, point._replace(time=now()))

    def _put(self, path: str, point: VariablePoint) -> None:
        """Store a variable's latest point."""
        self._latest[path] = point
        self._store.add(*Input.at(path)[:2], point)
