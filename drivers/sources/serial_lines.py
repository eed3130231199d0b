"""Spectrometers that send each spectrum as one line of numbers."""

import re
import time
from collections.abc import Iterator
from typing import Literal

import fastnumbers
import numpy as np
from pydantic import Field

from titerwatch.core.arrays import Floats
from titerwatch.drivers.sources.serial_port import Event, Port, Reading, SerialSettings


class LineSettings(SerialSettings):
    driver: Literal["line"]
    baud: int = Field(default=115_200, gt=0)
    channels: int = Field(ge=1, le=100_000)
    separator: str = Field(default=",", min_length=1)
    terminator: str = Field(default="\n", min_length=1)
    prefix: str = ""  # lines that do not start with it are no spectra
    start: str = ""  # sent once, on connecting
    request: str = ""  # sent for each spectrum; without it, the instrument sends unasked

    @property
    def is_polled(self) -> bool:
        return bool(self.request)

    def protocol(self, port: Port) -> Iterator[Event]:
        port.line.write(self.start.encode())
        is_whole, fault = self.is_polled, "no line has come"  # listening can begin in the middle of one
        while True:
            deadline = time.monotonic() + self.timeout_seconds
            self._request(port)
            while True:
                if time.monotonic() > deadline:
                    raise OSError(f"no spectrum on {self.port} for {self.timeout_seconds:g} s: {fault}")
                line, end, rest = port.buffer.partition(self.terminator.encode())
                if not end:
                    port.fill()
                    yield None
                    continue
                port.buffer[:], text, was_whole, is_whole = rest, line.decode("latin-1").strip(), is_whole, True
                if (counts := self._counts(text)) is not None and (was_whole or self.prefix):
                    break
                if was_whole and text.startswith(self.prefix) and len(re.findall(r"\d+", text)) > self.channels // 4:
                    fault = f"a line is not {self.channels} numbers split by {self.separator!r}"
                    yield fault
                    self._request(port)
            fault = "no line has come"
            yield Reading(counts, None, {})

    def _request(self, port: Port) -> None:
        if self.is_polled:
            port.line.reset_input_buffer()  # or a stray line would make every later answer an old one
            port.buffer.clear()
            port.line.write(self.request.encode())

    def _counts(self, text: str) -> Floats | None:
        cells = text.removeprefix(self.prefix).strip(self.separator + " ").split(self.separator.strip() or None)
        if not text.startswith(self.prefix) or len(cells) != self.channels:
            return None
        counts = np.asarray(fastnumbers.try_array(cells, on_fail=np.nan), float)
        is_possible = np.isfinite(counts).all() and counts.max() <= (self.full_scale or np.inf)
        return counts if is_possible else None
