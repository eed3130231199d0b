"""A simulated STS spectrometer, at the level of the bytes on its line."""

import struct
from collections.abc import Callable

from titerwatch.core.arrays import Floats
from titerwatch.drivers.sources import ocean

PIXELS, FULL_SCALE = 1024, 16383
COEFFICIENTS = 340.0, 0.46, -1.5e-5, 0.0
UNKNOWN_MESSAGE = 2
_SIZES = {0x00000101: 16, 0x00180100: len(COEFFICIENTS)}  # of the serial number, and of the polynomial


class SimulatedSTS:
    def __init__(self, measure: Callable[[float], Floats], serial: str = "S00001") -> None:
        """`measure` gives each pixel's counts for an exposure in ms."""
        self._measure, self._serial, self._buffer, self.exposure_ms = measure, serial, bytearray(), 10.0

    def answer(self, received: bytes) -> bytes:
        self._buffer += received
        return b"".join(map(self._reply, iter(lambda: ocean.take_message(self._buffer), None)))

    def _reply(self, request: ocean.Message) -> bytes:
        flags = ocean.RESPONSE | ocean.ACKNOWLEDGED * bool(request.flags & ocean.ACKNOWLEDGE)
        reply = request._replace(data=b"", flags=flags)
        match request.kind:
            case ocean.SERIAL_NUMBER:
                return reply._replace(data=self._serial.encode()).encode()
            case _ if request.kind in _SIZES:
                return reply._replace(data=bytes([_SIZES[request.kind]])).encode()
            case ocean.COEFFICIENT:
                return reply._replace(data=struct.pack("<f", COEFFICIENTS[request.data[0]])).encode()
            case ocean.SPECTRUM:
                counts = self._measure(self.exposure_ms).round().clip(0, FULL_SCALE)
                return reply._replace(data=counts.astype("<u2").tobytes()).encode()
            case ocean.INTEGRATION_TIME:
                self.exposure_ms = int.from_bytes(request.data, "little") / 1000
                return reply.encode() if request.flags & ocean.ACKNOWLEDGE else b""
        return reply._replace(flags=ocean.RESPONSE | 8, error=UNKNOWN_MESSAGE).encode()
