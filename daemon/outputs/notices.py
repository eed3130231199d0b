"""Word alarm events as one message for a person."""

import socket
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from titerwatch.daemon.journal.records import Record
from titerwatch.daemon.monitoring.events import AlarmEvent
from titerwatch.daemon.monitoring.kinds import PRIORITIES
from titerwatch.daemon.times import SECOND, now, readable_time

HISTORICAL_AFTER = 15 * 60 * SECOND  # an older event is summarised as history
# So that a backlog gives one summary, its notice waits for a pause in its alarms, though not for ever.
SETTLING_PAUSE = 3 * SECOND
MAX_SETTLING = 300 * SECOND
MAX_LINES = 20  # of a notice's text
MAX_EVENTS = 100  # that go with it
MAX_MESSAGE = 1000  # characters of an alarm's message, which can quote a sample's name of any length


class Notice(NamedTuple):
    """One message about some alarm events."""

    title: str
    text: str
    historical: bool  # none of its events is fresh
    events: list[AlarmEvent]  # for programs that read it


def news_in(records: Sequence[Record]) -> list[AlarmEvent]:
    """Return the events that people are told of, which leaves out acknowledgements and shelved alarms."""
    return [record for record in records if isinstance(record, AlarmEvent) and _is_news(record)]


def is_settling(events: Sequence[AlarmEvent]) -> bool:
    """Return whether these are the alarms of a backlog that is still being worked off."""
    if not events or not all(map(_is_historical, events)):
        return False
    return now() - events[-1].stored < SETTLING_PAUSE and now() - events[0].stored < MAX_SETTLING


def notice_of(events: Sequence[AlarmEvent]) -> Notice:
    """Return the notice of some events: a line for each, the most urgent first, and a summary of the old ones."""
    events = [_shortened(event) for event in events]
    fresh = sorted((event for event in events if not _is_historical(event)), key=_urgency)
    return Notice(
        title=_titled(_headline(fresh[0]) if fresh else "Historical alarms"),
        text=_text([*map(_line, fresh), *_history_lines(events)]),
        historical=not fresh,
        events=events[-MAX_EVENTS:],
    )


def brief_notice_of(events: Sequence[AlarmEvent]) -> Notice:
    """Return a short notice that quotes no message, for when the full one does not get through."""
    raised = [event for event in events if event.active]
    first = raised[0] if raised else events[0]
    text = (
        f"{len(raised)} alarm(s) were raised and {len(events) - len(raised)} cleared, but their notice was not "
        f"accepted. See alarm {first.alarm} on the page, or with `titerwatch alarms`."
    )
    return Notice(_titled(_headline(first)), text, historical=all(map(_is_historical, events)), events=[])


def repeated_notice_of(event: AlarmEvent) -> Notice:
    """Return the notice of an event that was set aside. It says that it is late, since later ones have overtaken it."""
    event = _shortened(event)
    text = f"This notice is late, and may be out of date.\n{_line(event)}"
    return Notice(_titled(f"Sent again: alarm {event.alarm}"), text, historical=True, events=[event])


def _history_lines(events: Sequence[AlarmEvent]) -> list[str]:
    """Return a summary of the events that are old, if any are, and a line for each. Standing alarms come first."""
    old = [event for event in events if _is_historical(event)]
    if not old:
        return []
    latest = {event.key: event.id for event in events}
    standing = {event.id for event in old if event.active and latest[event.key] == event.id}
    raised = sum(event.active for event in old)
    times = [event.time for event in old]
    summary = (
        f"Historical, from {readable_time(min(times))} to {readable_time(max(times))}: {raised} alarms were "
        f"raised, of which {len(standing)} still stand, and {len(old) - raised} cleared."
    )
    return [summary, *map(_line, sorted(old, key=lambda event: event.id not in standing))]


def _urgency(event: AlarmEvent) -> tuple[bool, int]:
    """Return what sorts raised alarms before cleared ones, and each by priority."""
    return not event.active, PRIORITIES.index(event.priority)


def _is_news(event: AlarmEvent) -> bool:
    """Return whether people are told of this event."""
    if event.state == "unshelved":
        return event.active
    return event.state in ("raised", "cleared") and not event.shelved_until


def _is_historical(event: AlarmEvent) -> bool:
    """Return whether the event is too old to pass for the present."""
    return now() - event.time > HISTORICAL_AFTER


def _shortened(event: AlarmEvent) -> AlarmEvent:
    """Return the event with the middle cut out of a long message."""
    if len(event.message) <= MAX_MESSAGE:
        return event
    half = MAX_MESSAGE // 2
    return msgspec.structs.replace(event, message=f"{event.message[:half]}…{event.message[-half:]}")


def _headline(event: AlarmEvent) -> str:
    """Return what has happened, in a few words."""
    return f"{'ALARM' if event.active else 'Cleared'}: {event.kind} on {event.subject}"


def _titled(headline: str) -> str:
    """Return a title that says which computer it comes from."""
    return f"{headline} ({socket.gethostname()})"


def _text(lines: list[str]) -> str:
    """Return the first lines, and a count of the rest."""
    if len(lines) > MAX_LINES:
        lines = [*lines[:MAX_LINES], f"And {len(lines) - MAX_LINES} more."]
    return "\n".join(lines)


def _line(event: AlarmEvent) -> str:
    """Return an event as a sentence or two."""
    where_and_when = f"{event.subject}, {readable_time(event.time)}"
    if event.active:
        advice = f"Its priority is {event.priority}. Suspect the {event.cause}."
        return f"Alarm {event.alarm}, {where_and_when}: {event.message}. {advice}"
    return f"Alarm {event.alarm} has cleared, {where_and_when}: {event.message}."
