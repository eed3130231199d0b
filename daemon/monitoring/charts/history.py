"""The good readings that limits are learned from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.daemon.monitoring.charts.limits import ABSURD, DriftSettings, Limits, Run, learn, runs_by_batch
from titerwatch.daemon.monitoring.charts.moving import is_moving, sweeps_from_zero

LEAST_SPREAD_SHARE = 0.005  # of the interval's width, so that a constant baseline does not alarm on the last digit


class GoodReading(NamedTuple):
    """A reading that limits may be learned from."""

    time: int  # in microseconds
    value: float
    width: float  # of its interval
    batch: str


def learn_from(history: Sequence[GoodReading], settings: DriftSettings, analyte: str) -> Limits:
    """Return frozen limits from readings in order of time. Raise TiterwatchError if they are too few."""
    return learn(runs_of(history, values_of(history)), settings, analyte, least_spread_of(history))


def has_no_level(
    history: Sequence[GoodReading], settings: DriftSettings, analyte: str, has_moved: bool = False
) -> bool:
    """Return whether a target is to be learned from these readings, and they plainly move."""
    if not history or settings.set_point(analyte) is not None:
        return False
    values, runs = values_of(history), runs_of(history, values_of(history))
    return is_moving(runs, least_spread_of(history)) or sweeps_from_zero(values, _usual_width(history), has_moved)


def values_of(history: Sequence[GoodReading]) -> Floats:
    """Return the readings' values."""
    return np.array([reading.value for reading in history], dtype=float)


def runs_of(history: Sequence[GoodReading], values: Floats) -> list[Run]:
    """Return a run for each batch, with the readings' times and these values."""
    seconds = np.array([reading.time for reading in history], dtype=float) / 1e6
    return runs_by_batch(seconds, values, (reading.batch for reading in history))


def least_spread_of(history: Sequence[GoodReading]) -> float:
    """Return the spread below which differences between these readings mean nothing."""
    return LEAST_SPREAD_SHARE * _usual_width(history)


def _usual_width(history: Sequence[GoodReading]) -> float:
    """Return the median width of the readings' intervals."""
    widths = np.array([reading.width for reading in history], dtype=float)
    widths = widths[np.abs(widths) < ABSURD]
    return float(np.median(widths)) if len(widths) else 0.0
