"""Store and forward: one thread an output follows the journal at its own pace, and never drops a record."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from titerwatch.daemon.journal.reader import JournalReader
from titerwatch.daemon.journal.records import Stream
from titerwatch.daemon.outputs.output import Output, OutputSettings, TryLaterError, WasEmptyError

log = logging.getLogger(__name__)
BATCH = 5000
GATHER_SECONDS = 0.05  # lets a burst travel as one request
FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.25, 5.0
STREAMS: tuple[Stream, ...] = ("alarms", "results")  # an alarm never waits behind a backlog of results


class Progress(NamedTuple):
    destination: str
    stream: Stream
    position: int
    refused: dict[int, str]


class Forwarder:
    def __init__(self, name: str, settings: OutputSettings, state: Path, report: Callable[[Progress], None]) -> None:
        self.name, self.settings, self._state, self._report = name, settings, state, report
        self.problem: str | None = None
        self.is_caught_up = False
        self.failing_since: float | None = None
        self._more, self._stopping = threading.Event(), threading.Event()

    def wake(self) -> None:
        self._more.set()

    def stop(self) -> None:
        """What is left gets one more try."""
        self._stopping.set()
        self._more.set()

    def run(self) -> None:
        with JournalReader.open(self._state) as journal, closing(self.settings.open()) as output:
            positions = {stream: journal.cursor(self.settings.destination, stream) for stream in STREAMS}
            pause = FIRST_RETRY_SECONDS
            while True:
                is_last = self._stopping.is_set()
                self._more.clear()
                try:
                    while self._send_batches(journal, output, positions):
                        pass
                except WasEmptyError as news:
                    log.info("%s: %s, and is sending it the whole journal", self.name, news)
                    for stream in STREAMS:
                        positions[stream] = 0
                        self._report(Progress(self.settings.destination, stream, 0, {}))
                except TryLaterError as error:
                    self._note(str(error))
                    self.is_caught_up = False
                    self._stopping.wait(pause)
                    pause = min(2 * pause, MAX_RETRY_SECONDS)
                else:
                    pause, self.is_caught_up = FIRST_RETRY_SECONDS, True
                    if not self._stopping.is_set():
                        self._more.wait()
                    self._stopping.wait(GATHER_SECONDS)
                if is_last:
                    return

    def _send_batches(self, journal: JournalReader, output: Output, positions: dict[Stream, int]) -> bool:
        """Send one batch of each stream, and say whether either was full."""
        full = False
        for stream in STREAMS:
            if records := journal.after(stream, positions[stream], BATCH):
                if refused := output.send(records):
                    log.warning("%s refused %d record(s): %s", self.name, len(refused), next(iter(refused.values())))
                positions[stream] = records[-1].id
                self._report(Progress(self.settings.destination, stream, positions[stream], refused))
                self._note(None)
                full |= len(records) == BATCH
        return full

    def _note(self, problem: str | None) -> None:
        if problem != self.problem:
            log.log(logging.WARNING if problem else logging.INFO, "%s: %s", self.name, problem or "delivering again")
        self.problem = problem
        self.failing_since = (self.failing_since or time.monotonic()) if problem else None
