"""Store and forward: one thread an output follows the journal at its own pace, and never drops a record."""

import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from titerwatch.daemon.commands.next_steps import with_next_steps
from titerwatch.daemon.config.file import Config
from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Stream
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.outputs.output import MOST_AT_ONCE, GoneError, NotYetError, Output, OutputSettings, TryLaterError
from titerwatch.daemon.pipeline.threads import ThreadPlan
from titerwatch.daemon.status import status

log = logging.getLogger(__name__)
GATHER_SECONDS = 0.05  # lets a burst travel as one request
FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.25, 5.0
MAX_ASKED_SECONDS = 900.0  # the longest wait that a destination can ask for
PULSE_SECONDS = 10.0  # between two reports of the daemon's status, to an output that takes them
HANG_SECONDS = 10.0  # a delivery that has taken longer counts as failing, from when it began


class Forwarders:
    """The forwarders of all the config's outputs, as the loop sees them."""

    def __init__(self, config: Config, journal: Journal) -> None:
        self._journal = journal
        self._forwarders = [Forwarder(name, settings, config) for name, settings in config.outputs.named().items()]

    def __iter__(self) -> Iterator[Forwarder]:
        """Yield each output's forwarder."""
        return iter(self._forwarders)

    def threads(self) -> list[ThreadPlan]:
        """Return a thread for each output."""
        return [ThreadPlan(forwarder.name, forwarder.run, forwarder.stop) for forwarder in self._forwarders]

    @property
    def are_open(self) -> bool:
        """Whether each thread has opened its output, and knows where in the journal to begin."""
        return all(forwarder.is_open.is_set() for forwarder in self._forwarders)

    def wake(self) -> None:
        """Say that the journal may have new records."""
        for forwarder in self._forwarders:
            forwarder.wake()

    def rewind(self) -> None:
        """Have each output go back to the journal's cursors, once a command has committed earlier ones."""
        for forwarder in self._forwarders:
            forwarder.rewind()

    def save_progress(self) -> None:
        """Store how far each output has got. Call within a transaction."""
        for forwarder in self._forwarders:
            forwarder.save_progress(self._journal)


class Progress(NamedTuple):
    """How far a stream has been delivered, on its way from a forwarder's thread to the loop, which stores it."""

    stream: Stream
    position: int  # the id of the last record that was sent
    refused: dict[int, str]  # the cause, by id, of each record that the output will never take
    rewinds: int  # how many the thread had followed


class Failure(NamedTuple):
    """Why deliveries fail, and since when."""

    problem: str
    since: float  # on the monotonic clock


