"""How other threads reach the daemon's loop, which alone touches the journal and the queues."""

import queue
import socket
from collections.abc import Callable
from contextlib import suppress


class Mailbox:
    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._bell, self._ringer = socket.socketpair()
        self._bell.setblocking(False)
        self._ringer.setblocking(False)

    def fileno(self) -> int:
        """Readable when there is mail."""
        return self._bell.fileno()

    def post(self, call: Callable[[], object]) -> None:
        self._calls.put(call)
        with suppress(OSError):  # full, so the loop is awake already; or closed, so it has ended
            self._ringer.send(b".")

    def deliver(self) -> None:
        with suppress(BlockingIOError):
            self._bell.recv(65536)
        for _ in range(self._calls.qsize()):
            self._calls.get()()

    def close(self) -> None:
        self._bell.close()
        self._ringer.close()
