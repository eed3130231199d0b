"""How a live source hands measurements on: bounded in number and bytes, and on disk if nobody would send them again."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from titerwatch.core.files import remove_file, write_whole
from titerwatch.drivers.sources.source import Arrival, Intake, Receipt

MAX_MESSAGES = 256  # that the daemon may have from one source at a time
MAX_BYTES = 128 * 2**20  # of those messages together
RETRY_SECONDS = 1.0
_SPOOLED_SUFFIX = ".sent"


def sample_name_now() -> str:
    """Return a name for a measurement that has none: the time in UTC to the millisecond, as 2027-01-02T103000.250."""
    now = datetime.now(UTC)
    return f"{now:%Y-%m-%dT%H%M%S}.{now.microsecond // 1000:03}"


class LiveSource:
    """The base of a source that gets its measurements from an instrument, and not from files.

    A subclass writes `serve`, which is called again a second after it fails with OSError. Each measurement is
    *spooled*: it waits in a file until the daemon has stored it, and so outlasts a restart.
    """

    name = "live"  # stands in for a file's name
    inline_bytes = 0  # a message of up to this size is not spooled, since its sender repeats it until it is stored

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._message_numbers = count()
        self._offered_sizes: dict[str, int] = {}  # by stamp, of each arrival that the daemon still has
        self._offered_changed = threading.Condition()

    def serve(self) -> None:
        """Connect, report that all is well, and `put` measurements until `stopping` is set."""
        raise NotImplementedError

    def run(self, intake: Intake, taken: Mapping[str, str]) -> None:
        """Offer what the last run has left in the spool, and then serve until stopped."""
        self.intake = intake
        intake.spool.mkdir(parents=True, exist_ok=True)
        for file in sorted(intake.spool.iterdir()):
            if file.suffix == _SPOOLED_SUFFIX:
                self._offer(file.stem, file.stat().st_size, path=os.fsencode(file))
            else:
                file.unlink()  # it was never written whole
        while not self.stopping.is_set():
            try:
                self.serve()
            except OSError as error:
                intake.report(str(error.strerror or error))
                self.stopping.wait(RETRY_SECONDS)

    def has_room(self, wait_seconds: float = 0) -> bool:
        """Return whether the daemon can take one more measurement, after waiting up to this long for room."""
        sizes = self._offered_sizes
        with self._offered_changed:
            return self._offered_changed.wait_for(
                lambda: len(sizes) < MAX_MESSAGES and sum(sizes.values()) < MAX_BYTES, wait_seconds
            )

    def put(self, parts: Sequence[bytes | memoryview]) -> Arrival:
        """Offer what these parts make up, and return its arrival: a packet, or a file's content in any known format."""
        stamp = f"{time.time_ns()}-{next(self._message_numbers)}"
        size = sum(memoryview(part).nbytes for part in parts)
        if size <= self.inline_bytes:
            return self._offer(stamp, size, content=b"".join(parts))
        file = self.intake.spool / f"{stamp}{_SPOOLED_SUFFIX}"
        try:
            write_whole(file, *parts, durable=False)
        except OSError as error:
            self.intake.lose(1, f"it could not be written to {self.intake.spool}: {error.strerror}")
            raise
        return self._offer(stamp, size, path=os.fsencode(file))

    def done(self, arrival: Arrival, receipt: Receipt) -> None:
        """Free an arrival's room and its spooled file. If it gave no measurement, count it as lost."""
        if arrival.path:
            remove_file(Path(os.fsdecode(arrival.path)))
        if receipt.cause:
            self.intake.lose(1, f"the latest {receipt.cause}")
        with self._offered_changed:
            del self._offered_sizes[arrival.stamp]
            self._offered_changed.notify()

    def stop(self) -> None:
        """Set `stopping`, so that `serve` and `run` return."""
        self.stopping.set()

    def _offer(self, stamp: str, size: int, path: bytes = b"", content: bytes = b"") -> Arrival:
        """Offer a message that is spooled at `path`, or else is `content`, and return its arrival."""
        with self._offered_changed:
            self._offered_sizes[stamp] = size
        received_ns = int(stamp.partition("-")[0])
        arrival = Arrival(self.name, stamp, path, size, modified_ns=received_ns, evidence="sent", content=content)
        self.intake.offer(arrival)
        return arrival
