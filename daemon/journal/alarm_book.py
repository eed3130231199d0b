"""Between the alarm book and the journal: open the book, look for causes, and store its events."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.monitoring.book import AlarmBook, PriorityOf, usual_priority
from titerwatch.daemon.monitoring.causes import REAGENTS, Finding, Inquiry, diagnose
from titerwatch.daemon.monitoring.events import AlarmKey
from titerwatch.daemon.times import now

log = logging.getLogger(__name__)
DIAGNOSIS_SECONDS = 0.2  # of processor time in one commit; alarms beyond that go out with no hint
type NextStep = Callable[[AlarmKey], str | None]  # says what to do about an alarm, for the log


def read_book(journal: JournalReader, priority_of: PriorityOf) -> AlarmBook:
    """Return the book as the journal has it."""
    latest = journal.alarms.latest_events()
    messages = {event.key: journal.alarms.get(event.alarm).message for event in latest if event.active}
    return AlarmBook(latest, messages, priority_of)


@contextmanager
def open_book(
    journal: Journal, priority_of: PriorityOf = usual_priority, next_step: NextStep = lambda key: None
) -> Iterator[AlarmBook]:
    """Give the book to a command, and store what that adds. Call within a transaction."""
    book = read_book(journal, priority_of)
    yield book
    store_events(journal, book, next_step)


def store_events(journal: Journal, book: AlarmBook, next_step: NextStep) -> None:
    """Store and log the book's new events. Call within the transaction that stores their readings, and after those."""
    findings, deadline = {}, time.thread_time() + DIAGNOSIS_SECONDS
    for number, key, inquiry in book.inquiries():
        if time.thread_time() > deadline:
            break
        findings[number] = _finding(journal, key, inquiry)
    for event in book.take_events(findings):
        journal.alarms.add(msgspec.structs.replace(event, stored=now()))
        if event.state == "raised":
            words = ". ".join(filter(None, [event.message, next_step(event.key)]))
            log.warning("ALARM %s on %s (%s): %s", event.kind, event.subject, event.cause, words)
        elif event.state == "cleared":
            log.info("cleared %s on %s: %s", event.kind, event.subject, event.message)


def _finding(journal: JournalReader, key: AlarmKey, inquiry: Inquiry) -> Finding:
    """Return what the spectra say about an alarm. It is only a hint, so its failure costs nothing else."""
    if inquiry.is_of_reagents:
        return REAGENTS
    try:
        analyte = key.analyte or journal.watching.analytes(key.subject)[0]  # a monitor's classes share their spectra
        finding = diagnose(journal.watching.spectra_around(key.subject, analyte, inquiry))
    except Exception as error:
        log.warning("no cause could be found for %s on %s: %r", key.kind, key.subject, error)
        return Finding([], [])
    return finding._replace(faults=[]) if inquiry.is_out_of_range else finding
