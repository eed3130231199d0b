"""A drift chart: an exponentially weighted moving average (Roberts 1959) around a learned level."""

import math

import msgspec
import numpy as np

from titerwatch.core.arrays import Floats

WEIGHT = 0.1  # of the newest reading
LIMIT_SIGMAS = 5.5  # of the average; wider than a textbook's, since the spread is itself an estimate
CLEAR_SHARE = 0.5  # of the limit
MAX_STEP_SHARE = 0.4  # of the limit: what one reading can add to the average, so a lone outlier raises nothing
MAX_AUTOCORRELATION = 0.95


class DriftChart(msgspec.Struct):
    """Learns from its first readings; after that, its level and limit never move."""

    baseline: list[float] = []
    level: float | None = None
    limit: float = 0.0
    offset: float = 0.0  # the moving average, less the level
    since: int = 0  # when the average last left the level

    def learn(self, value: float, readings: int, least_sigma: float) -> None:
        self.baseline.append(value)
        if len(self.baseline) < readings:
            return
        self.level = float(np.mean(self.baseline))
        self.limit = LIMIT_SIGMAS * _spread_of_average(np.array(self.baseline) - self.level, least_sigma)
        self.baseline = []

    def advance(self, deviation: float, time: int) -> None:
        reach = self.limit * MAX_STEP_SHARE / WEIGHT
        before = self.offset
        self.offset += WEIGHT * (max(-reach, min(reach, deviation)) - self.offset)
        if before * self.offset <= 0 or abs(before) <= self.limit / LIMIT_SIGMAS:
            self.since = time

    @property
    def is_out(self) -> bool:
        return abs(self.offset) > self.limit

    @property
    def is_back(self) -> bool:
        return abs(self.offset) < CLEAR_SHARE * self.limit


def _spread_of_average(deviations: Floats, least_sigma: float) -> float:
    """For first-order autoregressive readings (Schmid 1997), plus the uncertainty of the learned level."""
    count = len(deviations)
    variance = max(float(deviations @ deviations) / (count - 1), least_sigma**2)
    measured = float(deviations[1:] @ deviations[:-1]) / (count - 1) / variance
    phi = min(
        max(measured + (1 + 3 * measured) / count, 0.0), MAX_AUTOCORRELATION
    )  # corrected for its small-sample bias
    memory = phi * (1 - WEIGHT)
    of_average = WEIGHT / (2 - WEIGHT) * (1 + memory) / (1 - memory)
    of_level = (1 + phi) / (1 - phi) / count
    return math.sqrt(variance * (of_average + of_level))
