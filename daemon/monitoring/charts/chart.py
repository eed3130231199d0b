"""Where a chart stands: its sums, and since when they have been rising."""

import math
from typing import Literal

import msgspec

from titerwatch.daemon.monitoring.charts.limits import ABSURD, CLIP, Limits
from titerwatch.daemon.monitoring.charts.rules import Shewhart

CEILING = 1.5  # times its limit is the most that a statistic holds, so that it returns in fair time
BACK_SHARE, READINGS_BACK = 0.5, 10  # a chart is back when it has been under this share of its limits for so long

type Direction = Literal["up", "down"]


class Side(msgspec.Struct):
    """The readings since the chart last stood at zero on this side."""

    since: int = 0
    count: int = 0
    total: float = 0.0  # of their deviations

    def take(self, statistic: float, deviation: float, time: int) -> None:
        """Add a reading, or start anew if it left this side's statistic at zero."""
        if not self.count or not statistic:
            self.since, self.count, self.total = time, 0, 0.0
        if statistic:
            self.count += 1
            self.total += deviation


class Chart(msgspec.Struct):
    """The sums of one series, which start anew with each batch. Times are in microseconds."""

    started: int | None = None
    waited_from: int | None = None  # for the first value of a course
    last: float | None = None  # the deviation of the reading before
    statistics: dict[int, tuple[float, float]] = {}  # the upper and the lower one of each rule
    sides: tuple[Side, Side] = msgspec.field(default_factory=lambda: (Side(), Side()))  # upper, lower
    calm: int = 0  # readings in a row that are well inside

    def target(self, limits: Limits, time: int) -> float:
        """Return the target at this time, which on a course depends on the batch's age."""
        age = 0 if self.started is None else time - self.started
        return limits.target(age / 1e6)

    def waits(self, limits: Limits, value: float, time: int) -> bool:
        """Return whether a faint reading is before the start of a 0.1.0 course, which began at the first good one."""
        if self.started is not None or len(limits.course) == 1 or value >= limits.target(0):
            return False
        self.waited_from = self.waited_from or time
        duration, _ = limits.course[-1]
        return time - self.waited_from < duration * 1e6  # a batch that never rises must alarm in the end

    def advance(self, limits: Limits, value: float, time: int) -> Side | None:
        """Take a reading. Return the side that is past a limit, if one is."""
        if self.started is None:
            self.started = time
        deviation = _clipped(value - self.target(limits, time), ABSURD)
        surprise = self._surprise(limits, deviation)
        self.last = deviation
        clipped = _clipped(surprise, CLIP) - limits.centre

        upper_share = lower_share = 0.0  # of the limit, on the chart that is nearest to its own
        for number, rule in enumerate(limits.rules):
            reading = surprise if isinstance(rule, Shewhart) else clipped
            up, down = rule.step(*self.statistics.get(number, (0.0, 0.0)), reading / limits.scale)
            self.statistics[number] = min(up, CEILING * rule.limit), min(down, CEILING * rule.limit)
            upper_share, lower_share = max(upper_share, up / rule.limit), max(lower_share, down / rule.limit)

        upper, lower = self.sides
        upper.take(self.statistics[0][0], deviation, time)
        lower.take(self.statistics[0][1], deviation, time)
        share = max(upper_share, lower_share)
        self.calm = self.calm + 1 if share < BACK_SHARE else 0
        if share <= 1:
            return None
        return lower if lower_share > upper_share else upper

    def _surprise(self, limits: Limits, deviation: float) -> float:
        """Return what the reading before did not predict of this deviation, in standard deviations."""
        if self.last is None:
            return deviation * math.sqrt(1 - limits.autocorrelation**2) / limits.noise
        predicted = limits.autocorrelation * self.last
        surprise = (deviation - predicted) / limits.noise
        if abs(deviation) < abs(predicted):  # the return from a wild reading must not pass for one the other way
            return _clipped(surprise, CLIP)
        return surprise

    def trip(self, limits: Limits, direction: Direction, side: Side) -> None:
        """Put the chart past its first limit, for a drift that was found in another way."""
        ceiling = CEILING * limits.rules[0].limit
        self.statistics = {0: (ceiling, 0.0) if direction == "up" else (0.0, ceiling)}
        self.sides = (side, Side()) if direction == "up" else (Side(), side)
        self.calm = 0

    def direction_of(self, side: Side) -> Direction:
        """Return which way one of this chart's sides points."""
        return "up" if side is self.sides[0] else "down"

    @property
    def is_back(self) -> bool:
        """Return whether the readings have been well inside the limits for long enough to clear an alarm."""
        return self.calm >= READINGS_BACK


def _clipped(number: float, reach: float) -> float:
    """Return the number, brought within this reach of zero."""
    return number if -reach <= number <= reach else max(-reach, min(reach, number))
