"""Alarm events as one message for a person."""

import socket
from collections.abc import Sequence
from typing import Any, NamedTuple

from titerwatch.daemon.journal.records import AlarmEvent, Record, now, readable_time
from titerwatch.daemon.outputs.output import NotYetError

HISTORICAL_AFTER = 15 * 60 * 10**6
SETTLE, MAX_SETTLE = 3 * 10**6, 300 * 10**6  # for a backlog's alarms to end, so that it gives one summary
MAX_LINES = 20


class Notice(NamedTuple):
    title: str
    text: str
    historical: bool
    events: list[dict[str, Any]]


def notice_of(records: Sequence[Record]) -> Notice | None:
    """None if nobody need be told, as of an acknowledgement or a shelved alarm."""
    events = [one for one in records if isinstance(one, AlarmEvent) and _is_news(one)]
    if not events:
        return None
    old = [one for one in events if now() - one.time > HISTORICAL_AFTER]
    if len(old) == len(events) and now() - old[-1].stored < SETTLE and now() - old[0].stored < MAX_SETTLE:
        raise NotYetError
    fresh = [one for one in events if now() - one.time <= HISTORICAL_AFTER]
    lines = [_line(one) for one in sorted(fresh, key=lambda one: not one.active)]
    if old:
        standing = [one for one in {one.key: one for one in events}.values() if one.active and one not in fresh]
        span = f"from {readable_time(min(one.time for one in old))} to {readable_time(max(one.time for one in old))}"
        raised = f"{sum(one.active for one in old)} alarms were raised, of which {len(standing)} still stand"
        lines.append(f"Historical, {span}: {raised}, and {sum(not one.active for one in old)} cleared.")
        lines += map(_line, sorted(old, key=lambda one: one not in standing))
    first = max(fresh, key=lambda one: one.active, default=None)
    title = (
        f"{'ALARM' if first.active else 'Cleared'}: {first.kind} on {first.subject}" if first else "Historical alarms"
    )
    text = "\n".join(lines[:MAX_LINES] + [f"And {len(lines) - MAX_LINES} more."] * (len(lines) > MAX_LINES))
    return Notice(f"{title} ({socket.gethostname()})", text, not fresh, [one.public() for one in events[-100:]])


def _is_news(event: AlarmEvent) -> bool:
    return (event.state in ("raised", "cleared") and not event.shelved_until) or (
        event.state == "unshelved" and event.active
    )


def _line(event: AlarmEvent) -> str:
    if event.active:
        return (
            f"Alarm {event.alarm}, {event.subject}, {readable_time(event.time)}: "
            f"{event.message}. Suspect the {event.cause}."
        )
    return f"Alarm {event.alarm} has cleared, {event.subject}, {readable_time(event.time)}: {event.message}."
