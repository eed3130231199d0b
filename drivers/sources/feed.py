"""How a live source hands measurements on: bounded in number and bytes, and on disk if nobody would send them again."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from titerwatch.core.files import write_whole
from titerwatch.drivers.sources.source import Arrival, Intake, Receipt

MAX_MESSAGES, MAX_BYTES = 256, 128 * 2**20
RETRY_SECONDS = 1.0


class LiveSource:
    """A subclass writes `serve`, which is called again a second after it fails with OSError."""

    name = "live"  # stands in for a file's name
    inline_bytes = 0  # a message of up to this size is not spooled, since its sender repeats it until it is stored

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._change, self._numbers = threading.Condition(), count()
        self._out: dict[str, int] = {}  # the size of each arrival that the daemon still has

    def serve(self) -> None:
        """Connect, report that all is well, and `put` measurements until `stopping` is set."""
        raise NotImplementedError

    def run(self, intake: Intake, taken: Mapping[str, str]) -> None:
        self.intake = intake
        intake.spool.mkdir(parents=True, exist_ok=True)
        for file in sorted(intake.spool.iterdir()):
            if file.suffix == ".sent":
                self._offer(file.stem, file.stat().st_size, file)
            else:
                file.unlink()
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
        stamp, size = f"{time.time_ns()}-{next(self._numbers)}", sum(memoryview(part).nbytes for part in parts)
        if size <= self.inline_bytes:
            return self._offer(stamp, size, b"".join(parts))
        try:
            write_whole(file := self.intake.spool / f"{stamp}.sent", *parts, durable=False)
        except OSError as error:
            self.intake.lose(1, f"it could not be written to {self.intake.spool}: {error.strerror}")
            raise
        return self._offer(stamp, size, file)

    def _offer(self, stamp: str, size: int, held: Path | bytes) -> Arrival:
        with self._change:
            self._out[stamp] = size
        path, content = (os.fsencode(held), b"") if isinstance(held, Path) else (b"", held)
        self.intake.offer(
            arrival := Arrival(self.name, stamp, path, size, int(stamp.split("-")[0]), "sent", (), content)
        )
        return arrival

    def done(self, arrival: Arrival, receipt: Receipt) -> None:
        if arrival.path:
            Path(os.fsdecode(arrival.path)).unlink(missing_ok=True)
        if receipt.cause:
            self.intake.lose(1, f"the latest {receipt.cause}")
        with self._change:
            del self._out[arrival.stamp]
            self._change.notify()

    def stop(self) -> None:
        self.stopping.set()
