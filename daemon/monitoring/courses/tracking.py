"""Follow one batch along a shape, and measure at each point how it differs. Nothing here looks ahead."""

from collections import deque
from statistics import fmean
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.daemon.monitoring.courses.alignment import Aligner, Shape
from titerwatch.daemon.monitoring.courses.points import Point
from titerwatch.daemon.monitoring.courses.tables import row_at

SMOOTHING = 0.25  # the weight of a new point in the deviation
LONG_GAP = 3.0  # times the gap before it; across one, a batch may have moved by any amount
STRETCH = 0.2  # of age, over which a standstill is sought


class Fix(NamedTuple):
    """What is known of a batch at one point. The arrays are by analyte."""

    age: float
    progress: float
    pace: float
    gain: Floats
    deviation: Floats  # from the centre at that progress, smoothed; it holds while the analyte is not measured
    jump: Floats  # the last change, beyond what the course or the change before it would explain; NaN if unknown
    looseness: float  # the mean of one over the count of readings, for the last few points
    lost: float  # for how long it has lately stood still


class Tracker:
    """Takes one batch's points in order."""

    def __init__(self, shape: Shape) -> None:
        self._aligner, self._centre = Aligner(shape), np.array(shape.centre)
        self._ages: deque[float] = deque(maxlen=5)
        self._loosenesses: deque[float] = deque(maxlen=5)
        self._values: deque[Floats] = deque(maxlen=5)
        self._deviations: deque[Floats] = deque(maxlen=3)
        self._deviation = np.zeros(self._centre.shape[1])

    def take(self, point: Point) -> Fix:
        """Take the next point, and return what it shows."""
        progress, pace, gain = self._aligner.take(point)
        values = point.array()
        self._ages.append(point.age)
        self._loosenesses.append(1 / point.readings)
        self._values.append(values)
        self._deviations.append(np.where(np.isnan(values), self._deviation, values - row_at(self._centre, progress)))
        if len(self._deviations) == 3:
            self._deviation = self._deviation + SMOOTHING * (_median(*self._deviations) - self._deviation)
        return Fix(
            point.age,
            progress,
            pace,
            gain,
            self._deviation,
            self._jump(progress, pace),
            fmean(self._loosenesses),
            self._aligner.lost(STRETCH),
        )

    def _jump(self, progress: float, pace: float) -> Floats:
        """Return the step that the point before this one made. A median of three keeps a lone wild point out."""
        if len(self._values) < 5:
            return np.full_like(self._deviation, np.nan)
        _, first_age, second_age, third_age, age = self._ages
        earlier_gap, gap = second_age - first_age, third_age - second_age
        if gap > LONG_GAP * earlier_gap:
            return np.full_like(self._deviation, np.nan)
        values = np.array(self._values)
        first, second, third = _median(values[:-2], values[1:-1], values[2:])
        reached = progress - pace * (age - third_age)
        by_course = row_at(self._centre, reached) - row_at(self._centre, reached - pace * gap)
        by_itself = (second - first) * gap / earlier_gap
        change, explained = third - second, np.array([by_course, by_itself, np.zeros_like(by_course)])
        return np.asarray(change - change.clip(explained.min(axis=0), explained.max(axis=0)))


def _median(first: Floats, second: Floats, third: Floats) -> Floats:
    """Return the middle one of three values, for each element. It is far quicker than numpy's own."""
    return np.asarray(np.maximum(np.minimum(first, second), np.minimum(np.maximum(first, second), third)))
