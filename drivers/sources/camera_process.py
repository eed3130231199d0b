"""The process that holds a camera's drivers, and sends each set of four frames to the daemon."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from numpy.typing import NDArray
from pymmcore_plus import CMMCorePlus

from titerwatch.core.errors import TiterwatchError
from titerwatch.core.slim.field import FRAMES
from titerwatch.drivers.client import Client
from titerwatch.drivers.sources.camera import CameraSettings, Modulator
from titerwatch.drivers.sources.feed import sample_name_now
from titerwatch.drivers.transport.parent import follow_parent

MAX_WAITING_FIELDS = 4  # in the camera's buffer; past it, all but the newest are dropped
ENDLESS_SEQUENCE = 2**31 - 1  # frames: the most that Micro-Manager can be asked for
POLL_SECONDS = 0.001


class _FrameSet(NamedTuple):
    """The four frames of one field."""

    frames: list[NDArray[Any]]
    dropped_before: int = 0  # how many fields were dropped since the last one


def main() -> None:
    """Send fields to the address on the command line, with the settings that come as JSON on standard input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the daemon decides who stops
    settings = CameraSettings.model_validate_json(follow_parent())
    core = CMMCorePlus(adapter_paths=[str(settings.adapters)] if settings.adapters else ())
    core.setCircularBufferMemoryFootprint(settings.buffer_mb)
    core.loadSystemConfiguration(str(settings.config))
    if settings.exposure_ms:
        core.setExposure(settings.exposure_ms)
    client = Client(sys.argv[1])
    if settings.modulator:
        frame_sets = _stepped_sets(core, settings.modulator, settings.interval_seconds)
    else:
        frame_sets = _free_running_sets(core)
    for frame_set in frame_sets:
        client.skip(frame_set.dropped_before)
        with suppress(TiterwatchError):  # the daemon has counted and reported it
            client.send_frames(frame_set.frames, sample=sample_name_now())


def _stepped_sets(core: CMMCorePlus, modulator: Modulator, interval_seconds: float) -> Iterator[_FrameSet]:
    """Yield sets for which the modulator is stepped before each frame.

    The next set is taken only when the last is stored, so none is lost.
    """
    while True:
        next_due = time.monotonic() + interval_seconds
        frames = []
        for value in modulator.values:
            core.setProperty(modulator.device, modulator.property, value)
            core.waitForDevice(modulator.device)
            frames.append(core.snap())
        yield _FrameSet(frames)
        time.sleep(max(0, next_due - time.monotonic()))


def _free_running_sets(core: CMMCorePlus) -> Iterator[_FrameSet]:
    """Yield sets from a camera that runs by itself. A full buffer ends the process.

    If the daemon falls behind, only whole sets are dropped, so that each frame keeps its phase shift.
    """
    core.startSequenceAcquisition(ENDLESS_SEQUENCE, 0, True)  # no pause between frames; stop on overflow
    while core.isSequenceRunning() and not core.isBufferOverflowed():
        waiting = core.getRemainingImageCount() // FRAMES
        if waiting == 0:
            time.sleep(POLL_SECONDS)
            continue
        dropped = waiting - 1 if waiting > MAX_WAITING_FIELDS else 0
        for _ in range(dropped * FRAMES):
            core.popNextImage()
        yield _FrameSet([core.popNextImage() for _ in range(FRAMES)], dropped_before=dropped)
    sys.exit("its buffer overflowed, or its sequence ended; frames are lost")


if __name__ == "__main__":
    main()
