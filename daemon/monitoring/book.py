"""The life of alarms: each is raised once and cleared once. The book collects the events, for its owner to store."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import msgspec

from titerwatch.daemon.monitoring.causes import Finding, Inquiry
from titerwatch.daemon.monitoring.events import AlarmEvent, AlarmKey
from titerwatch.daemon.monitoring.kinds import KINDS, Priority

type PriorityOf = Callable[[AlarmKey], Priority]


def usual_priority(key: AlarmKey) -> Priority:
    """Return the priority of an alarm that the config gives none."""
    return KINDS[key.kind].priority


class AlarmBook:
    """Knows which alarms stand. Times are in microseconds."""

    def __init__(
        self,
        latest: Iterable[AlarmEvent] = (),
        messages: Mapping[AlarmKey, str] | None = None,
        priority_of: PriorityOf = usual_priority,
    ) -> None:
        """Go on from each alarm's latest event, and from the words that the standing ones were raised with."""
        self._latest = {event.key: event for event in latest}
        self._messages = dict(messages or {})
        self._priority_of = priority_of
        self._last_id = max((event.id for event in self._latest.values()), default=0)
        self._events: list[AlarmEvent] = []
        self._inquiries: list[tuple[int, AlarmKey, Inquiry]] = []

    @property
    def active(self) -> set[AlarmKey]:
        """Return the alarms that stand."""
        return set(self._messages)

    @property
    def has_events(self) -> bool:
        """Return whether any event has been added since they were last taken."""
        return bool(self._events)

    def __contains__(self, key: AlarmKey) -> bool:
        """Return whether the alarm stands."""
        return key in self._messages

    def standing(self, key: AlarmKey) -> str | None:
        """Return the alarm's message if it stands."""
        return self._messages.get(key)

    def raise_(
        self, key: AlarmKey, time: int, message: str, value: float | None = None, inquiry: Inquiry | None = None
    ) -> None:
        """Raise the alarm, unless it stands. An inquiry asks for a look at the spectra behind it."""
        if key in self._messages:
            return
        self._messages[key] = message
        number, before = self._last_id + 1, self._latest.get(key)
        event = AlarmEvent(
            id=number,
            **key._asdict(),
            state="raised",
            time=time,
            message=message,
            value=value,
            alarm=number,
            cause=KINDS[key.kind].cause,
            priority=self._priority_of(key),
            shelved_until=before.shelved_until if before else None,
        )
        self._add(event)
        if inquiry:
            self._inquiries.append((number, key, inquiry))

    def clear(self, key: AlarmKey, time: int, message: str, value: float | None = None) -> None:
        """Clear the alarm, if it stands."""
        if self._messages.pop(key, None) is not None:
            self._follow(key, time, state="cleared", message=message, value=value, active=False)

    def make_way(self, key: AlarmKey, time: int) -> None:
        """Clear the alarm for another fault of its kind, which it must not hide."""
        self.clear(key, time, "a new alarm takes its place")

    def reflect(self, key: AlarmKey, time: int, problem: str | None, cleared: str, is_news: bool = True) -> None:
        """Have the alarm stand while there is a problem. One that is news is raised anew if its words have changed."""
        if problem is None:
            self.clear(key, time, cleared)
            return
        if is_news and problem != self.standing(key):
            self.make_way(key, time)
        self.raise_(key, time, problem)

    def acknowledge(self, key: AlarmKey, time: int, user: str, comment: str) -> None:
        """Record that a person has seen the alarm."""
        self._follow(key, time, state="acknowledged", user=user, message=comment)

    def shelve(self, key: AlarmKey, time: int, user: str, comment: str, until: int) -> None:
        """Mute the alarm. Until then it is still recorded, however often it is raised, but nobody is told."""
        self._follow(key, time, state="shelved", user=user, message=comment, shelved_until=until)

    def unshelve(self, key: AlarmKey, time: int, why: str, user: str | None = None) -> None:
        """Take the alarm off the shelf. If it stands, people are told of it again, in its own words."""
        standing = self.standing(key)
        message = f"{standing} (off the shelf: {why})" if standing and user else standing or why
        self._follow(key, time, state="unshelved", message=message, user=user, shelved_until=None)

    def unshelve_due(self, time: int) -> None:
        """Take the alarms whose time is over off the shelf."""
        for key, event in list(self._latest.items()):
            if event.shelved_until and event.shelved_until <= time:
                self.unshelve(key, time, "its time on the shelf is over")

    def inquiries(self) -> list[tuple[int, AlarmKey, Inquiry]]:
        """Return the number, key and inquiry of each alarm that was just raised. Those that still stand come first."""
        if not self._inquiries:
            return []
        standing = {event.alarm for event in self._latest.values() if event.active}
        return sorted(self._inquiries, key=lambda item: item[0] not in standing)

    def take_events(self, findings: Mapping[int, Finding] | None = None) -> list[AlarmEvent]:
        """Return the events since the last call, with what was found about each alarm worked in."""
        events = [_explained(event, (findings or {}).get(event.alarm)) for event in self._events]
        for event in events:
            self._latest[event.key] = event
            if event.state == "raised" and event.key in self._messages:
                self._messages[event.key] = event.message
        self._events, self._inquiries = [], []
        return events

    def _follow(self, key: AlarmKey, time: int, **changes: object) -> None:
        """Add the next event of an alarm that was raised earlier."""
        fields = {"id": self._last_id + 1, "time": time, "value": None, "user": None} | changes
        self._add(msgspec.structs.replace(self._latest[key], **fields))

    def _add(self, event: AlarmEvent) -> None:
        """Add an event, later than its alarm's last whatever the reading's time: InfluxDB shows the latest point."""
        if (before := self._latest.get(event.key)) and event.time <= before.time:
            event = msgspec.structs.replace(event, time=before.time + 1)
        self._latest[event.key], self._last_id = event, event.id
        self._events.append(event)


class AlarmHandle(NamedTuple):
    """One alarm of a book, for the check that raises and clears it."""

    book: AlarmBook
    key: AlarmKey

    @property
    def stands(self) -> bool:
        """Return whether the alarm has been raised and not cleared since."""
        return self.key in self.book

    def raise_(self, time: int, message: str, value: float | None = None, inquiry: Inquiry | None = None) -> None:
        """Raise the alarm, unless it stands. Where a monitor has several sources, the message names the source."""
        if self.key.source:
            message = f"{self.key.source}: {message}"
        self.book.raise_(self.key, time, message, value, inquiry)

    def replace(self, time: int, message: str, value: float | None = None, inquiry: Inquiry | None = None) -> None:
        """Raise the alarm, in place of one that stands."""
        self.book.make_way(self.key, time)
        self.raise_(time, message, value, inquiry)

    def clear(self, time: int, message: str, value: float | None = None) -> None:
        """Clear the alarm, if it stands."""
        self.book.clear(self.key, time, message, value)


def _explained(event: AlarmEvent, finding: Finding | None) -> AlarmEvent:
    """Return the event with the finding's cause and, if it is the one that raised the alarm, its words."""
    if finding is None:
        return event
    message = f"{event.message}; {finding.words}" if event.state == "raised" and finding.words else event.message
    return msgspec.structs.replace(event, message=message, cause="instrument" if finding.faults else event.cause)
