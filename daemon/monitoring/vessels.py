"""Give drift limits of their own to the vessels that take turns in a series under their own sample names.

Each may have its own level. Under shared limits, those differences would pass for noise, and hide a drift.
"""

from collections.abc import Iterator

from titerwatch.core.samples.vessels import vessel_in
from titerwatch.daemon.monitoring.book import AlarmHandle
from titerwatch.daemon.monitoring.drift import DriftMemory, DriftWatch
from titerwatch.daemon.monitoring.rules import Rules
from titerwatch.daemon.monitoring.set_points import SetPoint
from titerwatch.daemon.monitoring.turns import Turns

MOST_KEPT = 64  # vessels; beyond that, the limits of the one that was set up first and is no longer read are dropped


class VesselWatches:
    """The drift watches of one series: one that all its readings share, and one for each named vessel."""

    def __init__(self, rules: Rules, shared: DriftWatch, memories: dict[str, DriftMemory]) -> None:
        """`memories` are by vessel, and are kept up to date."""
        self.shared = shared
        self.dropped: list[str] = []  # vessels whose stored history the caller is to delete
        self._rules, self._memories = rules, memories
        self._by_vessel = {vessel: self._watch_of(vessel) for vessel in memories}

    def __iter__(self) -> Iterator[DriftWatch]:
        """Yield every watch."""
        return (watch for _, watch in self.named())

    def named(self) -> list[tuple[str, DriftWatch]]:
        """Return every watch with its vessel's name, which is empty for the shared one."""
        return [("", self.shared), *self._by_vessel.items()]

    def for_latest(self, turns: Turns, set_point: SetPoint, time: int) -> list[DriftWatch]:
        """Return the watches that the latest reading goes to. The shared one serves until a vessel has limits."""
        vessel = turns.named_vessel if self._rules.drift.target != "course" else ""
        if not (vessel or self._by_vessel):
            return [self.shared]
        self._release(turns, time)
        if turns.samples.name in self._by_vessel:
            vessel = turns.samples.name
        if not vessel:
            return [self.shared]
        own = self._by_vessel.get(vessel) or self._set_up(vessel, set_point)
        if self.shared.alarm.stands and not own.chart.limits:  # it would learn that drift as normal
            return [self.shared]
        has_taken_over = any(watch.chart.limits for watch in self._by_vessel.values())
        return [own] if has_taken_over and not self.shared.alarm.stands else [own, self.shared]

    def _set_up(self, vessel: str, set_point: SetPoint) -> DriftWatch:
        """Return a new watch for a vessel."""
        self._memories[vessel] = DriftMemory()
        watch = self._by_vessel[vessel] = self._watch_of(vessel)
        watch.aim(set_point)
        return watch

    def _watch_of(self, vessel: str) -> DriftWatch:
        """Return the watch that goes on from a vessel's memory, as yet with no limits."""
        book, key = self.shared.alarm
        alarm = AlarmHandle(book, key._replace(source=vessel_in(key.source, vessel)))
        return DriftWatch(self._rules.drift, alarm, self._memories[vessel])

    def _release(self, turns: Turns, time: int) -> None:
        """Clear the alarms of the vessels that are no longer read. Keep their limits, for when they return."""
        for vessel in [vessel for vessel in self._by_vessel if vessel not in turns.samples]:
            watch = self._by_vessel[vessel]
            if watch.alarm.stands:
                watch.rest(time, f"{vessel} is no longer read")
            if not watch.chart.limits or len(self._by_vessel) > MOST_KEPT:
                del self._by_vessel[vessel], self._memories[vessel]
                self.dropped.append(vessel)