class Forwarder:
    """Sends the journal's records to one output. `run` is its thread; the other public methods are for the loop."""

    def __init__(self, name: str, settings: OutputSettings, config: Config) -> None:
        self.name, self.settings, self._config = name, settings, config
        self.is_open = threading.Event()
        self._more = threading.Event()  # the journal may have new records
        self._stopping = threading.Event()
        self._positions: dict[Stream, int] = {}  # the id of the last record that was sent
        self._noted_failure: Failure | None = None
        self._delivering_since: float | None = None
        self._has_sent_all = False
        self._progress: queue.SimpleQueue[Progress] = queue.SimpleQueue()
        self._resent: queue.SimpleQueue[int] = queue.SimpleQueue()  # refused alarm events that have now got through
        # The id of the last `resend` that was acted on, or 0. At first it is neither, so that a start counts as one.
        self._last_resend = -1
        self._rewinds_asked = 0  # counted by the loop
        self._rewinds_followed = 0  # by the thread, when it reads `_positions` anew
        self._next_pulse = 0.0

    @property
    def problem(self) -> str | None:
        """Why delivery fails, if it does."""
        failure = self._failure()
        return failure.problem if failure else None

    @property
    def failing_since(self) -> float | None:
        """When the first of the deliveries that have failed in a row began, on the monotonic clock."""
        failure = self._failure()
        return failure.since if failure else None

    @property
    def is_caught_up(self) -> bool:
        """Whether the last round delivered or set aside all that there was, and nothing has failed since."""
        return self._has_sent_all and self._failure() is None

    def _failure(self) -> Failure | None:
        """Return the present failure. A delivery that hangs cannot report itself, so it is worked out here."""
        noted, began = self._noted_failure, self._delivering_since
        if noted is None and began is not None and time.monotonic() - began > HANG_SECONDS:
            return Failure(f"a delivery has not ended after {HANG_SECONDS:g} s", began)
        return noted

    def wake(self) -> None:
        """Say that the journal may have new records."""
        self._more.set()

    def stop(self) -> None:
        """End the thread. What is left gets one more try."""
        self._stopping.set()
        self._more.set()

    def rewind(self) -> None:
        """Go back to the journal's cursors. For the loop, once it has committed earlier ones."""
        if self.settings.keeps_results:
            self._rewinds_asked += 1
        self.wake()

    def save_progress(self, journal: Journal) -> None:
        """Store how far delivery has got. For the loop, within a transaction."""
        destination = self.settings.destination
        for _ in range(self._progress.qsize()):
            progress = self._progress.get()
            if progress.rewinds == self._rewinds_asked:  # what was reported before a rewind must not undo it
                journal.deliveries.save_progress(destination, progress.stream, progress.position, progress.refused)
        for _ in range(self._resent.qsize()):
            journal.deliveries.drop_refused_alarm(destination, self._resent.get())

    def run(self) -> None:
        """Deliver new records whenever woken, and retry after a failure, until stopped."""
        with JournalReader.open(self._config.state) as journal, closing(self.settings.open(journal)) as output:
            self._positions = self._saved_positions(journal)
            pause = FIRST_RETRY_SECONDS
            self.is_open.set()
            while True:
                is_last = self._stopping.is_set()
                self._more.clear()
                try:
                    self._catch_up(journal, output)
                except NotYetError:
                    self._has_sent_all = False
                    self._stopping.wait(FIRST_RETRY_SECONDS)
                except TryLaterError as error:
                    self._has_sent_all = False
                    self._stopping.wait(max(pause, min(error.seconds, MAX_ASKED_SECONDS)))
                    pause = min(2 * pause, MAX_RETRY_SECONDS)
                else:
                    pause, self._has_sent_all = FIRST_RETRY_SECONDS, True
                    if not self._stopping.is_set():
                        self._more.wait()
                    if not self.settings.is_live:
                        self._stopping.wait(GATHER_SECONDS)
                if is_last:
                    return

    def _saved_positions(self, journal: JournalReader) -> dict[Stream, int]:
        """Return the last record of each stream that need not be sent."""
        streams = self.settings.streams
        if self.settings.is_live:
            return {stream: journal.deliveries.last_id(stream) for stream in streams}
        return {stream: journal.deliveries.cursor(self.settings.destination, stream) for stream in streams}

    def _catch_up(self, journal: JournalReader, output: Output) -> None:
        """Send batches until none is left, or the thread is to stop."""
        while True:
            with self._delivering():
                try:
                    is_behind = self._send_batches(journal, output)
                except GoneError:
                    is_behind = self._start_anew(journal, output)
            if not is_behind or self._stopping.is_set():
                return

    @contextmanager
    def _delivering(self) -> Iterator[None]:
        """Watch one round of delivery, and note how it ends."""
        self._delivering_since = began = time.monotonic()
        try:
            yield
        except TryLaterError as error:
            self._note(Failure(str(error), self._noted_failure.since if self._noted_failure else began))
            raise
        else:
            self._note(None)
        finally:
            self._delivering_since = None

    def _start_anew(self, journal: JournalReader, output: Output) -> bool:
        """Create a destination that is gone, send it the journal's first batches, and return whether more wait."""
        for stream in self._positions:
            self._advance(stream, 0, {})
        if any(self._saved_positions(journal).values()):  # made now, a crash would leave it without its history
            raise NotYetError
        output.create()
        is_behind = self._send_batches(journal, output)
        log.info("%s had no copy of the journal, and is being sent all of it", self.name)
        return is_behind

    def _advance(self, stream: Stream, position: int, refused: dict[int, str]) -> None:
        """Move on in a stream, and have the loop store that."""
        self._positions[stream] = position
        self._progress.put(Progress(stream, position, refused, self._rewinds_followed))

    def _send_batches(self, journal: JournalReader, output: Output) -> bool:
        """Send one batch of each stream, and return whether any was full."""
        if self._rewinds_followed != self._rewinds_asked:
            self._rewinds_followed = self._rewinds_asked
            self._positions = self._saved_positions(journal)
        output.prepare()
        is_full = False
        for stream, position in self._positions.items():
            if records := journal.deliveries.after(stream, position, MOST_AT_ONCE):
                if not self.settings.has_pulse:
                    records = with_next_steps(self._config, journal, records)
                if refused := output.send(records):
                    log.warning("%s refused %d record(s): %s", self.name, len(refused), next(iter(refused.values())))
                self._advance(stream, records[-1].id, refused)
                is_full |= len(records) == MOST_AT_ONCE
        if self.settings.is_notifier:
            self._resend_if_asked(journal, output)
        if self.settings.has_pulse and time.monotonic() > self._next_pulse:
            self._send_pulse(journal, output)
        return is_full

    def _send_pulse(self, journal: JournalReader, output: Output) -> None:
        """Send the daemon's status. Only the loop wakes this thread, so a pulse proves that the loop turns."""
        report = status(self._config, journal)
        if report.running:
            output.pulse(report)
            self._next_pulse = time.monotonic() + PULSE_SECONDS

    def _resend_if_asked(self, journal: JournalReader, output: Output) -> None:
        """Give each refused notice one more try after a `resend`. It stays set aside until it has got through."""
        resend = journal.changes.last("resend")
        number = resend.id if resend else 0
        if number != self._last_resend:
            self._last_resend = number
            for event in journal.deliveries.refused_alarms(self.settings.destination):
                if output.send_again(event):
                    self._resent.put(event.id)

    def _note(self, failure: Failure | None) -> None:
        """Remember how the last round ended, and log a change."""
        if failure and failure != self._noted_failure:
            log.warning("%s: %s", self.name, failure.problem)
        elif self._noted_failure and not failure:
            log.info("%s: delivering again", self.name)
        self._noted_failure = failure
