"""How a live source hands measurements on: bounded in number and bytes, and the large ones as files."""

import os
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from titerwatch.drivers.sources.source import Arrival, Intake, Receipt

MAX_MESSAGES, MAX_BYTES = 256, 128 * 2**20
INLINE_BYTES = 2**20
RETRY_SECONDS = 1.0


class LiveSource:
    """A subclass writes `serve`, which is called again a second after it fails with OSError."""

    name = "live"  # stands in for a file's name

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._change, self._numbers = threading.Condition(), count()
        self._out: dict[str, int] = {}  # the size of each arrival that the daemon still has

    def serve(self) -> None:
        """Connect, report that all is well, and `put` measurements until `stopping` is set."""
        raise NotImplementedError

    def run(self, intake: Intake, taken: Mapping[str, str]) -> None:
        self.intake = intake
        with tempfile.TemporaryDirectory(prefix="titerwatch-") as self._spool:
            while not self.stopping.is_set():
                try:
                    self.serve()
                except OSError as error:
                    intake.report(str(error.strerror or error))
                    self.stopping.wait(RETRY_SECONDS)

    def has_room(self, wait_seconds: float = 0) -> bool:
        with self._change:
            return self._change.wait_for(
                lambda: len(self._out) < MAX_MESSAGES and sum(self._out.values()) < MAX_BYTES, wait_seconds
            )

    def put(self, parts: Sequence[bytes | memoryview]) -> Arrival:
        """Offer what these parts make up: a packet, or a file's content in any format that is read."""
        stamp, size, path = str(next(self._numbers)), sum(memoryview(part).nbytes for part in parts), b""
        if size > INLINE_BYTES:
            with Path(self._spool, stamp).open("wb") as file:
                file.writelines(parts)
            path = os.fsencode(file.name)
        with self._change:
            self._out[stamp] = size
        arrival = Arrival(
            self.name, stamp, path, size, time.time_ns(), "sent", content=b"" if path else b"".join(parts)
        )
        self.intake.offer(arrival)
        return arrival

    def done(self, arrival: Arrival, receipt: Receipt) -> None:
        with suppress(FileNotFoundError):
            if arrival.path:
                Path(os.fsdecode(arrival.path)).unlink()
        if receipt.cause:
            self.intake.lose(1, f"the latest {receipt.cause}")
        with self._change:
            del self._out[arrival.stamp]
            self._change.notify()

    def stop(self) -> None:
        self.stopping.set()
