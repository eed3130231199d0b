"""An average of a series' latest readings, for display and feed control. No alarm rests on it."""

from itertools import pairwise
from statistics import fmean, median

import msgspec

from titerwatch.core.arrays import MAD_TO_SIGMA
from titerwatch.daemon.monitoring.turns import Turns

LEAST_READINGS = 3  # among fewer, an outlier cannot be told from the rest
MOST_READINGS = 200
REACH = 2.5  # standard deviations from the median; a reading beyond counts as if it were there
PAUSE = 5  # usual gaps, after which earlier readings no longer tell where the process is


class _Window(msgspec.Struct, array_like=True):
    """The latest readings of one vessel and batch."""

    vessel: str  # empty where no names take turns
    batch: str
    times: list[int] = []
    values: list[float] = []

    def is_in(self, turns: Turns) -> bool:
        """Return whether its vessel and batch are still being read."""
        return self.batch in turns.batches and (not self.vessel or self.vessel in turns.samples)

    def has_paused(self, time: int) -> bool:
        """Return whether a reading at this time comes after a pause that is long beside the earlier gaps."""
        gaps = [later - earlier for earlier, later in pairwise(self.times)]
        return len(self.times) >= LEAST_READINGS and 0 < PAUSE * max(gaps) < time - self.times[-1]


class Smoother(msgspec.Struct):
    """Keeps each batch apart, and each vessel where one probe measures several in turn."""

    windows: list[_Window] = []

    def average(self, time: int, value: float, turns: Turns, size: int) -> float | None:
        """Take the latest reading, and return the average of its vessel's last `size`; or None, of too few."""
        vessel, batch = turns.named_vessel, turns.batches.name
        self.windows = [kept for kept in self.windows if kept.is_in(turns)]
        window = next((kept for kept in self.windows if (kept.vessel, kept.batch) == (vessel, batch)), None)
        if window is None:
            self.windows.append(window := _Window(vessel, batch))
        if window.has_paused(time):
            window.times, window.values = [], []
        window.times, window.values = [*window.times, time][-size:], [*window.values, value][-size:]
        return _winsorised_mean(window.values) if len(window.values) >= LEAST_READINGS else None


def _winsorised_mean(values: list[float]) -> float:
    """Return the mean, with outliers pulled in. Fewer than half of the values cannot move it far, however wild."""
    middle = median(values)
    reach = REACH * MAD_TO_SIGMA * median(abs(value - middle) for value in values)
    return fmean(min(max(value, middle - reach), middle + reach) for value in values)
