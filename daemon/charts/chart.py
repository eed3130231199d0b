"""Where a chart stands."""

import math

import msgspec

from titerwatch.daemon.charts.limits import CLIP, Limits
from titerwatch.daemon.charts.rules import Shewhart

CEILING, BACK_SHARE, READINGS_BACK = 1.5, 0.5, 10  # shares of a limit; the ceiling lets a sum return in fair time


class Side(msgspec.Struct):
    """The readings since the chart last stood at zero on this side."""

    since: int = 0
    count: int = 0
    total: float = 0.0  # of their deviations


class Chart(msgspec.Struct):
    """Starts anew with each batch. Times are in microseconds."""

    started: int | None = None
    last: float | None = None  # the deviation of the reading before
    statistics: dict[int, tuple[float, float]] = {}  # of each rule
    sides: tuple[Side, Side] = msgspec.field(default_factory=lambda: (Side(), Side()))
    calm: int = 0  # readings in a row that are well inside

    def target(self, limits: Limits, time: int) -> float:
        return limits.target((time - (time if self.started is None else self.started)) / 1e6)

    def advance(self, limits: Limits, value: float, time: int) -> Side | None:
        """Take a reading. Return the side that is past a limit, if one is."""
        self.started = time if self.started is None else self.started
        deviation, phi = value - self.target(limits, time), limits.autocorrelation
        surprise = deviation * math.sqrt(1 - phi**2) if self.last is None else deviation - phi * self.last
        surprise, self.last, shares = surprise / limits.noise, deviation, [0.0, 0.0]
        for number, rule in enumerate(limits.rules):
            reading = surprise if isinstance(rule, Shewhart) else max(-CLIP, min(CLIP, surprise)) - limits.centre
            up, down = rule.step(*self.statistics.get(number, (0.0, 0.0)), reading / limits.scale)
            self.statistics[number] = min(up, CEILING * rule.limit), min(down, CEILING * rule.limit)
            shares = [max(shares[0], up / rule.limit), max(shares[1], down / rule.limit)]
        for side, statistic in zip(self.sides, self.statistics[0], strict=True):
            if not side.count or not statistic:
                side.since, side.count, side.total = time, 0, 0.0
            side.count, side.total = side.count + (statistic > 0), side.total + deviation * (statistic > 0)
        self.calm = self.calm + 1 if max(shares) < BACK_SHARE else 0
        return self.sides[shares[1] > shares[0]] if max(shares) > 1 else None

    @property
    def is_back(self) -> bool:
        return self.calm >= READINGS_BACK
