"""The campaign's simulated instruments. Each numbers its measurements, so that every one can be looked for."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.drivers.client import Client
from titerwatch.drivers.simulators.vaccine_line import ABSORBANCE_AXIS, absorbance_spectrum

SET_POINT, LIMITS = 5e5, {"low": 4e5, "high": 6e5}
HISTORY = 60  # the first readings are a minute apart and days old, so that every run learns the same drift limits
BASELINE = 50
EPISODES = (1.0, 1.08, 1.0, 0.75, 1.0, 0.92, 1.0, 1.25)  # shares of the set point, in turn
_TEXT = "nm\tAbsorbance\n" + "".join(f"{one:g}\t%.3f\n" for one in ABSORBANCE_AXIS)


def course(total: int, seed: list[int]) -> Iterator[tuple[Floats, int]]:
    """Yield each spectrum, and its time in nanoseconds. The titer drifts and breaches its limits, over and over."""
    rng, length, latest = np.random.default_rng(seed), min(max(total // 16, 30), 500), 0
    for number in range(total):
        share = EPISODES[max(number - HISTORY, 0) // length % len(EPISODES)]
        past = time.time_ns() - 3 * 86400 * 10**9
        latest = max(latest + 1000, time.time_ns()) if number >= HISTORY else latest + 60 * 10**9 if number else past
        yield absorbance_spectrum(SET_POINT * share, rng), latest


class Exporter:
    """Renames a file into its folder for each measurement. It writes on while the daemon cannot see that folder."""

    def __init__(self, folder: Path, total: int, seed: int) -> None:
        self.total, self.made, self._tidied = total, 0, 0
        self._folder, self._lock, self._course = folder, threading.Lock(), course(total, [seed, 0])
        folder.mkdir()

    def measure(self) -> None:
        values, time_ns = next(self._course)
        self.write(f"{self.made}.txt", (_TEXT % tuple(values.tolist())).encode(), time_ns)
        self.made += 1

    def write(self, name: str, content: bytes, time_ns: int) -> None:
        with self._lock:
            (staged := self._folder.with_name("staged")).write_bytes(content)
            os.utime(staged, ns=(time_ns, time_ns))
            staged.rename(self._folder / name)

    def move(self, name: str) -> None:
        with self._lock:
            self._folder = self._folder.rename(self._folder.with_name(name))

    def tidy(self, before: int) -> None:
        while self._tidied < before:
            with self._lock:
                (self._folder / f"{self._tidied}.txt").unlink()
            self._tidied += 1


class Sender:
    """Sends each measurement over ZeroMQ, again and again until it is answered."""

    def __init__(self, address: str, total: int, seed: int) -> None:
        self.total, self.made, self._course = total, 0, course(total, [seed, 1])
        self.client = Client(address, timeout_seconds=300, resend_seconds=0.5)

    def measure(self) -> None:
        values, time_ns = next(self._course)
        acquired = datetime.fromtimestamp(time_ns / 1e9, UTC)
        self.client.send_spectrum(ABSORBANCE_AXIS, values, sample=str(self.made), acquired=acquired)
        self.made += 1


class SerialMeter:
    """Answers each request on a serial line, which pyserial reaches over loopback. Its last channel has the number."""

    REFERENCE = np.full(len(ABSORBANCE_AXIS) + 1, 1e4)

    def __init__(self, seed: int) -> None:
        self._listener, self._rng = socket.create_server(("127.0.0.1", 0)), np.random.default_rng([seed, 2])
        self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
        self.is_plugged = True
        self.taken: set[int] = set()  # the daemon has asked for another since, and so had read these
        self.sent: set[int] = set()
        self._numbers = count()
        self._listener.settimeout(0.1)

    def serve(self, stopping: threading.Event) -> None:
        with self._listener:
            while not stopping.is_set():
                with suppress(OSError), self._listener.accept()[0] as line:
                    self._answer(line, stopping)

    def _answer(self, line: socket.socket, stopping: threading.Event) -> None:
        line.settimeout(None)
        last: set[int] = set()
        while self.is_plugged and line.recv(1) and not stopping.is_set():
            self.taken |= last
            last = {number := next(self._numbers)}
            self.sent |= last
            density = np.r_[absorbance_spectrum(SET_POINT, self._rng), number * 1e-6]
            line.sendall(",".join(map(str, (self.REFERENCE * 10**-density).tolist())).encode() + b"\n")

    @staticmethod
    def number_in(last_channel: bytes) -> int:
        return round(float(np.frombuffer(last_channel, "<f8")[0]) * 1e6)
