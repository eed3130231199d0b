"""Hold a batch's fixes against a course: which of its bounds are passed, and where the batch is in the tunnel."""

import math
from typing import NamedTuple

import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.daemon.monitoring.courses.bounds import SIGNALS, SignalName, contributions
from titerwatch.daemon.monitoring.courses.course import Course
from titerwatch.daemon.monitoring.courses.position import Position
from titerwatch.daemon.monitoring.courses.tables import row_at
from titerwatch.daemon.monitoring.courses.tracking import Fix

FORECAST_FROM = 1 / 3  # of the way, by progress or by the clock
SCATTER = 3.0  # standard deviations of single readings, which the walls leave room for
STALLED = 0.05  # of a usual duration: after so long a standstill, a forecast's interval takes in the present value
DISTRUST = 0.5  # of a forecast's distance from the usual end is added to its margin: no golden batch vouches for it


class Score(NamedTuple):
    """How large one signal is at one point."""

    name: SignalName
    share: float  # its distance, as a share of the limit
    sizes: Floats  # the signal itself, by analyte
    parts: Floats  # of the squared distance, by analyte


class Tunnel:
    """A course, with its tables ready for use."""

    def __init__(self, course: Course) -> None:
        self.course = course
        self._centre, self._memory = np.array(course.shape.centre), np.array(course.shape.memory)
        self._spreads = {name: np.array(bound.spread) for name, bound in course.bounds.items()}
        self._precisions = {name: np.array(bound.precision) for name, bound in course.bounds.items()}
        self._scatter = np.array(course.scatter)
        self._walls = np.hypot(course.bounds["level"].limit * self._spreads["level"], SCATTER * self._scatter)
        self._margin, self._usual_end = np.array(course.margin), row_at(self._centre, course.ending.progress)

    def score(self, name: SignalName, fix: Fix) -> Score:
        """Return how near one signal is to its limit."""
        signal, limit = SIGNALS[name], self.course.bounds[name].limit
        sizes, spread = signal.measure(fix), row_at(self._spreads[name], signal.place(fix))
        if (
            signal.noise and (excess := fix.looseness - 1 / self.course.shape.readings) > 0
        ):  # points of fewer readings scatter more
            further = self._scatter * math.sqrt(excess)
            spread = np.hypot(spread, signal.noise * further / limit)
        parts = contributions(signal.scores(sizes, spread), self._precisions[name])
        return Score(name, math.sqrt(max(parts.sum(), 0.0)) / limit, sizes, parts)

    def positions(self, fix: Fix, age: float) -> dict[str, Position]:
        """Return by analyte where a batch of this age is, given its latest fix."""
        progress = fix.progress + fix.pace * (age - fix.age)
        centre, wall = row_at(self._centre, progress), row_at(self._walls, progress)
        done, ahead = min(progress / self.course.ending.progress, 1.0), self.course.hours(progress - age)
        tunnels = np.column_stack([centre, centre - wall, centre + wall]).tolist()
        forecasts = self._forecasts(fix) if max(done, age) >= FORECAST_FROM else [[]] * len(tunnels)
        return {
            analyte: Position(middle, low, high, done, ahead, *forecast)
            for analyte, (middle, low, high), forecast in zip(self.course.analytes, tunnels, forecasts, strict=True)
        }

    def _forecasts(self, fix: Fix) -> list[list[float]]:
        """Return each analyte's end value and the ends of its interval."""
        end = self.course.ending.forecast(self._centre, self._memory, fix)
        margin = np.hypot(row_at(self._margin, fix.progress), DISTRUST * (end - self._usual_end))
        # A batch that has been standing still may stay where it is.
        present = row_at(self._centre, fix.progress) + fix.deviation
        if_stalled = end + min(max(fix.lost / STALLED, 0.0), 1.0) * (present - end)
        low, high = np.minimum(end, if_stalled) - margin, np.maximum(end, if_stalled) + margin
        forecasts: list[list[float]] = np.column_stack([end, low, high]).tolist()
        return forecasts
