"""How far a batch has come, from its points so far.

Each *hypothesis* is a pace and a delay, which turn the batch's age into progress. The batch may also stand still or
hurry for a while, which moves it to another delay. Only the likeliest way to each hypothesis is kept (Viterbi 1967),
and each carries its own estimate of the batch's *gain*: how many times the usual change it makes in each analyte
(per-survivor processing). So a batch that is late is told from one that yields less.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from titerwatch.core.arrays import Floats
from titerwatch.daemon.monitoring.courses.points import STEP, Point
from titerwatch.daemon.monitoring.courses.tables import Table, resampled, steps

PACES = np.linspace(-3.5, 3.5, 17)  # in standard deviations of the pace's logarithm
DELAYS = STEP * np.arange(-25, 76)
FINE = 10  # rows that are looked up for each row of the shape
GOING_ON = 0.3  # the chance that a batch which stands still, or hurries, does so at its next point too
TAILS = 4.0  # degrees of freedom of Student's t, so that one wild point does not decide


class Shape(msgspec.Struct, frozen=True):
    """What the golden batches have in common, and how they differ. Tables are by progress."""

    centre: Table
    noise: Table  # the spread of what a point's forerunner does not predict of it
    memory: list[float]  # by analyte: the share of a point's residual that is left in the next
    gain_spread: list[float]
    pace_spread: float  # of its logarithm
    delay_spread: float
    unevenness: float  # the chance at each point that a batch begins to stand still; and likewise to hurry
    readings: float  # in a usual point


class Estimate(NamedTuple):
    """The likeliest hypothesis."""

    progress: float
    pace: float
    gain: Floats  # by analyte


class Path(NamedTuple):
    """The likeliest way of a whole batch, with hindsight."""

    ages: Floats  # of its points
    progress: Floats
    pace: float
    delay: float  # at the start
    gain: Floats
    moves: int  # times that it began to stand still or to hurry


class Aligner:
    """Takes one batch's points in order. Its arrays have a value for each pace and delay, in one long row."""

    def __init__(self, shape: Shape) -> None:
        centre = np.array(shape.centre)
        noise, fine = np.array(shape.noise), steps(FINE * len(centre)) / FINE
        self._start = centre[0]
        self._changes = resampled(steps(len(centre)), centre - centre[0], fine).T.copy()
        self._variances = resampled(steps(len(noise)), noise**2, fine).T.copy()
        self._memory, self._readings = shape.memory, shape.readings
        self._move_cost = -math.log(shape.unevenness)
        self._paces = np.exp(shape.pace_spread * PACES).repeat(len(DELAYS))
        self._delays = np.tile(DELAYS, len(PACES))
        self._costs = (PACES[:, None] ** 2 / 2 + _surprise((DELAYS / shape.delay_spread) ** 2)).ravel()
        # For each analyte: the gain, its variance, and the course's change at the last point.
        self._beliefs = np.zeros((3, centre.shape[1], len(self._costs)))
        self._beliefs[0], self._beliefs[1] = 1.0, np.square(shape.gain_spread)[:, None]
        self._last = [math.nan] * len(self._start)  # by analyte: the change at the last point
        self._ages: list[float] = []
        self._origins: list[NDArray[np.int16]] = []

    def take(self, point: Point) -> Estimate:
        """Take the next point, and return where the batch most likely is."""
        self._move(point.age - self._ages[-1] if self._ages else 0.0)
        self._ages.append(point.age)
        progress = self._paces * (point.age - self._delays)
        rows = (progress * (FINE / STEP) + 0.5).astype(np.intp)
        self._weigh(point.array() - self._start, rows, max(self._readings / point.readings, 1.0))
        best = self._costs.argmin()
        return Estimate(max(float(progress[best]), 0.0), float(self._paces[best]), self._beliefs[0, :, best].copy())

    def path(self) -> Path:
        """Return the likeliest way through all the points so far."""
        way = self._way_back(len(self._ages) - 1)
        best = way[0]
        delays, pace = self._delays[way[::-1]], float(self._paces[best])
        ages = np.array(self._ages)
        progress = np.maximum.accumulate((pace * (ages - delays)).clip(min=0))
        is_moving = np.diff(delays, prepend=delays[0]) != 0
        moves = int((is_moving[1:] & ~is_moving[:-1]).sum())
        return Path(ages, progress, pace, float(delays[0]), self._beliefs[0, :, best], moves)

    def lost(self, stretch: float) -> float:
        """Return for how long the batch has most likely stood still during this last stretch of its age."""
        way = self._way_back(len(self._ages) - 1 - bisect_left(self._ages, self._ages[-1] - stretch))
        return float(self._delays[way[0]] - self._delays[way[-1]])

    def _way_back(self, points: int) -> list[int]:
        """Return the likeliest hypothesis, and those that it came from at up to so many points before."""
        way = [int(self._costs.argmin())]
        for origins in self._origins[: -points - 1 : -1]:
            way.append(int(origins[way[-1]]))
        return way

    def _move(self, elapsed: float) -> None:
        """Let each hypothesis come from one that stood still or hurried for this long, where that is likelier."""
        origins = np.arange(len(self._costs), dtype=np.int16).reshape(len(PACES), -1)
        if elapsed:
            shift = min(max(1, round(elapsed / STEP)), len(DELAYS) - 1)
            costs, staying = self._costs.reshape(origins.shape), origins.copy()
            has_moved = self._origins[-1].reshape(origins.shape) != staying
            moved = costs + np.where(has_moved, -math.log(GOING_ON), self._move_cost)
            for source, target in (np.s_[:, :-shift], np.s_[:, shift:]), (np.s_[:, shift:], np.s_[:, :-shift]):
                is_likelier = moved[source] < costs[target]
                np.copyto(costs[target], moved[source], where=is_likelier)
                np.copyto(origins[target], staying[source], where=is_likelier)
            self._beliefs = self._beliefs.take(origins.ravel(), axis=2)
        self._origins.append(origins.ravel())

    def _weigh(self, changes: Floats, rows: NDArray[np.intp], widening: float) -> None:
        """Charge each hypothesis for how badly it predicts these changes since the start, and update its gains.

        `widening` multiplies the variance of a point that has fewer readings than is usual.
        """
        for analyte, change in enumerate(changes.tolist()):
            last, self._last[analyte] = self._last[analyte], change
            if math.isnan(change):
                continue
            gain, doubt, expected_last = self._beliefs[:, analyte]
            expected = self._changes[analyte].take(rows, mode="clip")
            noise = widening * self._variances[analyte].take(rows, mode="clip")
            memory = self._memory[analyte]
            if math.isnan(last):
                noise, memory, last = noise / (1 - memory**2), 0.0, 0.0
            lever = expected - memory * expected_last
            error = change - memory * last - gain * lever
            leverage = doubt * lever
            variance = noise + leverage * lever
            square = error * error / variance
            self._costs += _surprise(square) + 0.5 * np.log(variance)
            trust = leverage / (variance * np.maximum((TAILS + square) / (TAILS + 1), 1.0))
            gain += trust * error
            doubt -= trust * leverage
            expected_last[:] = expected


def _surprise(squares: Floats) -> Floats:
    """Return minus the log-likelihood of standardised errors, given their squares, less a constant."""
    return (TAILS + 1) / 2 * np.log(1 + squares / TAILS)
