"""Thin a batch's readings to about a hundred points, so that neither cost nor limits depend on how fast they come.

A batch's *age* and its *progress* are both in units of a usual batch's duration.
"""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import msgspec
import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.daemon.monitoring.charts.limits import ABSURD

STEP = 0.01  # of age or progress, between two rows of a table
LEAST_GAP = 0.8 * STEP  # between two points; under a step, so that readings one step apart are each a point
LONGEST = 3.0  # the age up to which a batch is followed
MOST_POOLED = 32  # readings that one point is worked out from, evenly spread


class Sample(NamedTuple):
    """One reading of all the analytes. A value is None where its measurement was not in order."""

    time: int  # in microseconds
    values: Sequence[float | None]


class Point(msgspec.Struct, frozen=True, array_like=True):
    """The readings of a short stretch of a batch, as one."""

    age: float
    values: list[float | None]
    readings: int = 1

    def array(self) -> Floats:
        """Return the values, with NaN for those that are missing."""
        return np.array(self.values, dtype=float)


class Pool(msgspec.Struct):
    """The readings since the last point."""

    since: float = -LEAST_GAP  # the age at which that point was made
    waiting: list[Point] = []

    def take(self, age: float, values: Sequence[float | None]) -> Point | None:
        """Take a reading, and return a point if one is due. An absurd value counts as missing."""
        values = [value if value is not None and abs(value) < ABSURD else None for value in values]
        is_too_soon = self.waiting and age - self.waiting[-1].age < LEAST_GAP / MOST_POOLED
        if not is_too_soon and any(value is not None for value in values):
            self.waiting.append(Point(age, values))
        if age - self.since < LEAST_GAP or not self.waiting:
            return None
        # What was read before a pause says nothing of where the batch is now.
        recent = [point for point in self.waiting if age - point.age <= 2 * STEP] or self.waiting
        self.since, self.waiting = age, []
        columns = zip(*(point.values for point in recent), strict=True)
        return Point(fmean(point.age for point in recent), [_middle_mean(column) for column in columns], len(recent))


def mean_of_sound(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that were measured at one time, or None if none of them is sound."""
    sound = [value for value in values if value is not None]
    return fmean(sound) if sound else None


def _middle_mean(column: Sequence[float | None]) -> float | None:
    """Return the mean of the middle half of the values, which a wild reading cannot move; or None if there are none."""
    values = sorted(value for value in column if value is not None)
    outer = (len(values) + 1) // 4
    return fmean(values[outer : len(values) - outer]) if values else None
