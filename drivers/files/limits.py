"""The limits on what a file may hold, which keep a damaged or enormous one from exhausting the memory."""

import math
from pathlib import Path

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.core.errors import NotReadyError, UnreadableError

MAX_FILE_BYTES = 256 * 2**20
MAX_SPECTRA = 100_000
MAX_WELL_READS = 500_000  # the spectra of a plate reader's file: 1,300 cycles of 384 wells
MAX_CHANNELS = 100_000
MIN_SIDE, MAX_SIDE = 32, 5120  # of an image, in pixels


def read_content(path: Path) -> bytes:
    """Return a file's bytes, unless there are too many.

    The file is closed at once: some instruments refuse to measure while their last file is held.
    """
    try:
        if not path.is_file() and path.exists():
            raise UnreadableError("is a folder or a device, not a file")
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise UnreadableError(f"holds {size / 2**20:.0f} MiB, and the limit is {MAX_FILE_BYTES // 2**20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise NotReadyError(f"cannot be opened: {error.strerror}") from error


def check_axis(axis: Floats) -> None:
    """Raise UnreadableError unless a spectrum's axis is finite, runs one way (up or down) and is not too long."""
    if len(axis) > MAX_CHANNELS:
        raise UnreadableError(f"has {len(axis):,} channels, and the limit is {MAX_CHANNELS:,}")
    if _runs_one_way(axis):
        return
    if not np.isfinite(axis).all():
        raise UnreadableError(f"point {np.argmin(np.isfinite(axis)) + 1} of the axis is not a number")
    direction = np.sign(axis[-1] - axis[0]) or np.nan  # with equal ends, no step goes the right way
    goes_on = np.diff(axis) * direction >= 0
    if not goes_on.all():
        turn = np.argmin(goes_on)
        raise UnreadableError(f"the axis does not run one way: {axis[turn]:g} is followed by {axis[turn + 1]:g}")


def check_stated_points(stated: int, stored: int) -> None:
    """Raise UnreadableError unless a binary spectrum has as many points as its header states, and not too many."""
    if not 1 < stated <= MAX_CHANNELS:
        raise UnreadableError(f"says that it has {stated:,} points, and the limit is 2 to {MAX_CHANNELS:,}")
    if stored < stated:
        raise UnreadableError(f"is damaged: it has {stored:,} of {stated:,} points")


def check_count(spectra: int, limit: int = MAX_SPECTRA) -> None:
    """Raise UnreadableError if this is more spectra than one file may hold."""
    if spectra > limit:
        raise UnreadableError(f"holds more than the limit of {limit:,} spectra")


def check_sides(width: int, height: int) -> None:
    """Raise UnreadableError if an image of this many pixels is too small or too large."""
    if min(width, height) < MIN_SIDE or max(width, height) > MAX_SIDE:
        raise UnreadableError(f"is {width} x {height} pixels; each side must be from {MIN_SIDE} to {MAX_SIDE}")


def _runs_one_way(axis: Floats) -> bool:
    """Return whether an axis rises or falls between finite ends. This one pass is all that a good axis costs."""
    if len(axis) < 2:
        return False
    span = float(axis[-1]) - float(axis[0])
    if not span or not math.isfinite(span):
        return False
    goes_on = axis[1:] >= axis[:-1] if span > 0 else axis[1:] <= axis[:-1]
    return bool(goes_on.all())
