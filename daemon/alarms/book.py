"""Which alarms stand. Each is raised once and cleared once, in the caller's transaction."""

import logging

from titerwatch.daemon.journal.records import AlarmKey
from titerwatch.daemon.journal.writer import Journal

log = logging.getLogger(__name__)


class AlarmBook:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.active = {event.key for event in journal.active_alarms()}

    def raise_(self, key: AlarmKey, time: int, message: str, value: float | None = None) -> None:
        if key not in self.active:
            self.active.add(key)
            self._journal.add_alarm_event(key, "raised", time, message, value)
            log.warning("ALARM %s on %s: %s", key.kind, key.subject, message)

    def clear(self, key: AlarmKey, time: int, message: str, value: float | None = None) -> None:
        if key in self.active:
            self.active.remove(key)
            self._journal.add_alarm_event(key, "cleared", time, message, value)
            log.info("cleared %s on %s: %s", key.kind, key.subject, message)
