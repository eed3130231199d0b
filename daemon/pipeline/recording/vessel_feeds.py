"""Follow the readings of each vessel that has a monitor, and raise the alarm `vessel` for those that have none."""

from collections.abc import Iterator, Sequence

from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.records import Held
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.book import AlarmBook
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.monitoring.turns import MOST_TURNS


class VesselFeeds:
    """A feed is the share of a source's readings that one monitor takes. Call within a transaction."""

    def __init__(self, config: Config, journal: Journal) -> None:
        self._store = journal.watching
        self._monitors = {
            source: [monitor for monitor in config.monitors.values() if source in monitor.sources]
            for source in config.sources
        }

    def latest(self, source: str, measurements: Sequence[Held]) -> Iterator[tuple[str, Held]]:
        """Yield each feed that has a sample among a source's measurements, with the last. The source's own is first."""
        takers = {monitor.feed(source): monitor for monitor in self._monitors[source] if monitor.vessel}
        for feed in (source, *takers):
            for held in reversed(measurements):
                if held.is_sample and (feed == source or takers[feed].takes(held.sample, held.metadata)):
                    yield feed, held
                    break

    def look_for_strays(self, source: str, measurements: Sequence[Held], alarms: AlarmBook) -> None:
        """Have the alarm stand from a sample that no monitor takes, until a whole round has been without one."""
        monitors, key = self._monitors[source], AlarmKey("vessel", source)
        if not all(monitor.vessel for monitor in monitors):
            return
        for held in (held for held in measurements if held.is_sample):
            time = min(held.acquired, held.stored)
            if not any(monitor.takes(held.sample, held.metadata) for monitor in monitors):
                vessels = ", ".join(dict.fromkeys(str(monitor.vessel) for monitor in monitors))
                alarms.raise_(key, time, f"{held.sample} in {held.file} gets no result, as it is of none of {vessels}")
                self._store.remember("strays", source, {"since": 0})
            elif key in alarms:
                since = self._store.recall("strays", source, dict[str, int]).get("since", 0) + 1
                self._store.remember("strays", source, {"since": since})
                if since >= max(MOST_TURNS, len(monitors)):
                    alarms.clear(key, time, "every sample is of a known vessel again")
