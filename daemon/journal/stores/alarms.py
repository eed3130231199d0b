"""Alarms, as the events of their lives."""

from collections.abc import Iterator
from operator import attrgetter

import msgspec

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.journal.database import Database, select_all
from titerwatch.daemon.journal.records import Alarm
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.monitoring.kinds import KINDS, PRIORITIES


class AlarmStore:
    """An alarm's number is the id of the event that raised it."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, event: AlarmEvent) -> None:
        """Store an event under a new id."""
        self._db.insert("alarm_events", None, *msgspec.structs.astuple(event)[1:])

    def get(self, number: int) -> Alarm:
        """Return the life so far of the alarm with this number."""
        events = {event.state: event for event in self.select("WHERE alarm = ? ORDER BY id", number)}
        if (raised := events.get("raised")) is None:
            raise TiterwatchError(f"there is no alarm {number}; `titerwatch status` shows their numbers")
        cleared, acknowledged = events.get("cleared"), events.get("acknowledged")
        return Alarm(
            id=number,
            kind=raised.kind,
            subject=raised.subject,
            analyte=raised.analyte,
            source=raised.source,
            cause=raised.cause,
            priority=raised.priority,
            message=raised.message,
            raised=raised.time,
            cleared=cleared.time if cleared else None,
            acknowledged_by=acknowledged.user if acknowledged else None,
            comment=acknowledged.message if acknowledged else None,
            shelved_until=max(events.values(), key=attrgetter("id")).shelved_until,
        )

    def latest_events(self) -> list[AlarmEvent]:
        """Return the latest event about each thing that has ever had an alarm."""
        latest = "SELECT max(id) FROM alarm_events GROUP BY kind, subject, analyte, source"
        return self.select(f"WHERE id IN ({latest}) ORDER BY id")

    def open(self) -> list[Alarm]:
        """Return the alarms that stand, are shelved, or have cleared with nobody's acknowledgement, by priority."""
        latest = sorted(self.latest_events(), key=lambda event: PRIORITIES.index(event.priority))
        alarms = (self.get(event.alarm) for event in latest)
        return [alarm for alarm in alarms if not (alarm.cleared and alarm.acknowledged_by) or alarm.shelved_until]

    def raised_unless_cleared_before(self, time: int) -> list[AlarmEvent]:
        """Return the event that raised each alarm, oldest first, but for the alarms that were over by this time."""
        was_over = (
            "SELECT 1 FROM alarm_events AS later "
            "WHERE later.alarm = alarm_events.id AND later.state = 'cleared' AND later.time < ?"
        )
        return self.select(f"WHERE state = 'raised' AND NOT EXISTS ({was_over}) ORDER BY id", time)

    def times_raised(self, subject: str, analyte: str, start: int, end: int) -> list[int]:
        """Return when alarms on this subject and analyte were raised during the span."""
        query = (
            "SELECT time FROM alarm_events WHERE subject = ? AND analyte = ? "
            "AND state = 'raised' AND time BETWEEN ? AND ?"
        )
        return self._db.column(query, subject, analyte, start, end)

    def latest_first(self, start: int, end: int) -> Iterator[AlarmEvent]:
        """Yield the events of a span of time, going back from its end."""
        return self._events("WHERE time BETWEEN ? AND ? ORDER BY time DESC, id DESC", start, end)

    def select(self, clause: str, *parameters: object) -> list[AlarmEvent]:
        """Return the events that the SQL clause selects."""
        return list(self._events(clause, *parameters))

    def _events(self, clause: str, *parameters: object) -> Iterator[AlarmEvent]:
        """Yield the events that the SQL clause selects. Those of format 1 get the usual priority of their kind."""
        for row in self._db.execute(f"{select_all(AlarmEvent, 'alarm_events')} {clause}", parameters):
            event = AlarmEvent(*row)
            priority = event.priority or KINDS[event.kind].priority
            yield msgspec.structs.replace(event, active=bool(event.active), priority=priority)
