"""Store and forward: one thread an output follows the journal at its own pace, and never drops a record."""

import logging
import queue
import threading
import time
from contextlib import closing
from functools import partial
from typing import NamedTuple

from titerwatch.daemon.config import Config
from titerwatch.daemon.journal.history import History
from titerwatch.daemon.journal.records import Stream
from titerwatch.daemon.journal.writer import Journal
from titerwatch.daemon.outputs.output import GoneError, NotYetError, Output, OutputSettings, TryLaterError
from titerwatch.daemon.status import status

log = logging.getLogger(__name__)
BATCH = 5000
GATHER_SECONDS = 0.05  # lets a burst travel as one request
FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.25, 5.0
PULSE_SECONDS = 10.0


class Progress(NamedTuple):
    stream: Stream
    position: int
    refused: dict[int, str]
    epoch: int


class Forwarder:
    def __init__(self, name: str, settings: OutputSettings, config: Config) -> None:
        self.name, self.settings, self._config = name, settings, config
        self.problem: str | None = None
        self.is_caught_up = False
        self.failing_since: float | None = None
        self._more, self._stopping, self.is_open = threading.Event(), threading.Event(), threading.Event()
        self._progress: queue.SimpleQueue[Progress] = queue.SimpleQueue()
        self._epoch = self._followed = 0  # counts rewinds; the second is the one that `_positions` are from
        self._next_pulse = 0.0

    def wake(self) -> None:
        self._more.set()

    def stop(self) -> None:
        """What is left gets one more try."""
        self._stopping.set()
        self._more.set()

    def rewind(self) -> None:
        """For the loop, once it has committed earlier cursors."""
        self._epoch += self.settings.keeps_results
        self.wake()

    def save_progress(self, journal: Journal) -> None:
        """For the loop, within a transaction. What was reported before a rewind must not undo it."""
        for one in (self._progress.get() for _ in range(self._progress.qsize())):
            if one.epoch == self._epoch:
                journal.save_progress(self.settings.destination, one.stream, one.position, one.refused)

    def run(self) -> None:
        with History.open(self._config.state) as journal, closing(self.settings.open()) as output:
            self._positions, pause = self._saved_positions(journal), FIRST_RETRY_SECONDS
            self.is_open.set()
            while True:
                is_last = self._stopping.is_set()
                self._more.clear()
                try:
                    self._catch_up(journal, output)
                except NotYetError:
                    self._stopping.wait(FIRST_RETRY_SECONDS)
                except TryLaterError as error:
                    self._note(str(error))
                    self.is_caught_up = False
                    self._stopping.wait(pause)
                    pause = min(2 * pause, MAX_RETRY_SECONDS)
                else:
                    pause, self.is_caught_up = FIRST_RETRY_SECONDS, True
                    if not self._stopping.is_set():
                        self._more.wait()
                    self._stopping.wait(GATHER_SECONDS * (not self.settings.is_live))
                if is_last:
                    return

    def _saved_positions(self, journal: History) -> dict[Stream, int]:
        start = journal.last_id if self.settings.is_live else partial(journal.cursor, self.settings.destination)
        return {stream: start(stream) for stream in self.settings.streams}

    def _catch_up(self, journal: History, output: Output) -> None:
        try:
            is_behind = self._send_batches(journal, output)
        except GoneError:
            for stream in self._positions:
                self._advance(stream, 0, {})
            if any(self._saved_positions(journal).values()):  # made now, a crash would leave it without its history
                raise NotYetError from None
            output.create()
            is_behind = self._send_batches(journal, output)
            log.info("%s had to be created, and is being sent the whole journal", self.name)
        while is_behind and not self._stopping.is_set():
            is_behind = self._send_batches(journal, output)

    def _advance(self, stream: Stream, position: int, refused: dict[int, str]) -> None:
        self._positions[stream] = position
        self._progress.put(Progress(stream, position, refused, self._followed))

    def _send_batches(self, journal: History, output: Output) -> bool:
        """Send one batch of each stream, and say whether any was full."""
        if self._followed != self._epoch:
            self._followed, self._positions = self._epoch, self._saved_positions(journal)
        full = False
        for stream, position in self._positions.items():
            if records := journal.after(stream, position, BATCH):
                if refused := output.send(records):
                    log.warning("%s refused %d record(s): %s", self.name, len(refused), next(iter(refused.values())))
                self._advance(stream, records[-1].id, refused)
                self._note(None)
                full |= len(records) == BATCH
        # Only the daemon's loop wakes this thread, so a pulse proves that the loop turns.
        if (
            self.settings.has_pulse
            and time.monotonic() > self._next_pulse
            and (report := status(self._config, journal))["running"]
        ):
            output.pulse(report)
            self._note(None)
            self._next_pulse = time.monotonic() + PULSE_SECONDS
        return full

    def _note(self, problem: str | None) -> None:
        if problem != self.problem:
            log.log(logging.WARNING if problem else logging.INFO, "%s: %s", self.name, problem or "delivering again")
        self.problem = problem
        self.failing_since = (self.failing_since or time.monotonic()) if problem else None
