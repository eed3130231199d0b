"""Raise an alarm when readings that are due do not come. Silence is timed on the monotonic clock."""

import math
import time
from collections.abc import Iterable
from typing import NamedTuple

from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.pipeline.recorder import Recorder
from titerwatch.daemon.times import SECOND, now, readable_time

FRESH_SECONDS = 1800.0  # for how long a value is current, where nothing says when the next one is due
SAVE_SECONDS = 10.0  # the most silence that a kill can make the daemon forget


class Expectation(NamedTuple):
    """Some sources, of which one must deliver a reading every so often."""

    key: AlarmKey
    sources: list[str]
    seconds: float


class Silence:
    """Times how long each source has been silent, and raises the alarm `silence` when that is too long.

    A monitor's `silence_seconds` says what is too long. Where it has none, each source's own rhythm does.
    """

    def __init__(self, config: Config, journal: JournalReader, recorder: Recorder) -> None:
        self._config, self._last_reading, self._monitoring = config, recorder.last_reading, recorder.monitoring
        self._store = journal.watching
        self._started = self._saved = time.monotonic()
        self._first_names = {source: journal.source_names().first(source) for source in config.sources}
        # When each source's silence began, for each monitor. That of earlier runs counts, or restarts would hide it.
        self._since: dict[str, dict[str, float]] = {}
        for name, monitor in config.monitors.items():
            earlier = self._store.recall("silence", name, dict[str, float])
            self._since[name] = {
                source: self._started - earlier.get(self._first_names[source], 0.0) for source in monitor.sources
            }

    def seconds(self, source: str) -> float:
        """Return the time since the source's last reading, or else how long the daemon has run."""
        return time.monotonic() - self._last_reading.get(source, self._started)

    def overdue_share(self, monitor: str) -> float:
        """Return how much of its patience the monitor has used up, for the source that is nearest to an alarm."""
        return max((self._share(expectation) for expectation in self._expectations(monitor)), default=0.0)

    def fresh_seconds(self, monitor: str) -> dict[str, float]:
        """Return, by source, the age up to which the monitor's latest value is current."""
        settings, rhythms = self._config.monitors[monitor], self._monitoring.rhythms
        return {
            source: settings.silence_seconds or rhythms[settings.feed(source)].patience() or FRESH_SECONDS
            for source in settings.sources
        }

    def update_alarms(self) -> None:
        """Raise and clear the alarms. One from an earlier run stands until a reading comes."""
        alarms, expected = self._monitoring.alarms, set[AlarmKey]()
        for monitor, settings in self._config.monitors.items():
            phase = self._monitoring.periods[monitor].at(now()).phase
            if is_quiet := settings.is_quiet(phase):
                self._since[monitor] = dict.fromkeys(self._since[monitor], time.monotonic())
            for expectation in self._expectations(monitor):
                expected.add(expectation.key)
                if is_quiet:
                    alarms.clear(expectation.key, now(), f"no reading is expected in the phase {phase}")
                elif self._share(expectation) > 1:
                    alarms.raise_(expectation.key, now(), self._message(expectation))
                elif self._last_reading.keys() & map(settings.feed, expectation.sources):
                    alarms.clear(expectation.key, now(), "readings are arriving again")
        for key in sorted(alarms.active - expected):
            if key.kind == "silence":
                alarms.clear(key, now(), "readings are no longer expected at a set pace")
        if time.monotonic() - self._saved > SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        """Store how long each source has been silent. Call within a transaction."""
        self._saved = time.monotonic()
        for monitor, sources in self._since.items():
            silences = {self._first_names[source]: self._silent_seconds(monitor, [source]) for source in sources}
            self._store.remember("silence", monitor, silences)

    def _expectations(self, monitor: str) -> list[Expectation]:
        """Return the readings that the monitor expects at present, by its setting and by its sources' rhythms."""
        settings, expectations = self._config.monitors[monitor], []
        watched_alone = list(settings.sources)
        if settings.silence_seconds:
            groups = self._sources_by_input(monitor)
            quietest = max(groups, key=lambda sources: self._silent_seconds(monitor, sources))
            expectations.append(Expectation(AlarmKey("silence", monitor), quietest, settings.silence_seconds))
            watched_alone = [source for group in groups if len(group) > 1 for source in group]
        for source in watched_alone:
            if patience := self._monitoring.rhythms[settings.feed(source)].patience():
                key = AlarmKey("silence", monitor, source=source if len(settings.sources) > 1 else "")
                expectations.append(Expectation(key, [source], max(patience, settings.silence_seconds or 0.0)))
        return expectations

    def _sources_by_input(self, monitor: str) -> list[list[str]]:
        """Return the monitor's sources, grouped by the input of its model that they feed."""
        sources = self._config.monitors[monitor].sources
        if len(self._monitoring.facts[monitor].inputs) < 2:
            return [list(sources)]
        return [[source for source in sources if sources[source] == name] for name in dict.fromkeys(sources.values())]

    def _silent_seconds(self, monitor: str, sources: Iterable[str]) -> float:
        """Return the seconds for which all these sources have been silent, since the monitor's last quiet phase."""
        since, feed = self._since[monitor], self._config.monitors[monitor].feed
        begins = (max(since[source], self._last_reading.get(feed(source), -math.inf)) for source in sources)
        return time.monotonic() - max(begins)

    def _share(self, expectation: Expectation) -> float:
        """Return the share of the expected time that has passed in silence. Above 1, a reading is overdue."""
        return self._silent_seconds(expectation.key.subject, expectation.sources) / expectation.seconds

    def _message(self, expectation: Expectation) -> str:
        """Return the alarm's message, which says when the last file was written if that is known."""
        feeds = list(map(self._config.monitors[expectation.key.subject].feed, expectation.sources))
        last = max(self._monitoring.rhythms[feed].written for feed in feeds)
        since = last or now() - math.floor(SECOND * self._silent_seconds(expectation.key.subject, expectation.sources))
        return f"no reading from {' or '.join(feeds)} for {expectation.seconds:g} s, since {readable_time(since)}"
