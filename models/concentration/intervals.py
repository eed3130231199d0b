"""Intervals and the quantitation limit, from the errors on held-out groups."""

import math

import numpy as np
from scipy import special

from titerwatch.core.arrays import Floats, Integers
from titerwatch.core.concentration.manifest import Interval, level_of

COVERAGE = 0.95
GROWTH_EVIDENCE = 2.0  # the gain in log-likelihood from which an interval may grow with the level
LOQ_SIGMAS = 10.0
FEW = 0.05


def spans_decades(values: Floats) -> bool:
    """Whether these are like a dilution series: all positive, and spread evenly over two decades or more."""
    if not 0 < 100 * values.min() <= values.max():
        return False
    return bool(np.histogram(np.log(values), 3)[0].min() >= 0.15 * len(values))


def fit_interval(errors: Floats, predicted: Floats, groups: Integers, log10: bool) -> Interval:
    """The shape is the likeliest. Its size is the wider of a conformal quantile, which allows for heavy tails, and
    Student's, which allows for few groups.
    """
    count, levels = len(np.unique(groups)), np.array([level_of(one, log10) for one in predicted.tolist()])
    growths = np.r_[0, np.logspace(-0.5, 3.5, 41) / levels.max()] if levels.any() else np.zeros(1)
    shapes = np.hypot(1, growths[:, None] * levels)
    tiny = 1e-12 * float(np.abs(predicted).max() or 1.0)
    # Laplace's likelihood, so that one wild reference does not decide the shape. Replicates count for less.
    likelihood = -math.sqrt(count * len(errors)) * (
        np.log(np.mean(np.abs(errors) / shapes, axis=1) + tiny) + np.log(shapes).mean(axis=1)
    )
    best = int(likelihood.argmax()) if likelihood.max() - likelihood[0] > GROWTH_EVIDENCE else 0
    scaled = np.abs(errors) / shapes[best]
    rank = min(math.ceil((len(errors) + 1) * COVERAGE), len(errors))
    student = special.stdtrit(max(count - 1, 1), (1 + COVERAGE) / 2) * math.sqrt(np.mean(scaled**2))
    size = float(max(np.sort(scaled)[rank - 1], student, tiny))
    return Interval(size, size * float(growths[best]))


def estimated_loq(interval: Interval) -> float:
    """Ten standard deviations of a result near zero."""
    return LOQ_SIGMAS * interval.constant / float(special.ndtri((1 + COVERAGE) / 2))


def enforced_loq(interval: Interval, references: Floats, predicted: Floats) -> float | None:
    """Outside a titer series, many samples near zero mean that these are ordinary, and must not be flagged."""
    loq, lowest = estimated_loq(interval), float(references.min())
    if spans_decades(references):
        return loq
    return next((one for one in (loq, min(loq, lowest)) if lowest > 0 and np.mean(predicted < one) <= FEW), None)
