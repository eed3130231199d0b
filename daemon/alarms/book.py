"""Which alarms stand. Each is raised once and cleared once, in the caller's transaction."""

import logging

from titerwatch.daemon.journal.records import AlarmKey
from titerwatch.daemon.journal.writer import Journal

log = logging.getLogger(__name__)


class AlarmBook:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        states = journal.alarm_states()
        self.active = {event.key for event in states if event.state == "raised"}
        self._times = {event.key: event.time for event in states}

    def raise_(self, key: AlarmKey, time: int, message: str, value: float | None = None) -> None:
        if key not in self.active:
            self.active.add(key)
            self._add(key, "raised", time, message, value)
            log.warning("ALARM %s on %s: %s", key.kind, key.subject, message)

    def clear(self, key: AlarmKey, time: int, message: str, value: float | None = None) -> None:
        if key in self.active:
            self.active.remove(key)
            self._add(key, "cleared", time, message, value)
            log.info("cleared %s on %s: %s", key.kind, key.subject, message)

    def _add(self, key: AlarmKey, state: str, time: int, message: str, value: float | None) -> None:
        """An alarm's times only rise, whatever its readings' do: in InfluxDB, the latest point is its state."""
        self._times[key] = max(time, self._times.get(key, -1) + 1)
        self._journal.add_alarm_event(key, state, self._times[key], message, value)
