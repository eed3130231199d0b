"""The whole history of alarms, comments and changes, a page at a time. Times are in microseconds."""

import heapq
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from typing import Literal

import msgspec

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.monitoring.kinds import Priority
from titerwatch.daemon.report.change_words import in_words
from titerwatch.daemon.times import EVER

PAGE_ENTRIES = 100


class Filters(msgspec.Struct):
    """Which entries are wanted. An empty field lets all through."""

    show: Literal["", "alarms", "comments", "changes"] = ""
    subject: str = ""
    priority: Literal["", "high", "medium", "low"] = ""
    text: str = ""
    start: int = 0
    end: int = EVER
    skip: int = 0


class Entry(msgspec.Struct, kw_only=True):
    """An event of an alarm, or a change."""

    time: int
    subject: str
    what: str
    words: str
    user: str | None
    alarm: int | None = None
    priority: Priority | None = None


class HistoryPage(msgspec.Struct):
    """Some entries, the latest first."""

    entries: list[Entry]
    has_more: bool


def history(journal: JournalReader, filters: Filters) -> HistoryPage:
    """Return one page of the entries that pass the filters."""
    merged = heapq.merge(
        _alarm_entries(journal, filters), _change_entries(journal, filters), key=attrgetter("time"), reverse=True
    )
    wanted = (entry for entry in merged if _passes(entry, filters))
    entries = list(islice(wanted, max(filters.skip, 0), max(filters.skip, 0) + PAGE_ENTRIES + 1))
    return HistoryPage(entries[:PAGE_ENTRIES], has_more=len(entries) > PAGE_ENTRIES)


def _alarm_entries(journal: JournalReader, filters: Filters) -> Iterator[Entry]:
    """Yield the alarms' events of the wanted span, the latest first. A comment is an event that a person has made."""
    for event in journal.alarms.latest_first(filters.start, filters.end) if filters.show != "changes" else ():
        if event.user or filters.show != "comments":
            what = " ".join(filter(None, [event.analyte, event.kind, event.state]))
            yield Entry(
                time=event.time,
                subject=event.subject,
                what=what,
                words=event.message,
                user=event.user,
                alarm=event.alarm,
                priority=event.priority,
            )


def _change_entries(journal: JournalReader, filters: Filters) -> Iterator[Entry]:
    """Yield the audit log's entries of the wanted span, the latest first."""
    for change in journal.changes.latest_first(filters.start, filters.end) if filters.show in ("", "changes") else ():
        words = "; ".join(
            filter(None, [in_words(change).removeprefix(f"{change.kind}: "), change.detail.get("reason")])
        )
        yield Entry(time=change.time, subject=change.monitor, what=change.kind, words=words, user=change.user)


def _passes(entry: Entry, filters: Filters) -> bool:
    """Return whether an entry has the wanted subject, priority and text."""
    if filters.subject not in ("", entry.subject) or filters.priority not in ("", entry.priority):
        return False
    return filters.text.casefold() in f"{entry.what} {entry.words} {entry.user or ''} {entry.alarm or ''}".casefold()
