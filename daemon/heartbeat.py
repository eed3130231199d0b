"""What the running daemon writes about itself, twice a second, for other processes to read."""

import sys
import time
from pathlib import Path

import msgspec
import psutil

from titerwatch.core.files import remove_file, when_free, write_whole

FILE_NAME = "status.json"
STALE_SECONDS = 30.0  # an older heartbeat is from a daemon that hangs, or that was killed


class SourceHealth(msgspec.Struct):
    """How one source is doing."""

    problem: str | None  # why it cannot work
    waiting: int  # files or messages that have no result yet
    silent_seconds: float
    lost: int  # measurements, since the daemon started


class Heartbeat(msgspec.Struct):
    """What only the running daemon knows. The rest of its status is in the journal."""

    pid: int
    time: float  # in seconds since 1970
    page: str | None  # the live page's address
    workers: list[int]  # the process ids of those that are ready
    worker_restarts: int
    units: dict[str, dict[str, str]]  # by monitor and analyte
    sources: dict[str, SourceHealth]
    output_problems: dict[str, str | None]  # by output: why delivery fails
    overdue: dict[str, float]  # by monitor: how near it is to a silence alarm, as a share
    disk_bytes: int  # that are left
    is_disk_full: bool
    retention_held_by: str | None  # what keeps old data from being removed
    reloads: int  # that have ended, well or not
    is_reloading: bool
    config_problem: str | None  # why the last reload failed
    fresh_seconds: dict[str, dict[str, float]] = {}  # by monitor and source: the age up to which a value is current

    def write(self, state: Path) -> None:
        """Replace the state folder's heartbeat in one step, so that no reader sees half of it."""
        try:
            write_whole(state / FILE_NAME, msgspec.json.encode(self), durable=False)
        except PermissionError:
            if sys.platform != "win32":  # there, any viewer that keeps the file open would stop the daemon
                raise


def read_heartbeat(state: Path) -> Heartbeat | None:
    """Return the heartbeat of the daemon that runs on this state folder, or None if none does."""
    try:
        heartbeat = msgspec.json.decode(when_free((state / FILE_NAME).read_bytes), type=Heartbeat)
        is_alive = psutil.Process(heartbeat.pid).status() != psutil.STATUS_ZOMBIE
    except FileNotFoundError, msgspec.DecodeError, psutil.NoSuchProcess:
        return None
    return heartbeat if is_alive and time.time() - heartbeat.time < STALE_SECONDS else None


def remove_heartbeat(state: Path) -> None:
    """Let other processes see at once that the daemon no longer serves."""
    remove_file(state / FILE_NAME)
