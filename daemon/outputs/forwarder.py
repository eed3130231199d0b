"""Store and forward: one thread an output follows the journal at its own pace, and never drops a record."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

from titerwatch.daemon.config import Config
from titerwatch.daemon.journal.history import History
from titerwatch.daemon.journal.records import Stream
from titerwatch.daemon.outputs.output import NotYetError, Output, OutputSettings, TryLaterError, WasEmptyError
from titerwatch.daemon.status import status

log = logging.getLogger(__name__)
BATCH = 5000
GATHER_SECONDS = 0.05  # lets a burst travel as one request
FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.25, 5.0
PULSE_SECONDS = 10.0


class Progress(NamedTuple):
    destination: str
    stream: Stream
    position: int
    refused: dict[int, str]


class Forwarder:
    def __init__(self, name: str, settings: OutputSettings, config: Config, report: Callable[[Progress], None]) -> None:
        self.name, self.settings, self._config, self._report = name, settings, config, report
        self.problem: str | None = None
        self.is_caught_up = False
        self.failing_since: float | None = None
        self._more, self._stopping, self.is_open = threading.Event(), threading.Event(), threading.Event()
        self._rewinds: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._next_pulse = 0.0

    def wake(self) -> None:
        self._more.set()

    def stop(self) -> None:
        """What is left gets one more try."""
        self._stopping.set()
        self._more.set()

    def rewind(self, position: int) -> None:
        """Send the results again from there, since their marks have been corrected."""
        if not self.settings.is_live and "results" in self.settings.streams:
            self._rewinds.put(position)
            self.wake()

    def run(self) -> None:
        with History.open(self._config.state) as journal, closing(self.settings.open()) as output:
            start = journal.last_id if self.settings.is_live else partial(journal.cursor, self.settings.destination)
            positions, pause = {stream: start(stream) for stream in self.settings.streams}, FIRST_RETRY_SECONDS
            self.is_open.set()
            while True:
                is_last = self._stopping.is_set()
                self._more.clear()
                try:
                    while self._send_batches(journal, output, positions):
                        pass
                except WasEmptyError as news:
                    log.info("%s: %s, and is sending it the whole journal", self.name, news)
                    for stream in positions:
                        positions[stream] = 0
                        self._report(Progress(self.settings.destination, stream, 0, {}))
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

    def _send_batches(self, journal: History, output: Output, positions: dict[Stream, int]) -> bool:
        """Send one batch of each stream, and say whether any was full."""
        while not self._rewinds.empty():
            positions["results"] = min(positions["results"], self._rewinds.get())
        full = False
        for stream, position in positions.items():
            if records := journal.after(stream, position, BATCH):
                if refused := output.send(records):
                    log.warning("%s refused %d record(s): %s", self.name, len(refused), next(iter(refused.values())))
                positions[stream] = records[-1].id
                if self._rewinds.empty():
                    self._report(Progress(self.settings.destination, stream, positions[stream], refused))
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
