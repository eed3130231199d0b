"""Ocean's binary protocol, as the STS speaks it."""

import hashlib
import struct
import time
from collections.abc import Generator, Iterator
from itertools import count
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from titerwatch.drivers.sources.serial_port import Event, Port, Reading, SerialSettings

SERIAL_NUMBER, INTEGRATION_TIME, COEFFICIENT, SPECTRUM = 0x00000100, 0x00110010, 0x00180101, 0x00101000
RESPONSE, ACKNOWLEDGED, ACKNOWLEDGE, REFUSED = 1, 2, 4, 8 | 16
ATTEMPTS, MAX_PAYLOAD = 3, 2**16
_START, _END = b"\xc1\xc0", b"\xc5\xc4\xc3\xc2"
_HEADER = struct.Struct("<2sHHHII6xBB16sI")
_TRAILER = 16 + len(_END)


class Message(NamedTuple):
    kind: int
    data: bytes = b""
    flags: int = 0
    regarding: int = 0
    has_checksum: bool = False
    error: int = 0

    def encode(self) -> bytes:
        immediate, payload = (self.data, b"") if len(self.data) <= 16 else (b"", self.data)
        fields = self.flags, self.error, self.kind, self.regarding, self.has_checksum, len(immediate), immediate
        body = _HEADER.pack(_START, 0x1100, *fields, len(payload) + _TRAILER) + payload
        return body + (_checksum(body) if self.has_checksum else bytes(16)) + _END


def take_message(buffer: bytearray) -> Message | None:
    """Remove the first whole and sound message, and the noise before it."""
    while (start := buffer.find(_START)) >= 0:
        del buffer[:start]
        if len(buffer) < _HEADER.size:
            return None
        _, _, flags, error, kind, regarding, has_checksum, length, immediate, remaining = _HEADER.unpack_from(buffer)
        if _TRAILER <= remaining <= MAX_PAYLOAD and length <= 16 and has_checksum <= 1:
            if len(buffer) < (size := _HEADER.size + remaining):
                return None
            body, trailer = bytes(buffer[: size - _TRAILER]), buffer[size - _TRAILER : size]
            if trailer.endswith(_END) and (not has_checksum or trailer.startswith(_checksum(body))):
                del buffer[:size]
                return Message(
                    kind, immediate[:length] or body[_HEADER.size :], flags, regarding, bool(has_checksum), error
                )
        del buffer[:1]
    del buffer[:-1]
    return None


def _checksum(body: bytes) -> bytes:
    return hashlib.md5(body, usedforsecurity=False).digest()


class OceanSettings(SerialSettings):
    driver: Literal["ocean"]
    exposure_ms: float = Field(default=100.0, ge=0.01, le=85_000)
    checksum: bool = True
    full_scale: PositiveFloat | None = 16383

    def protocol(self, port: Port) -> Iterator[Event]:
        numbers = count(1)
        # At ten bits a byte, a slow line takes seconds over one spectrum.
        patience = self.timeout_seconds + self.exposure_ms / 1000 + 2200 * 10 / self.baud

        def ask(kind: int, data: bytes = b"", flags: int = 0) -> Generator[Event, None, bytes]:
            for _ in range(ATTEMPTS):
                port.buffer.clear()
                port.line.write((request := Message(kind, data, flags, next(numbers), self.checksum)).encode())
                deadline = time.monotonic() + patience
                while time.monotonic() < deadline:
                    port.fill()
                    while reply := take_message(port.buffer):
                        if reply.kind == kind and reply.regarding in (0, request.regarding):
                            if reply.flags & REFUSED:
                                raise OSError(
                                    f"the spectrometer refuses message {kind:#010x}, with error {reply.error}"
                                )
                            return reply.data
                    yield None
                yield "a spectrum was damaged on the line, or did not come" if kind == SPECTRUM else None
            raise OSError(f"no sound answer on {self.port}: check the cable, and that `baud` is {self.baud}")

        serial, coefficients = (yield from ask(SERIAL_NUMBER)).strip(b"\0").decode("latin-1"), []
        for power in range(4):
            coefficients.append(
                np.frombuffer((yield from ask(COEFFICIENT, bytes([power]))).ljust(4, b"\0"), "<f4", 1)[0]
            )
        facts, exposure = {"serial": serial, "exposure (ms)": f"{self.exposure_ms:g}"}, round(1000 * self.exposure_ms)
        while True:
            # Each time, since a spectrometer that has lost power for a moment is back at its default.
            yield from ask(INTEGRATION_TIME, struct.pack("<I", exposure), ACKNOWLEDGE)
            data = yield from ask(SPECTRUM)
            counts = np.frombuffer(data, "<u2", len(data) // 2).astype(float)
            yield Reading(counts, np.polyval(np.array(coefficients[::-1], float), np.arange(len(counts))), facts)
