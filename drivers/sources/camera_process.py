"""The process that holds a camera's drivers, and sends each set of four frames to the daemon."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pymmcore_plus import CMMCorePlus

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.slim.field import FRAMES
from titerwatch.drivers.client import Client
from titerwatch.drivers.sources.camera import CameraSettings, Modulator

MAX_WAITING_FIELDS = 4
Fields = Iterator[tuple[list[Any], int]]  # each set of frames, and how many were dropped before it


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the daemon decides who stops
    settings = CameraSettings.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_daemon, daemon=True).start()
    core = CMMCorePlus(adapter_paths=[str(settings.adapters)] if settings.adapters else ())
    core.setCircularBufferMemoryFootprint(settings.buffer_mb)
    core.loadSystemConfiguration(str(settings.config))
    if settings.exposure_ms:
        core.setExposure(settings.exposure_ms)
    client = Client(sys.argv[1])
    fields = _stepped(core, settings.modulator, settings.interval_seconds) if settings.modulator else _running(core)
    for frames, dropped in fields:
        client.skip(dropped)
        with suppress(TiterwatchError):  # the daemon has counted and reported it
            client.send_frames(frames, sample=f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}"[:-3])


def _stepped(core: CMMCorePlus, modulator: Modulator, interval_seconds: float) -> Fields:
    """The next field is taken only when the last is stored, so none is lost."""
    while True:
        due, frames = time.monotonic() + interval_seconds, []
        for value in modulator.values:
            core.setProperty(modulator.device, modulator.property, value)
            core.waitForDevice(modulator.device)
            frames.append(core.snap())
        yield frames, 0
        time.sleep(max(0, due - time.monotonic()))


def _running(core: CMMCorePlus) -> Fields:
    """Only whole sets are dropped, so that each frame keeps its shift. A full buffer ends the process."""
    core.startSequenceAcquisition(2**31 - 1, 0, True)
    while core.isSequenceRunning() and not core.isBufferOverflowed():
        if (waiting := core.getRemainingImageCount() // FRAMES) == 0:
            time.sleep(0.001)
            continue
        dropped = waiting - 1 if waiting > MAX_WAITING_FIELDS else 0
        for _ in range(dropped * FRAMES):
            core.popNextImage()
        yield [core.popNextImage() for _ in range(FRAMES)], dropped
    sys.exit("its buffer overflowed, or its sequence ended; frames are lost")


def _exit_with_daemon() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main()
