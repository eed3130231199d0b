"""The ways in which a batch can differ from the golden ones, and how far each may go."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from titerwatch.core.arrays import Floats
from titerwatch.daemon.monitoring.courses.points import STEP
from titerwatch.daemon.monitoring.courses.tables import Table, resampled, spread_table, steps
from titerwatch.daemon.monitoring.courses.tracking import Fix

REACH = 8  # rows on either side, over which a spread is smoothed
POOLING = 0.25  # of a variance is taken from the signal's wide parts, so that the budget is not spent on trifles
HARMLESS_DELAY = 0.12  # of a usual duration never alarms, however punctual the golden batches were
MOST_CAUTION = 10.0  # spreads: the widest that a limit is made merely because the batches are few
UNUSUAL = 2.0  # times the limit that the other golden batches give; a batch beyond that does not widen it
LEAST_TO_JUDGE = 5  # other batches, to call one unusual
SHRINKING = 5  # batches' worth of belief that the analytes vary independently

type SignalName = Literal["level", "fall", "rise", "lag", "stall"]


class Signal(NamedTuple):
    """One way in which a batch can differ."""

    measure: Callable[[Fix], Floats]
    share: float  # of the budget of false alarms
    noise: float = 0.0  # standard deviations of a point that chance alone may take it to
    is_timing: bool = False  # then it has one value for all the analytes

    def scores(self, sizes: Floats, spreads: Floats) -> Floats:
        """Return the signal in spreads. What is missing counts for nothing, and so does being ahead."""
        scores = np.where(np.isnan(sizes), 0.0, sizes / spreads)
        return np.maximum(scores, 0.0) if self.is_timing else scores

    def place(self, fix: Fix) -> float:
        """Return where in this signal's table a batch is. A table of timing is by age, since progress may stop."""
        return fix.age if self.is_timing else fix.progress


SIGNALS: dict[SignalName, Signal] = {
    "level": Signal(lambda fix: fix.deviation, share=0.6, noise=2.0),
    "fall": Signal(lambda fix: np.minimum(fix.jump, 0.0), share=0.15, noise=4.5),
    "rise": Signal(lambda fix: np.maximum(fix.jump, 0.0), share=0.05, noise=4.5),
    "lag": Signal(lambda fix: np.array([fix.age - fix.progress]), share=0.15, is_timing=True),
    "stall": Signal(lambda fix: np.array([fix.lost]), share=0.05, is_timing=True),
}


class Bound(msgspec.Struct, frozen=True):
    """How large one signal may be. Its *distance* is Mahalanobis's, over all the analytes."""

    spread: Table
    precision: Table  # the inverse of the analytes' correlations
    limit: float  # on the distance


class _Trace(NamedTuple):
    """One signal of one batch."""

    places: Floats
    rows: Floats


def contributions(scores: Floats, precision: Floats) -> Floats:
    """Return each analyte's part in the squared distance of standardised signals."""
    return np.asarray(scores * (scores @ precision))


def learn_bound(
    signal: Signal, trials: Sequence[Sequence[Fix]], resolution: Floats, false_share: float
) -> tuple[Bound, list[int]]:
    """Return the bound that its share of `false_share` of good batches pass, and the numbers of the unusual trials.

    A trial is a golden batch as it was followed along the shape of the others.
    """
    traces = [
        _Trace(np.array(list(map(signal.place, fixes))), np.array(list(map(signal.measure, fixes)))) for fixes in trials
    ]
    least, chance = np.array([STEP]) if signal.is_timing else resolution, signal.share * false_share
    unusual: list[int] = []
    while True:
        usual = [number for number in range(len(traces)) if number not in unusual]
        precision, peaks = _peaks(signal, [traces[number] for number in usual], least)
        others = np.sort(peaks)[:-1]
        is_last = len(others) < LEAST_TO_JUDGE or len(unusual) > len(traces) // 10
        if is_last or peaks.max() <= UNUSUAL * _limit(others, chance):
            break
        unusual.append(usual[peaks.argmax()])
    limit, spread = _limit(peaks, chance), _spread([traces[number] for number in usual], least)
    if signal.is_timing:
        spread = np.maximum(spread, HARMLESS_DELAY / limit)
    return Bound(spread.tolist(), precision.tolist(), limit), unusual


def students_t(chance: float, batches: int) -> float:
    """Return the value that Student's t exceeds with this chance, for a spread that is taken from so many batches."""
    from scipy.special import stdtrit  # only learning needs it, and it is slow to import

    return float(stdtrit(batches - 1, 1 - chance))


def _spread(traces: Sequence[_Trace], least: Floats) -> Floats:
    """Return the table of a signal's spread among these batches."""
    places, rows = zip(*traces, strict=True)
    table = spread_table(places, rows, REACH)
    return np.maximum(np.sqrt((1 - POOLING) * table**2 + POOLING * np.quantile(table**2, 0.9, axis=0)), least)


def _peaks(signal: Signal, traces: list[_Trace], least: Floats) -> tuple[Floats, Floats]:
    """Return the analytes' precision, and the greatest distance of each batch by the spread of the others."""
    scores = []
    for number, (places, rows) in enumerate(traces):
        spread = _spread(traces[:number] + traces[number + 1 :], least)
        scores.append(signal.scores(rows, resampled(steps(len(spread)), spread, places)))
    products = [rows.T @ rows / len(rows) for rows in scores]
    precisions = [_precision(products[:number] + products[number + 1 :]) for number in range(len(products))]
    squares = [contributions(*pair).sum(axis=1).max() for pair in zip(scores, precisions, strict=True)]
    return _precision(products), np.sqrt(squares)


def _precision(products: Sequence[Floats]) -> Floats:
    """Return the inverse of the correlations that some batches' mean products of scores show, shrunk towards none."""
    covariance = np.mean(products, axis=0)
    sizes = np.sqrt(np.diag(covariance)).clip(min=1e-9)
    correlation = covariance / np.outer(sizes, sizes) * len(products) / (len(products) + SHRINKING)
    np.fill_diagonal(correlation, 1.0)
    return np.linalg.inv(correlation).astype(float)


def _limit(peaks: Floats, chance: float) -> float:
    """Return what a new batch's peak exceeds with this chance, by Gumbel's law of maxima.

    A few peaks can be alike by chance, so it is at least the limit of one value, on either side, at half that chance.
    """
    gumbel = -math.sqrt(6) / math.pi * (np.euler_gamma + math.log(-math.log(1 - chance)))
    least = min(students_t(chance / 4, len(peaks)), MOST_CAUTION)
    return max(float(peaks.mean() + gumbel * peaks.std(ddof=1)), least)
