"""Tell a batch that leaves its lag phase from a line that drifts. Times are in microseconds.

With frequent readings, the first limits are learned before a batch has begun to move. Only what follows shows that.
"""

import msgspec

from titerwatch.daemon.monitoring.charts.limits import ABSURD, Limits
from titerwatch.daemon.times import DAY

FIRST_READINGS = 20  # say whether a series starts at zero
LONGEST_AT_ZERO = 7 * DAY  # a product may be absent for so long, while its cells grow
LONGEST_FLAT = 4 * DAY  # and a substrate untouched
LEAP_WIDTHS = 2  # of the interval, from one reading to the next, is more than a culture does as it sets off
SHIFT = DAY // 3  # a departure is followed by the means of three such spans
LEAST_SPREADS = 2  # from one of those means to the next
LEAST_SHARE = 1 / 3  # of the level: no smaller a departure is taken for a batch's


class Lag(msgspec.Struct):
    """How a series began, kept for as long as its first level may prove to be a lag phase."""

    began: int
    is_named: bool  # whether it began within a batch
    readings: int = 0
    faint: int = 0  # of the first readings could not be told from zero
    last: float = 0.0
    leapt: int = -1  # when a reading was last far from the one before
    departed: int = 0  # when the latest of `spans` began
    spans: list[tuple[int, float]] = []  # of a departure: each one's count of readings, and their sum

    def take(self, time: int, value: float, width: float, is_faint: bool) -> None:
        """Note a reading."""
        if self.readings and abs(value - self.last) > LEAP_WIDTHS * width:
            self.leapt = time
        if self.readings < FIRST_READINGS:
            self.faint += is_faint
        self.readings, self.last = self.readings + 1, value

    @property
    def is_from_zero(self) -> bool:
        """Return whether the series began at zero."""
        return 2 * self.faint > FIRST_READINGS

    def has_set_off_from_zero(self, since: int, time: int) -> bool:
        """Return whether a rise that began at `since` is a young series leaving zero by degrees, as a titer does."""
        return self.is_from_zero and time - self.began < LONGEST_AT_ZERO and self.leapt < since

    def keeps_moving(self, time: int, value: float, limits: Limits) -> bool:
        """Note a reading of a departure. Return whether that has gone far from young limits, and one way for a day."""
        if limits.is_frozen or limits.until * 1e6 - self.began > LONGEST_FLAT or not abs(value) < ABSURD:
            return False
        if self.spans and time - self.departed < SHIFT:
            count, total = self.spans[-1]
            self.spans[-1] = count + 1, total + value
            return False
        means = [total / count for count, total in self.spans]
        self.departed, self.spans = time, [*self.spans[-2:], (1, value)]
        if len(means) < 3:
            return False
        steps, least, level = (
            (means[1] - means[0], means[2] - means[1]),
            LEAST_SPREADS * limits.spread,
            limits.target(0),
        )
        goes_one_way = min(steps) > least or max(steps) < -least
        return goes_one_way and abs(means[2] - level) > LEAST_SHARE * abs(level)
