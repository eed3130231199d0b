"""The corrections that an update chooses among: an offset, a slope and offset, and many small refits.

Each is a linear model with a Gaussian prior. The prior is what was known before the new lab values: for a refit, that
is a ridge regression on the first calibration, with its uncertainty. So all are fitted and validated by the same
algebra, whose size is the number of new lab values.
"""

import math
import os
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from titerwatch.core.arrays import Floats
from titerwatch.core.concentration.remedies import Remedy
from titerwatch.models.concentration.methods.auto import REGIONS
from titerwatch.models.concentration.update.evidence import Evidence
from titerwatch.models.fitting.domain import watched
from titerwatch.models.fitting.features import Ratio, Region, filtered_regions
from titerwatch.models.fitting.library import is_usable
from titerwatch.models.fitting.parts import Part, Scaled
from titerwatch.models.fitting.ridge import Ridge, Rows

MIN_FIRST_GROUPS = 5  # of the first calibration, for a refit
SLOPE_DOUBT = 1.0  # the prior's standard deviation of a slope
FIRST_WEIGHT = 3.0  # of a row of the first calibration beside a new lab value, which a refit must not simply memorise
NOISE_WEIGHT = 0.1  # of a lab value. More would trade the bias, which no averaging removes, for noise, which it does
STIFFER = 10.0  # times the best penalty: such a fit is a little worse at home, and often better elsewhere
SIXTEENTHS = [(start / 32, start / 32 + 1 / 16) for start in range(31)]
# A refit's plausibility is a log of odds. It falls with its error in the first calibration, and with its width, since a
# change of process or instrument is less likely to touch a narrow region. One that learns to ignore the change
# travels better than one that leaves it to a free offset.
PER_LOG_ERROR, PER_LOG_WIDTH, FOR_FREE_OFFSET = -6.0, -2.0, -4.0
GAIN_PIECES, PIECE_CHANNELS = 16, 4
CLEAR_GAIN = 4.5  # times the pieces' median distance from their median: three standard deviations


class Candidate(NamedTuple):
    """A linear model of some features before it has seen the new lab values."""

    remedy: Remedy
    features: Part
    rows: Floats  # the features of the evidence's views, less their centre
    coefficients: Floats  # (features,): the prior's mean
    level: float  # its answer at that centre
    gains: Floats  # (features, lab values): the prior's covariance times each one's row, over the variance of its noise
    first_errors: Floats  # on the held-out rows of the first calibration, brought to the usual lab value's level
    plausibility: float = 0.0  # beside the other candidates of its remedy
    level_weight: float = 0.0  # the lab values that `level` counts for; with none, the offset is free


def candidates_for(evidence: Evidence, remedies: Collection[Remedy]) -> list[Candidate]:
    """Return the candidates of these remedies. There are no refits if the first calibration has too few rows."""
    found = [candidate for candidate in _corrections(evidence) if candidate.remedy in remedies]
    first = evidence.first
    if "refit" not in remedies or len(np.unique(first.groups)) < MIN_FIRST_GROUPS:
        return found
    rows = Rows(first.groups, evidence.first_scales**-2)
    with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:  # small matrices share cores badly
        for name in evidence.head.inputs:
            features = list(filtered_regions(first.views, name, [*REGIONS, *SIXTEENTHS]))
            for refits in pool.map(partial(_refits, evidence, rows, _gain(evidence, name)), features):
                found += refits
    return found


def _corrections(evidence: Evidence) -> Iterator[Candidate]:
    """Yield the candidates whose one feature is the model's own answer."""
    answers, error = evidence.start(evidence.views), evidence.usual_error
    level = float(answers.mean())
    rows = answers - level
    doubts: dict[Remedy, float] = {"offset": 0.0, "slope": SLOPE_DOUBT}
    for remedy, doubt in doubts.items():
        gains = (doubt / error) ** 2 * rows[: len(evidence.y)].T
        yield Candidate(remedy, evidence.start, rows, np.ones(1), level, gains, first_errors=np.array([error]))


def _refits(evidence: Evidence, rows: Rows, gain: float, features: Part) -> list[Candidate]:
    """Return ridge regressions on a region, for new spectra of this gain; none if the region is not usable."""
    first = evidence.first
    region = features.region if isinstance(features, Ratio) else features
    assert isinstance(region, Region)
    x = features(first.views)
    if gain != 1 and features is region:
        features = Scaled(region, 0.0, gain)
    new = features(evidence.views)
    if not is_usable(x) or not np.isfinite(new).all():
        return []

    ridge, width = Ridge(x, rows), x.shape[1] / first.views[region.view].shape[1]
    new, best, refits = new - ridge.centre, ridge.fit(first.y[:, None]), []
    count, noise = len(evidence.y), _noise(evidence, features, x.shape[1])
    for fits in (best, ridge.fit(first.y[:, None], STIFFER * best.penalties)):
        errors = fits.errors[:, 0] / rows.root[:, 0] / evidence.first_scales
        error = math.sqrt(np.mean(errors**2)) + np.finfo(float).tiny
        coefficients, gains = (
            fits.coefficients[:, 0],
            ridge.uncertainty(np.vstack([new[:count], noise]), fits.penalties.item()) / FIRST_WEIGHT,
        )
        coefficients, gains = _quietened(coefficients, gains[:, :count], noise, gains[:, count:])
        free = Candidate(
            remedy="refit",
            features=features,
            rows=new,
            coefficients=coefficients,
            level=rows.mean(first.y).item(),
            gains=gains,
            first_errors=errors,
            plausibility=PER_LOG_ERROR * math.log(error) + PER_LOG_WIDTH * math.log(width),
        )
        refits += [free._replace(level_weight=len(x)), free._replace(plausibility=free.plausibility + FOR_FREE_OFFSET)]
    return refits


def _noise(evidence: Evidence, features: Part, columns: int) -> Floats:
    """Return rows of the features' noise in a series, which together have `NOISE_WEIGHT` for each lab value."""
    if not len(evidence.neighbours):
        return np.empty((0, columns))
    rows = features(evidence.neighbours)
    return np.asarray((rows[1::2] - rows[::2]) * np.sqrt(NOISE_WEIGHT * evidence.is_present.sum() / len(rows)))


def _quietened(coefficients: Floats, gains: Floats, noise: Floats, noise_gains: Floats) -> tuple[Floats, Floats]:
    """Return a prior's coefficients and gains once it has learned that these rows of noise must give zero.

    A lab value is fitted on a median, but a live result is from one spectrum, with all of its noise.
    """
    learning = np.linalg.solve(noise @ noise_gains + np.eye(len(noise)), noise @ np.column_stack([coefficients, gains]))
    change = noise_gains @ learning
    return coefficients - change[:, 0], gains - change[:, 1:]


def _gain(evidence: Evidence, name: str) -> float:
    """Return how much stronger one instrument's new spectra are than the first, where all along the axis they agree.

    They are held against the first calibration at the same level of the analyte, so that less of it is not less gain.
    """
    first, view = evidence.first, watched(evidence.first.views, name)[-1]
    old, y = first.views[view], first.y - first.y.mean()
    if old.shape[1] < GAIN_PIECES * PIECE_CHANNELS or not y.any():
        return 1.0
    present = np.flatnonzero(evidence.is_present)
    expected = old.mean(axis=0) + (np.median(evidence.y[present]) - first.y.mean()) * (y @ old) / (y @ y)
    found = np.median(evidence.views[view][present], axis=0)
    pieces = zip(np.array_split(expected, GAIN_PIECES), np.array_split(found, GAIN_PIECES), strict=True)
    gains = np.array([before @ now / (before @ before or 1.0) for before, now in pieces])
    gain = float(np.median(gains))
    scatter = float(np.median(np.abs(gains - gain)))
    return gain if min(gain, abs(gain - 1)) > CLEAR_GAIN * scatter else 1.0
